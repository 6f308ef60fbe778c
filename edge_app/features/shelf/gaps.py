"""Gap alerts of a fixed camera: shelf space that stays empty."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from edge_app.core.alerts import MOST_OPEN, AlertBook
from edge_app.core.arrays import Array
from edge_app.core.boxes import as_box, as_xyxy, coverage, crop, intersections, sizes_wh
from edge_app.core.frames import Frame
from edge_app.core.payloads import Details
from edge_app.core.privacy import blurred_except
from edge_app.features.shelf.events import GAP, REPLAN, Gap, GapMemory, ShelfDetails

REPLAN_SHARE, REPLAN_LEAST_FACINGS, REPLAN_WITHIN_S = 0.4, 10, 1800
"""When this share of a bay's facings, and at least this many, go within this time, staff are re-planning it."""
REPLAN_QUIET_S = 3600
"""The time that staff get for that work before its gaps raise alerts."""
SAME_HOLE = 0.5
"""A place that a hole covers by more than this share is that hole."""
FILLED = 0.6
"""A hole is filled when it and a pack overlap by this share of either. A neighbour that leans in does less."""
ADJOINING_WIDTHS, ADJOINING_HEIGHTS = 0.5, 0.05
"""Two holes adjoin within these shares of the smaller: across a divider, but not across a shelf's edge."""
SNAPSHOT_MARGIN = 0.3
"""A gap's picture takes in this share of its size on each side, so that staff know it by its neighbours."""
PACK_MARGIN = 0.1
"""This share of a pack's size around it stays sharp too, so that like facings join up."""
SHOPPER_REACH_PX = 7
"""In a small frame. It closes the holes where a shopper happens to have the colour of the shelf behind."""


@dataclass
class Hole:
    """Empty shelf space, which becomes a gap alert once it has lasted."""

    box: list[float]
    """In shares of the frame."""
    sku: str | None
    name: str | None
    facings: int = 1
    empty_s: float = 0
    since: float = -math.inf
    alert: str | None = None


