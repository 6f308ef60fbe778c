"""Whether a camera can see."""

import math
import zlib

import cv2
import numpy as np

from edge_app.core.alert_kinds import TAKE_ON, AlertKind, NoMemory
from edge_app.core.alerts import AlertBook
from edge_app.core.arrays import Array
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
CHECKSUM_ROWS = 60
"""This many rows hold enough sensor noise to tell two frames apart."""
COARSE_WH = (80, 60)
"""At this size sensor noise is averaged away, and what is left is the scene."""
DARK_LEVEL = 24
LEAST_LIT_SHARE = 0.02
"""A picture is dark unless this share of it reaches that grey level. An exit sign alone does not."""
DETAIL_WINDOW = (3, 3)
SCENE_AREA = np.s_[7:-7, 2:-2]
"""Of the coarse picture. A recorder writes its clock along the top or the foot, over a covered lens too."""
COVERED_DETAIL, COVERED_DETAIL_SHARE, COVERED_PEAK_DETAIL = 1.3, 0.05, 4
"""A cover has less than that share of its pixels above the first grey level of detail, and none above the second."""


def _fine_detail(coarse: Array) -> Array:
    """What is left after the local mean is taken away twice. Light through a cover, however uneven, leaves none."""
    detail = coarse.astype(np.float32)
    for _ in range(2):
        detail = detail - cv2.blur(detail, DETAIL_WINDOW)
    return detail[SCENE_AREA]  # type: ignore[no-any-return]


def coarse_of(frame: Frame) -> Array:
    return resize(cv2.cvtColor(frame.small, cv2.COLOR_BGR2GRAY), COARSE_WH)


def blindness(coarse: Array, before: Array | None = None) -> CameraState | None:
    """Why a coarse picture shows nothing, or None if it shows something. `before` is a fixed camera's last one."""
    if np.count_nonzero(coarse >= DARK_LEVEL) < LEAST_LIT_SHARE * coarse.size:
        return "dark"
    detail = _fine_detail(coarse)
    if before is not None:  # a scene's detail stays, and a sensor's noise and flicker do not
        earlier = _fine_detail(before)
        detail = np.minimum(abs(detail), abs(earlier)) * (detail * earlier > 0)
    plain = np.mean(abs(detail) > COVERED_DETAIL) < COVERED_DETAIL_SHARE
    return "covered" if plain and abs(detail).max() < COVERED_PEAK_DETAIL else None


class BlindnessCheck:
    """Keeps one camera's state, and its `blind` alert."""

    def __init__(self, camera: Camera, watches_a_place: bool, alert_after_s: float, book: AlertBook):
        self._name, self._live = camera.name, not camera.is_file
        self._watches_a_place, self._alert_after_s, self._book = watches_a_place, alert_after_s, book
        self.state: CameraState = "starting"
        self._last_frame = self._last_change = self._last_seeing = -math.inf
        self._usable_from = -math.inf
        self._checksum = 0
        self._fixed = camera.mount == "fixed"
        self._last_coarse: Array | None = None
        self._alert = book.first_open(BLIND, camera.name)

    def see(self, frame: Frame) -> bool:
        """Whether the frame is fit to open or close anything."""
        self._start_at(frame.clock)
        self._last_frame = frame.clock
        if self._is_new(frame):
            self._last_change = frame.clock
        unchanged_s = frame.clock - self._last_change
        coarse = coarse_of(frame)
        cause = blindness(coarse, self._last_coarse if self._fixed else None)
        self._last_coarse = coarse
        self.state = cause or ("frozen" if unchanged_s > FROZEN_S else "ok")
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
        rows = frame.image[:: max(len(frame.image) // CHECKSUM_ROWS, 1)]
        before, self._checksum = self._checksum, zlib.crc32(rows.tobytes())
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
