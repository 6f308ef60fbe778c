"""What the hazard trackers of fixed and of moving cameras share."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

import cv2
import numpy as np

from edge_app.core.alerts import MOST_OPEN
from edge_app.core.appearance import patch_of
from edge_app.core.arrays import Array, Box, Image
from edge_app.core.boxes import crop
from edge_app.core.frames import Frame
from edge_app.core.payloads import Areas, CloseReason, Details
from edge_app.features.base import Tracker, TrackerSetup
from edge_app.features.hazard.dismissed import DISMISSED, DISMISSED_PICTURES, Dismissal
from edge_app.features.hazard.events import HAZARD, HazardDetails, Mark
from edge_app.features.hazard.settings import HazardSettings
from edge_app.features.hazard.task import HazardTask

KEEP_SHARE = 0.75
"""A hazard that is known stays in sight down to this share of the score that it took to find it."""
CLEAN_SCORE = 0.2
"""Floor with a lower hazard score than this shows no hint of one."""
FLOOR_SCORE = 0.5
"""A cell with a higher floor score than this is more likely floor than not."""
RESOLVED_QUIET_S = 60
"""After staff resolve an alert, the floor they have just mopped gets this long to dry."""
PATCH_MARGIN = 0.2
"""A mark's patch takes in this share of its size on each side, so that it holds floor to compare with."""
SNAPSHOT_MARGIN, SNAPSHOT_REACH = 0.25, 0.04
"""The floor shown around a hazard, so that staff can place it: a share of its own size, plus one of the frame."""
SUBPIXEL_BITS = 4
"""Polygons are drawn to a sixteenth of a cell, since a floor map's cells are large."""

Setup = TrackerSetup[HazardTask, HazardSettings]


@dataclass(eq=False)
class Track:
    """One suspected or alerted hazard, followed from frame to frame."""

    mark: Mark
    alert: str | None = None
    last_seen: float | None = None
    quiet_until: float = -math.inf
    stale: bool = False


TrackT = TypeVar("TrackT", bound=Track)


def in_shares(box: Box, size_wh: tuple[int, int]) -> Box:
    x0, y0, x1, y1 = (round(value / size, 4) for value, size in zip(box, size_wh * 2, strict=True))
    return x0, y0, x1, y1


def patch_around(image: Image, share_box: Box) -> Array:
    return patch_of(image, share_box, PATCH_MARGIN)


def mark_at(frame: Frame, share_box: Box) -> Mark:
    return Mark(box=share_box, patch=patch_around(frame.small, share_box).tolist())


def snapshot(frame: Frame, box: Box) -> Image:
    """The hazard and the floor around it, with little above it, where shoppers would be."""
    x0, y0, x1, y1 = box
    reach = max(frame.size_wh) * SNAPSHOT_REACH
    across, down = (x1 - x0) * SNAPSHOT_MARGIN + reach, (y1 - y0) * SNAPSHOT_MARGIN + reach
    return crop(frame.image, (x0 - across, y0 - down / 2, x1 + across, y1 + down))


def polygon_mask(polygons: list[list[tuple[float, float]]], shape: tuple[int, ...]) -> Array:
    mask = np.zeros(shape, np.uint8)
    for polygon in polygons:
        corners = np.multiply(polygon, shape[::-1]) - 0.5  # OpenCV counts from a cell's middle
        cv2.fillPoly(mask, [np.rint(corners * 2**SUBPIXEL_BITS).astype(np.int32)], (1,), shift=SUBPIXEL_BITS)
    return mask


def watched_cells(areas: Areas, shape: tuple[int, ...]) -> Array:
    zones = polygon_mask([zone.polygon for zone in areas.zones], shape) if areas.zones else 1
    return zones * (1 - polygon_mask(areas.ignore, shape))


class FloorTracker(Tracker, Generic[TrackT]):
    """Keeps a camera's tracks and their alerts, and the marks that staff dismissed."""

    def __init__(self, setup: Setup):
        super().__init__(setup)
        self.task, self.settings, self.min_score = setup.task, setup.settings, setup.task.min_score
        self._state, self._longest_step_s = setup.state, setup.longest_step_s
        self._clock: float | None = None
        self.tracks: list[TrackT] = []
        for alert, mark in self.book.resume(HAZARD, self.camera.name).items():
            track = self.start_track(mark)
            track.alert, track.stale = alert, bool(self.book.get(alert).stale)
        self.dismissed = self._dismissed_marks()

    @abstractmethod
    def new_track(self, mark: Mark) -> TrackT: ...

    def start_track(self, mark: Mark) -> TrackT:
        self.tracks.append(self.new_track(mark))
        return self.tracks[-1]

    def advance_clock(self, frame: Frame) -> float:
        """Returns the seconds that this frame stands for."""
        before, self._clock = self._clock, frame.clock
        return 0 if before is None else min(frame.clock - before, self._longest_step_s)

    def open_alert(self, track: Track, frame: Frame, details: HazardDetails) -> None:
        assert details.hazards
        if frame.clock >= track.quiet_until and sum(bool(other.alert) for other in self.tracks) < MOST_OPEN:
            picture = snapshot(frame, details.hazards[0].box)
            track.alert = self.book.open(HAZARD, self.camera.name, frame, details, picture, track.mark)

    def revise_alert(self, track: Track, frame: Frame, details: HazardDetails) -> None:
        assert track.alert and details.hazards
        track.stale, details.stale = False, None
        self.book.update(track.alert, details, frame, snapshot(frame, details.hazards[0].box), track.mark)

    def close_alert(self, track: TrackT, reason: CloseReason, frame: Frame | None = None) -> None:
        assert track.alert
        self.book.close(track.alert, reason, frame)
        self.tracks.remove(track)

    def go_stale(self, track: Track) -> None:
        """The place can no longer be checked, so only staff can close its alert."""
        if track.alert and not track.stale:
            track.stale = True
            self.book.update(track.alert, Details(stale=True))

    def close_for_staff(self, alert: str, reason: CloseReason) -> None:
        if not (track := next((track for track in self.tracks if track.alert == alert), None)):
            self.book.close(alert, reason)  # its memory was damaged, so it has no track
            return
        with self._state.lock:  # the dismissal and the close reach the disk together
            if reason == "dismissed":
                DISMISSED.open(self._state).put(alert, Dismissal(camera=self.camera.name, mark=track.mark))
                DISMISSED_PICTURES.open(self._state).put(alert, self.book.snapshot(alert) or b"")
                self.dismissed = self._dismissed_marks()
            self.close_alert(track, reason)
        if reason == "resolved" and not track.stale and self._clock is not None:
            drying = self.start_track(track.mark)
            drying.last_seen, drying.quiet_until = self._clock, self._clock + RESOLVED_QUIET_S

    def _dismissed_marks(self) -> list[Mark]:
        return [row.mark for _, row in DISMISSED.open(self._state).items() if row.camera == self.camera.name]
