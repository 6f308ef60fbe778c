"""Whether a fixed camera still looks where it should."""

import math
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from edge_app.core.alert_kinds import TAKE_ON, Action, AlertKind, NoMemory
from edge_app.core.alerts import AlertBook
from edge_app.core.arrays import Array
from edge_app.core.frames import Frame
from edge_app.core.images import resize
from edge_app.core.payloads import Details
from edge_app.core.scene import View
from edge_app.core.state import State
from edge_app.core.table import Table

MOVED = AlertKind(
    "moved",
    "Camera was moved",
    priority=30,
    actions=(TAKE_ON, Action("accept_view", "Accept this view")),
    memory=NoMemory,
    fixed_cameras_only=True,
    closes_only_when="aim the camera, then close this alert with the accept_view command",
)

VIEW_WH = (128, 96)
"""The size at which views are compared and stored. Fixtures show in it, and single packs hardly do."""
_VIEW_BYTES = math.prod(VIEW_WH)
ACCEPTED_VIEWS = Table[bytes](
    "views", Annotated[bytes, Field(min_length=_VIEW_BYTES, max_length=_VIEW_BYTES)], as_json=False
)
"""Each camera's accepted view, as grey bytes."""
CHECK_EVERY_S = 0.9
"""Just under a second, so that at one frame a second every frame is checked."""
LEAST_SHIFT = 0.025
"""A share of the frame. Less is a mount's vibration, and leaves zones where they were."""
LEAST_SHIFT_RESPONSE = 0.2
"""A lower peak of the phase correlation is chance, and its shift means nothing."""
SAME_VIEW_LIKENESS = 0.6
"""The cosine of two edge maps from which they show one view."""
NOTHING_IN_COMMON_LIKENESS = 0.08
"""The cosine below which not even the fixtures are the same."""
BLACK_LEVEL = 16
"""Added before the logarithm, so that noise in the shadows is no edge."""
EDGE_WINDOW = (5, 5)
EDGE_GAIN = 12
"""An edge counts in full from a contrast of about a twelfth."""


class AimCheck:
    """Compares a fixed camera's view with the accepted one, and keeps its `moved` alert."""

    def __init__(self, camera: str, alert_after_s: float, book: AlertBook, state: State):
        self._name, self._alert_after_s, self._book = camera, alert_after_s, book
        self._stored = ACCEPTED_VIEWS.open(state)
        grey = self._stored.get(camera)
        self._accepted = _edges(np.frombuffer(grey, np.uint8).reshape(VIEW_WH[::-1])) if grey else None
        self._alert = book.first_open(MOVED, camera)
        self._latest: Array | None = None
        self._differs_since: float | None = None
        self._shifted = False
        self._checked_at = -math.inf
        self._window = cv2.createHanningWindow(VIEW_WH, cv2.CV_32F)

    @property
    def view(self) -> View:
        if self._alert:
            return "moved"
        return "doubtful" if self._shifted else "trusted"

    def see(self, frame: Frame) -> None:
        if frame.clock - self._checked_at < CHECK_EVERY_S:
            return
        self._checked_at, before = frame.clock, self._latest
        self._latest = resize(cv2.cvtColor(frame.small, cv2.COLOR_BGR2GRAY), VIEW_WH)
        if self._accepted is None:
            self.accept()
            return
        edges = _edges(self._latest)
        likeness = _likeness(edges, self._accepted)
        shift, response = cv2.phaseCorrelate(self._accepted * self._window, edges * self._window)
        far = max(abs(np.divide(shift, VIEW_WH))) > LEAST_SHIFT
        self._shifted = response > LEAST_SHIFT_RESPONSE and far and likeness < SAME_VIEW_LIKENESS
        # A view with nothing in common counts only while it is steady: a shopper close to the lens is not.
        replaced = (
            likeness < NOTHING_IN_COMMON_LIKENESS
            and before is not None
            and _likeness(edges, _edges(before)) > SAME_VIEW_LIKENESS
        )
        if not (self._shifted or replaced):
            self._differs_since = None
        elif self._differs_since is None:
            self._differs_since = frame.clock
        elif not self._alert and frame.clock - self._differs_since >= self._alert_after_s:
            self._alert = self._book.open(MOVED, self._name, frame, Details())

    def accept(self) -> None:
        """Take the newest frame as the right view, or failing that the next."""
        self._differs_since, self._shifted = None, False
        if self._latest is None:
            self._accepted = None
            self._stored.delete(self._name)
        else:
            self._accepted = _edges(self._latest)
            self._stored.put(self._name, self._latest.tobytes())
        if self._alert:
            self._book.close(self._alert, "accepted")
            self._alert = None


def _edges(grey: Array) -> Array:
    """Local contrast at unit length, so that neither exposure nor a few strong edges decide."""
    levels = np.log(grey.astype(np.float32) + BLACK_LEVEL)
    detail = np.tanh((levels - cv2.blur(levels, EDGE_WINDOW)) * EDGE_GAIN)
    return detail / (np.linalg.norm(detail) + np.float32(1e-6))  # type: ignore[no-any-return]


def _likeness(edges: Array, other_edges: Array) -> float:
    return float((edges * other_edges).sum())
