"""What the shelf task finds."""

from dataclasses import dataclass, field

from edge_app.core.arrays import Box
from edge_app.core.findings import UNKNOWN


@dataclass(frozen=True, slots=True)
class Candidate:
    """A product of the catalogue that a pack resembles."""

    sku: str
    similarity: float
    score: float
    """The chance that the pack is this product. It means the same in a catalogue of any size."""


@dataclass(frozen=True, slots=True)
class Product:
    """One pack in view, with its name if that is sure."""

    box: Box
    score: float
    """How sure the detector is that this is a pack."""
    sku: str | None = None
    """None for a pack that is not in the catalogue, or that could be one of several."""
    name: str | None = None
    candidates: list[Candidate] = field(default_factory=list)

    def caption(self) -> tuple[str | None, ...]:
        return self.sku or UNKNOWN, self.name
