"""One pack's date, followed from frame to frame."""

import math
from collections import Counter
from dataclasses import dataclass, field

from edge_app.core.arrays import Box
from edge_app.core.frames import Frame
from edge_app.features.expiry.events import ExpiryDetails
from edge_app.features.expiry.findings import PrintedDate
from edge_app.features.expiry.looks import differ

SURE = 0.95
"""A read below this score waits for a second frame to agree."""
SAME_DATE_REACH_FACTOR = 5
"""A date that reads the same may have travelled this many times as far as another, and be on the same pack."""
Readings = tuple[str, ...]


@dataclass(frozen=True)
class Sighting:
    """An expiry date in one frame, with what tells its pack from another."""

    printed: PrintedDate
    gtin: str | None
    look: list[float]


@dataclass(eq=False)
class Track:
    """A pack while it is in view."""

    box: Box
    last_frame: Frame | None = None
    """Kept on a production line, to show a pack that has left unread."""
    gtin: str | None = None
    look: list[float] | None = None
    votes: Counter[Readings] = field(default_factory=Counter)
    readings: Readings = ()
    """Set once the pack is reported. There are several when the date's order is not known."""
    details: ExpiryDetails = field(default_factory=ExpiryDetails)
    cause: str | None = None
    frames: int = 0
    missed_frames: int = 0

    def follow(self, seen: Sighting) -> None:
        self.box, self.look, self.gtin = seen.printed.box, seen.look, seen.gtin or self.gtin
        self.frames += 1
        self.missed_frames = 0

    def vote(self, readings: Readings, score: float) -> bool:
        """Whether this read settles the date: it leads all others by two frames, or by one if it is sure."""
        self.votes[readings] += 1
        lead = self.votes[readings] - (self.votes.total() - self.votes[readings])
        return lead >= (1 if score >= SURE else 2)

    def distance_to(self, seen: Sighting, size_wh: tuple[int, int]) -> float:
        """In shares of the frame; infinite for a date that is surely another pack's."""
        printed = seen.printed
        other_product = self.gtin != seen.gtin if self.gtin and seen.gtin else differ(self.look, seen.look)
        if other_product:
            return math.inf
        distance = math.dist(self.box[:2], printed.box[:2]) / max(size_wh)
        if printed.readings and printed.readings in self.votes:
            return distance / SAME_DATE_REACH_FACTOR
        if printed.readings and self.readings and (printed.score >= SURE or self.missed_frames > 1):
            return math.inf
        return distance
