"""Whether a camera can see."""

import math
import zlib

import cv2
import numpy as np

from edge_app.core.alert_kinds import TAKE_ON, AlertKind, NoMemory
from edge_app.core.alerts import AlertBook
from edge_app.core.config import Camera
from edge_app.core.frames import Frame
from edge_app.core.images import resize
from edge_app.core.payloads import CameraState, Details

BLIND = AlertKind(
    "blind",
    "Camera cannot see",
    priority=20,
    actions=(TAKE_ON,),
    memory=NoMemory,
    closes_only_when="this alert closes when the camera sees again; acknowledge it until then",
)

STALLED_S = 6
"""With no frame for this long a camera has stalled. It is just over a source's own timeout."""
FROZEN_S = 8
"""A live source that repeats one picture for this long is frozen."""
REPEAT_S = FROZEN_S / 4
"""A picture repeated for this long shows nothing new, and may be the start of a freeze."""
SETTLE_S = 3
"""Exposure swings for a moment after the lights come on."""
CHECKSUM_ROW_STRIDE = 4
"""Every fourth row holds enough sensor noise to tell two frames apart."""
COARSE_WH = (80, 60)
"""At this size sensor noise is averaged away, and what is left is the scene."""
DARK_LEVEL = 24
LEAST_LIT_SHARE = 0.02
"""A picture is dark unless this share of it reaches that grey level. An exit sign alone does not."""
DETAIL_WINDOW = (5, 5)
COVERED_MEAN_DETAIL, COVERED_PEAK_DETAIL = 0.45, 6
"""Grey levels by which a pixel differs from its surroundings. A cover is below both; the plainest floor is not."""


def blindness(frame: Frame) -> CameraState | None:
    """Why one frame shows nothing, or None if it shows something."""
    coarse = resize(cv2.cvtColor(frame.small, cv2.COLOR_BGR2GRAY), COARSE_WH)
    if np.count_nonzero(coarse >= DARK_LEVEL) < LEAST_LIT_SHARE * coarse.size:
        return "dark"
    levels = coarse.astype(np.float32)
    detail = abs(levels - cv2.blur(levels, DETAIL_WINDOW))
    return "covered" if detail.mean() < COVERED_MEAN_DETAIL and detail.max() < COVERED_PEAK_DETAIL else None


class BlindnessCheck:
    """Keeps one camera's state, and its `blind` alert."""

    def __init__(self, camera: Camera, watches_a_place: bool, alert_after_s: float, book: AlertBook):
        self._name, self._live = camera.name, not camera.is_file
        self._watches_a_place, self._alert_after_s, self._book = watches_a_place, alert_after_s, book
        self.state: CameraState = "starting"
        self._last_frame = self._last_change = self._last_seeing = -math.inf
        self._usable_from = -math.inf
        self._checksum = 0
        self._alert = book.first_open(BLIND, camera.name)

    def see(self, frame: Frame) -> bool:
        """Whether the frame is fit to open or close anything."""
        self._start_at(frame.clock)
        self._last_frame = frame.clock
        if self._is_new(frame):
            self._last_change = frame.clock
        unchanged_s = frame.clock - self._last_change
        self.state = blindness(frame) or ("frozen" if unchanged_s > FROZEN_S else "ok")
        if self.state == "covered" and not self._watches_a_place:  # an empty belt or counter is plain too
            self.state = "ok"
        if self.state != "ok":
            self._usable_from = frame.clock + SETTLE_S
        return frame.clock >= self._usable_from and unchanged_s < REPEAT_S

    def _start_at(self, clock: float) -> None:
        """Time counts from the first frame or tick, on whichever clock those bring."""
        if self._last_frame == -math.inf:
            self._last_frame = self._last_change = self._last_seeing = clock

    def _is_new(self, frame: Frame) -> bool:
        """A real sensor's noise changes every frame, though a file may hold one picture for as long as it likes."""
        if not self._live:
            return True
        before, self._checksum = self._checksum, zlib.crc32(frame.image[::CHECKSUM_ROW_STRIDE].tobytes())
        return self._checksum != before

    def tick(self, clock: float, store_closed: bool, ended: bool = False, failing: bool = False) -> None:
        """`failing` says that frames arrive but an urgent task fails on them, which leaves the aisle as unwatched."""
        self._start_at(clock)
        if ended:
            self.state = "ended"
            return
        if clock - self._last_frame > STALLED_S:
            self.state = "stalled"
        seeing = self.state == "ok" and self._last_frame >= self._usable_from and not failing
        if seeing or store_closed:
            self._last_seeing = clock
        if seeing and self._alert:
            self._book.close(self._alert, "restored")
            self._alert = None
        faulty = failing or self.state not in ("ok", "starting")
        overdue = not store_closed and clock - self._last_seeing >= self._alert_after_s
        if faulty and overdue and not self._alert:
            cause = "failing" if self.state == "ok" else self.state
            self._alert = self._book.open(BLIND, self._name, None, Details(cause=cause))
