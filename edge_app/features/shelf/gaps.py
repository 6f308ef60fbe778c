"""Gap alerts of a fixed camera: shelf space that stays empty."""

from dataclasses import asdict, dataclass

import numpy as np

from edge_app.core.alerts import MOST_OPEN, AlertBook
from edge_app.core.arrays import Array
from edge_app.core.boxes import as_box, as_xyxy, coverage, crop, intersections, sizes_wh
from edge_app.core.frames import Frame
from edge_app.core.payloads import Details, Gap

REPLAN_SHARE, REPLAN_LEAST = 0.4, 10
REPLAN_WITHIN_S = 1800
"""When this share of a bay's facings, and at least this many, go within this time, staff are re-planning it."""
REPLAN_QUIET_S = 3600


@dataclass
class Hole:
    box: list[float]
    """In shares of the frame."""
    sku: str | None
    name: str | None
    facings: int = 1
    empty_s: float = 0
    since: float = -np.inf
    alert: str | None = None


class Gaps:
    def __init__(self, camera: str, book: AlertBook, after_s: float):
        self._camera, self._book, self._after_s = camera, book, after_s
        self.holes = [Hole(**memory, alert=alert) for alert, memory in book.resume("gap", camera).items()]
        self._notice = next(iter(book.resume("replan", camera)), None)
        self._replanned_at: float | None = None

    @property
    def xyxy(self) -> Array:
        return as_xyxy(hole.box for hole in self.holes)

    def vacated(self, box: list[float], sku: str | None, name: str | None, clock: float, facings: int = 1) -> None:
        if not (coverage(as_xyxy([box]), self.xyxy) > 0.5).any():
            self.holes.append(Hole(box, sku, name, facings, since=clock))

    def restocked(self, stock_xyxy: Array, frame: Frame) -> None:
        """Any pack counts as stock, known or not, and wherever in the gap it stands."""
        filled = np.maximum(coverage(stock_xyxy, self.xyxy), coverage(self.xyxy, stock_xyxy).T) > 0.6
        for hole in [hole for hole, column in zip(self.holes, filled.T, strict=True) if column.any()]:
            self.holes.remove(hole)
            if hole.alert:
                self._book.close(hole.alert, "restocked", frame)

    def replanned(self, frame: Frame) -> None:
        """One notice stands for all the gaps that the work leaves."""
        for hole in self.holes:
            if hole.alert and frame.clock - hole.since < REPLAN_WITHIN_S:
                self._book.close(hole.alert, "replanned", frame)
        self.holes = [hole for hole in self.holes if hole.alert and self._book.is_open(hole.alert)]
        self._replanned_at = frame.clock
        if not self._book.is_open(self._notice):
            self._notice = self._book.open("replan", self._camera, frame, Details())

    def forget(self, frame: Frame) -> None:
        """The camera has a new view, in which the old places mean nothing."""
        for hole in self.holes:
            if hole.alert:
                self._book.close(hole.alert, "unwatched", frame)
        self.holes = []

    def age(self, frame: Frame, seconds: float, in_view: Array, stocked: int) -> None:
        """`in_view` says for each hole whether this frame shows it."""
        for hole, seen in zip(self.holes, in_view, strict=True):
            hole.empty_s += seconds * seen
            if hole.alert and not self._book.is_open(hole.alert):  # closed by staff: quiet until it is restocked
                hole.alert, hole.empty_s, hole.since = None, -np.inf, -np.inf
        recent = sum(hole.facings for hole in self.holes if frame.clock - hole.since < REPLAN_WITHIN_S)
        if recent >= max(REPLAN_LEAST, REPLAN_SHARE * (recent + stocked)):
            if any(hole.empty_s >= self._after_s and not hole.alert for hole in self.holes):
                self.replanned(frame)
        elif (
            self._replanned_at is None
            or frame.clock - self._replanned_at > REPLAN_QUIET_S
            or not self._book.is_open(self._notice)
        ):
            while due := next((hole for hole in self.holes if not hole.alert and hole.empty_s >= self._after_s), None):
                self._raise(due, frame)

    def _raise(self, hole: Hole, frame: Frame) -> None:
        """Adjoining holes of one product make one alert."""
        while other := next((other for other in self.holes if other is not hole and _adjoin(hole, other)), None):
            self.holes.remove(other)
            hole.box = [*map(min, hole.box[:2], other.box[:2]), *map(max, hole.box[2:], other.box[2:])]
            hole.facings, hole.alert = hole.facings + other.facings, hole.alert or other.alert
        box = as_box(np.multiply(hole.box, frame.size_wh * 2))
        gaps = [Gap(box=box, sku=hole.sku, name=hole.name, facings=hole.facings or None)]
        memory = {key: value for key, value in asdict(hole).items() if key in ("box", "sku", "name", "facings")}
        picture = crop(frame.image, box, 0.3)
        if hole.alert:
            self._book.update(hole.alert, frame, picture, memory, gaps=gaps)
        elif sum(bool(other.alert) for other in self.holes) < MOST_OPEN:
            hole.alert = self._book.open("gap", self._camera, frame, Details(gaps=gaps), picture, memory)
        else:
            hole.empty_s = 0 if self._after_s else -1


def _adjoin(hole: Hole, other: Hole) -> bool:
    if hole.sku != other.sku or (hole.alert and other.alert) or (other.empty_s <= 0 and not other.alert):
        return False
    xyxy = as_xyxy([hole.box, other.box])
    wide, tall = sizes_wh(xyxy).min(0)
    return bool(intersections(xyxy[:1] + np.array([-wide, -tall * 0.1, wide, tall * 0.1]) * 0.5, xyxy[1:])[0, 0] > 0)
