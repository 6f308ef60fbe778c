"""What the expiry task finds."""

from dataclasses import dataclass
from typing import Literal

from edge_app.core.arrays import Box
from edge_app.core.findings import UNKNOWN

DateKind = Literal["expiry", "production"]
DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True, slots=True)
class PrintedDate:
    """A date on a pack, as printed and as understood."""

    box: Box
    text: str
    date: str | None
    """YYYY-MM-DD or YYYY-MM; None when the text, its order or its kind cannot be settled."""
    kind: DateKind
    score: float

    def caption(self) -> tuple[str | None, ...]:
        return self.date or UNKNOWN, self.kind, self.text
