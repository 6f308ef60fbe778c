"""What the tasks find in one frame. The field names are those of the JSON output and the MQTT events."""

from dataclasses import dataclass, field
from typing import Literal

from edge_app.arrays import Box

HazardKind = Literal["spill", "debris"]
DateKind = Literal["expiry", "production"]
DateOrder = Literal["dmy", "mdy", "ymd"]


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


@dataclass(frozen=True, slots=True)
class Barcode:
    box: Box
    gtin: str
    symbology: str
    score: float
    batch: str | None = None
    expiry: str | None = None
    """From a GS1 code, as YYYY-MM-DD or YYYY-MM."""
    sku: str | None = None
    name: str | None = None


@dataclass(frozen=True, slots=True)
class PrintedDate:
    box: Box
    text: str
    date: str | None
    """YYYY-MM-DD or YYYY-MM; None when the text, its order or its kind cannot be settled."""
    kind: DateKind
    score: float


Finding = Hazard | Product | Barcode | PrintedDate
