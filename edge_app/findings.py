"""What the tasks find in one frame. The field names are those of the JSON output and the MQTT events."""

from dataclasses import dataclass, field
from typing import Literal

from edge_app.arrays import Box

HazardKind = Literal["spill", "debris"]


@dataclass(frozen=True, slots=True)
class Hazard:
    box: Box
    kind: HazardKind
    score: float


@dataclass(frozen=True, slots=True)
class Candidate:
    sku: str
    similarity: float


@dataclass(frozen=True, slots=True)
class Product:
    box: Box
    score: float
    sku: str | None = None
    """None for a pack that is not in the catalogue, or that could be one of several."""
    name: str | None = None
    candidates: list[Candidate] = field(default_factory=list)
