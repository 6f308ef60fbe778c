"""What the hazard task finds."""

from dataclasses import dataclass
from typing import Literal

from edge_app.core.arrays import Box

HazardKind = Literal["spill", "debris"]


@dataclass(frozen=True, slots=True)
class Hazard:
    """Something on the floor that a shopper could slip on or trip over."""

    box: Box
    kind: HazardKind
    score: float

    def caption(self) -> tuple[str | None, ...]:
        return (self.kind,)