class Gaps:
    """One camera's holes, with their `gap` alerts and its `replan` notice."""

    def __init__(self, camera: str, book: AlertBook, after_s: float):
        self._camera, self._book, self._after_s = camera, book, after_s
        self.holes = [
            Hole(list(memory.box), memory.sku, memory.name, memory.facings, alert=alert)
            for alert, memory in book.resume(GAP, camera).items()
        ]
        self._notice = book.first_open(REPLAN, camera)
        self._replanned_at = -math.inf

    @property
    def xyxy(self) -> Array:
        return as_xyxy(hole.box for hole in self.holes)

    def vacated(self, box: list[float], sku: str | None, name: str | None, clock: float, facings: int = 1) -> None:
        if not (coverage(as_xyxy([box]), self.xyxy) > SAME_HOLE).any():
            self.holes.append(Hole(box, sku, name, facings, since=clock))

    def found_empty(self, share_box: Array, stock_xyxy: Array) -> None:
        """Space that was never seen stocked, and so has no name."""
        holds_a_hole = (coverage(self.xyxy, share_box[None]) > SAME_HOLE).any()
        holds_a_pack = (coverage(stock_xyxy, share_box[None]) > FILLED).any()
        if not (holds_a_hole or holds_a_pack):
            self.vacated(share_box.tolist(), None, None, -math.inf, facings=0)

    def restocked(self, stock_xyxy: Array, frame: Frame) -> None:
        """Any pack counts as stock, known or not, and wherever in the gap it stands."""
        overlap = np.maximum(coverage(stock_xyxy, self.xyxy), coverage(self.xyxy, stock_xyxy).T)
        filled = overlap.max(0, initial=0) > FILLED
        for hole in [hole for hole, is_filled in zip(self.holes, filled, strict=True) if is_filled]:
            self.holes.remove(hole)
            if hole.alert:
                self._book.close(hole.alert, "restocked", frame)

    def replanned(self, frame: Frame) -> None:
        """One notice stands for all the gaps that the work leaves."""
        for hole in self.holes:
            if hole.alert and frame.clock - hole.since < REPLAN_WITHIN_S:
                self._book.close(hole.alert, "replanned", frame)
        self.holes = [hole for hole in self.holes if self._book.is_open(hole.alert)]
        self._replanned_at = frame.clock
        if not self._book.is_open(self._notice):
            self._notice = self._book.open(REPLAN, self._camera, frame, Details())

    def forget(self, frame: Frame) -> None:
        """The camera has a new view, in which the old places mean nothing."""
        for hole in self.holes:
            if hole.alert:
                self._book.close(hole.alert, "unwatched", frame)
        self.holes = []

    def age(self, frame: Frame, seconds: float, in_view: Array, stock_xyxy: Array, changed: Array) -> None:
        """`in_view` says for each hole whether this frame shows it, and `stock_xyxy` are the bay's packs.

        `changed` masks what differs from the shelf as it was last read, which may be a shopper.
        """
        for hole, seen in zip(self.holes, in_view, strict=True):
            hole.empty_s += seconds * seen
            if hole.alert and not self._book.is_open(hole.alert):  # closed by staff: quiet until it is restocked
                hole.alert, hole.empty_s, hole.since = None, -math.inf, -math.inf
        just_gone = sum(hole.facings for hole in self.holes if frame.clock - hole.since < REPLAN_WITHIN_S)
        at_work = frame.clock - self._replanned_at <= REPLAN_QUIET_S and self._book.is_open(self._notice)
        if just_gone >= max(REPLAN_LEAST_FACINGS, REPLAN_SHARE * (just_gone + len(stock_xyxy))):
            if self._next_due():
                self.replanned(frame)
        elif not at_work:
            while due := self._next_due():
                self._raise(due, frame, _shelf_only(np.vstack([stock_xyxy, self.xyxy]), changed))

    def _next_due(self) -> Hole | None:
        return next((hole for hole in self.holes if not hole.alert and hole.empty_s >= self._after_s), None)

    def _raise(self, hole: Hole, frame: Frame, shelf_only: Array) -> None:
        """Adjoining holes of one product make one alert."""
        while other := next((other for other in self.holes if other is not hole and _adjoin(hole, other)), None):
            self.holes.remove(other)
            hole.box = [*map(min, hole.box[:2], other.box[:2]), *map(max, hole.box[2:], other.box[2:])]
            hole.facings += other.facings
            hole.alert = hole.alert or other.alert
        box = as_box(np.multiply(hole.box, frame.size_wh * 2))
        details = ShelfDetails(gaps=[Gap(box=box, sku=hole.sku, name=hole.name, facings=hole.facings or None)])
        memory = GapMemory.model_validate(hole, from_attributes=True)
        picture = crop(frame.image, box, SNAPSHOT_MARGIN)
        if self._book.blur_people:
            place = np.multiply(hole.box, shelf_only.shape[::-1] * 2)
            picture = blurred_except(picture, crop(shelf_only, place, SNAPSHOT_MARGIN))
        if hole.alert:
            self._book.update(hole.alert, details, frame, picture, memory)
        elif sum(bool(other.alert) for other in self.holes) < MOST_OPEN:
            hole.alert = self._book.open(GAP, self._camera, frame, details, picture, memory)
        else:  # it waits its time again, and is not due at once even where that time is 0
            hole.empty_s = 0 if self._after_s else -1


def _shelf_only(share_xyxy: Array, changed: Array) -> Array:
    """A mask of the packs and holes that nothing stands in front of. Anything else may be a person."""
    shelf = np.zeros_like(changed)
    for box in share_xyxy * (changed.shape[::-1] * 2):
        crop(shelf, box, PACK_MARGIN)[:] = 1
    reach = np.ones((SHOPPER_REACH_PX,) * 2, np.uint8)
    # A head that keeps still can be read as a pack, and then counts as unchanged. So all above a body is left out too.
    bodies = cv2.morphologyEx(changed, cv2.MORPH_OPEN, reach)
    above_bodies = np.maximum.accumulate(bodies[::-1])[::-1]
    return (shelf > 0) & (cv2.dilate(cv2.max(changed, above_bodies), reach) == 0)


def _adjoin(hole: Hole, other: Hole) -> bool:
    seen_empty = other.empty_s > 0 or other.alert
    if hole.sku != other.sku or (hole.alert and other.alert) or not seen_empty:
        return False
    xyxy = as_xyxy([hole.box, other.box])
    across, down = sizes_wh(xyxy).min(0) * (ADJOINING_WIDTHS, ADJOINING_HEIGHTS)
    return bool(intersections(xyxy[:1] + np.array([-across, -down, across, down]), xyxy[1:])[0, 0] > 0)
