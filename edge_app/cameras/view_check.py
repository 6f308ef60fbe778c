"""Whether a camera can see, and whether it still looks where it should."""

import zlib
from typing import Literal

import cv2
import numpy as np

from edge_app.core.alerts import AlertBook
from edge_app.core.arrays import Array
from edge_app.core.config import Alerts, Camera
from edge_app.core.frames import Frame
from edge_app.core.images import resize
from edge_app.core.payloads import CameraState, Details

STALLED_S, FROZEN_S = 6, 8
SETTLE_S = 3
"""Exposure swings for a moment after the lights come on."""
DARK_LEVEL, COVERED_DETAIL = 24, 0.45
VIEW_WH = (128, 96)
MOVED_SHARE = 0.025
View = Literal["trusted", "doubtful", "moved"]
"""A doubtful view has shifted, though not yet for long enough to say so."""


def blindness(frame: Frame) -> CameraState | None:
    coarse = resize(cv2.cvtColor(frame.small, cv2.COLOR_BGR2GRAY), (80, 60))
    if np.count_nonzero(coarse >= DARK_LEVEL) < 0.02 * coarse.size:
        return "dark"
    levels = coarse.astype(np.float32)
    detail = abs(levels - cv2.blur(levels, (5, 5)))
    return "covered" if detail.mean() < COVERED_DETAIL and detail.max() < 6 else None


class Eyesight:
    def __init__(self, camera: Camera, settings: Alerts, book: AlertBook, clock: float):
        self._camera, self._settings, self._book = camera, settings, book
        self.state: CameraState = "starting"
        self._last_frame = self._last_change = self._last_seeing = clock
        self._usable_from = -np.inf
        self._checksum = 0
        self._watches_a_place = bool({"hazard", "shelf"} & set(camera.tasks))
        self._alert = next(iter(book.resume("blind", camera.name)), None)

    def see(self, frame: Frame) -> bool:
        """Whether the frame is fit to open or close anything."""
        self._last_frame = frame.clock
        # A real sensor's noise changes every frame, though a file may hold one picture for as long as it likes.
        checksum = zlib.crc32(frame.image[::4].tobytes()) if self._camera.kind not in ("video", "folder") else None
        if checksum != self._checksum:
            self._checksum, self._last_change = checksum or 0, frame.clock
        self.state = blindness(frame) or ("frozen" if frame.clock - self._last_change > FROZEN_S else "ok")
        if self.state == "covered" and not self._watches_a_place:  # an empty belt or counter is plain too
            self.state = "ok"
        if self.state != "ok":
            self._usable_from = frame.clock + SETTLE_S
        # A frame that repeats the last shows no more than the last did, and may be the start of a freeze.
        return frame.clock >= self._usable_from and frame.clock - self._last_change < FROZEN_S / 4

    def tick(self, clock: float, store_closed: bool, ended: bool = False, failing: bool = False) -> None:
        """`failing` says that frames arrive but the hazard task fails on them, which leaves the aisle as unwatched."""
        if ended:
            self.state = "ended"
            return
        if clock - self._last_frame > STALLED_S:
            self.state = "stalled"
        if self.state == "ok" and self._last_frame >= self._usable_from and not failing:
            self._last_seeing = clock
            if self._alert:
                self._book.close(self._alert, "restored")
                self._alert = None
        elif store_closed:
            self._last_seeing = clock
        elif (
            failing or self.state not in ("ok", "starting")
        ) and clock - self._last_seeing >= self._settings.blind_after_s:
            cause = "failing" if self.state == "ok" else self.state
            self._alert = self._alert or self._book.open("blind", self._camera.name, None, Details(cause=cause))


class ViewGuard:
    """Compares a fixed camera's view with the accepted one, which is kept on disk."""

    def __init__(self, camera: Camera, settings: Alerts, book: AlertBook):
        self._name, self._settings, self._book = camera.name, settings, book
        stored = book.state.tables["views"].get(camera.name)
        self._accepted = _edges(np.frombuffer(stored, np.uint8).reshape(VIEW_WH[::-1])) if stored else None
        self.alert = next(iter(book.resume("moved", camera.name)), None)
        self._latest: Array | None = None
        self._since: float | None = None
        self._shifted = False
        self._checked = -np.inf
        self._window = cv2.createHanningWindow(VIEW_WH, cv2.CV_32F)

    @property
    def view(self) -> View:
        return "moved" if self.alert else "doubtful" if self._shifted else "trusted"

    def see(self, frame: Frame) -> None:
        if frame.clock - self._checked < 0.9:
            return
        self._checked, before = frame.clock, self._latest
        self._latest = resize(cv2.cvtColor(frame.small, cv2.COLOR_BGR2GRAY), VIEW_WH)
        if self._accepted is None:
            self.accept()
            return
        edges = _edges(self._latest)
        shift, response = cv2.phaseCorrelate(self._accepted * self._window, edges * self._window)
        likeness = float((edges * self._accepted).sum())
        self._shifted = response > 0.2 and max(abs(np.divide(shift, VIEW_WH))) > MOVED_SHARE and likeness < 0.6
        # A view with nothing in common counts only while it is steady: a shopper close to the lens is not.
        replaced = likeness < 0.08 and before is not None and float((edges * _edges(before)).sum()) > 0.6
        if not (self._shifted or replaced):
            self._since = None
        elif self._since is None:
            self._since = frame.clock
        elif not self.alert and frame.clock - self._since >= self._settings.moved_after_s:
            self.alert = self._book.open("moved", self._name, frame, Details())

    def accept(self) -> None:
        """Take the newest frame as the right view, or failing that the next."""
        state, self._since, self._shifted = self._book.state, None, False
        with state.lock:
            if self._latest is None:
                self._accepted = None
                state.delete("views", self._name)
            else:
                self._accepted = _edges(self._latest)
                state.put("views", self._name, self._latest.tobytes())
            if self.alert:
                self._book.close(self.alert, "accepted")
        self.alert = None


def _edges(grey: Array) -> Array:
    """Local contrast at unit length, so that neither exposure nor a few strong edges decide."""
    levels = np.log(grey.astype(np.float32) + 16)
    detail = np.tanh((levels - cv2.blur(levels, (5, 5))) * 12)
    return detail / (np.linalg.norm(detail) + np.float32(1e-6))  # type: ignore[no-any-return]
