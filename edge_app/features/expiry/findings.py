"""What the expiry task finds."""

from dataclasses import dataclass
from typing import Literal

from edge_app.core.arrays import Box
from edge_app.core.findings import UNKNOWN

DateKind = Literal["expiry", "production", "sell_by", "best_before", "lot"]
"""`sell_by` and `best_before` are for a date beside one that outranks it. Alone on a pack, each is its `expiry`."""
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
    cue: str | None = None
    """The words that say what it is, such as USE BY."""
    readings: tuple[str, ...] = ()
    """The dates that the text may mean, with --MM-DD for one that has no year. Empty when the text is in doubt."""
    assumed: bool = False
    """No year is printed, and the daemon has taken the nearest such day for `date`."""

    def caption(self) -> tuple[str | None, ...]:
        return self.date or " or ".join(self.readings) or UNKNOWN, self.kind, self.text
