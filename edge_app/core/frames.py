"""A picture from a camera, with when and where it was taken."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import cv2

from edge_app.core.arrays import Image
from edge_app.core.images import shrink
from edge_app.core.payloads import Pose

MEDIUM_SIDE = 480
"""Pixels. A spill of 2% of the frame's width spans ten."""
SMALL_SIDE = 320
"""Pixels. A pack or a spill still spans several, and comparing two such copies takes under a millisecond."""


@dataclass(frozen=True)
class Frame:
    """One upright picture. Nothing changes it, so any thread may read it."""

    image: Image
    clock: float
    """Seconds on a clock that never jumps: the system's monotonic one, or in a replay the video's own."""
    time: datetime
    """When it was captured. For people only; no timer reads it."""
    pose: Pose | None = None

    @property
    def size_wh(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[0]

    @cached_property
    def medium(self) -> Image:
        """A copy in which a floor is watched for small changes."""
        return shrink(self.image, MEDIUM_SIDE)

    @cached_property
    def small(self) -> Image:
        """A copy for cheap comparisons, with the sensor's noise smoothed away."""
        return cv2.blur(shrink(self.medium, SMALL_SIDE), (3, 3))
