"""Between a robot's picture and the map's floor, by a pinhole camera over flat ground."""

import math
from dataclasses import dataclass

import numpy as np

from edge_app.core.arrays import Array, Box
from edge_app.core.config import Geometry
from edge_app.core.payloads import Pose

FARTHEST_M = 6
"""Near the horizon one pixel is metres of floor, so no estimate lies further off than this."""
WELL_INSIDE = 0.4
"""A share of the frame from its middle. Nearer the edge, part of a hazard may be out of view."""


@dataclass(frozen=True)
class Ground:
    """The floor as one frame shows it."""

    geometry: Geometry
    pose: Pose
    size_wh: tuple[int, int]

    @property
    def _axes(self) -> Array:
        """Rows: the picture's right, its down, and the line of sight, each per share of the frame, in the map."""
        yaw, tilt = self.pose.yaw + math.radians(self.geometry.pan), math.radians(self.geometry.tilt)
        across = 2 * math.tan(math.radians(self.geometry.field_of_view) / 2)
        sight = np.array([math.cos(yaw) * math.cos(tilt), math.sin(yaw) * math.cos(tilt), -math.sin(tilt)])
        right = np.array([math.sin(yaw), -math.cos(yaw), 0])
        return np.array([right * across, np.cross(sight, right) * across * self.size_wh[1] / self.size_wh[0], sight])

    def position(self, box: Box) -> tuple[float, float]:
        """Where on the map the middle of a box lies, to a centimetre. The box is in shares of the frame."""
        ray = np.array([(box[0] + box[2] - 1) / 2, (box[1] + box[3] - 1) / 2, 1]) @ self._axes
        to_the_floor = self.geometry.height_m / max(-ray[2], 1e-6)
        to_the_limit = FARTHEST_M / max(np.hypot(*ray[:2]), 1e-6)
        x, y = (self.pose.x, self.pose.y) + ray[:2] * min(to_the_floor, to_the_limit)
        return round(float(x), 2), round(float(y), 2)

    def distance(self, position: tuple[float, float]) -> float:
        return math.dist(position, (self.pose.x, self.pose.y))

    def in_picture(self, position: tuple[float, float]) -> tuple[float, float] | None:
        """Where a point of the floor is, in shares of the frame, if it is well inside it."""
        offset = [position[0] - self.pose.x, position[1] - self.pose.y, -self.geometry.height_m]
        x, y, depth = np.linalg.solve(self._axes.T, offset)
        return (x / depth + 0.5, y / depth + 0.5) if max(abs(x), abs(y)) < WELL_INSIDE * depth else None
