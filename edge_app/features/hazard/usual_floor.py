"""What a fixed camera's floor looks like when it is clean."""

import cv2
import numpy as np

from edge_app.core.appearance import difference, patch_of
from edge_app.core.arrays import Array, Box, Image
from edge_app.features.hazard.task import FloorMap
from edge_app.features.hazard.tracker import CLEAN_SCORE, FLOOR_SCORE, patch_around

SAME = 0.07
"""Two patches that differ by less than this show the very same thing."""
FIRST_LOOK_S, FIRST_LOOK_WEIGHT = 3, 0.5
"""For its first seconds in view a place is learnt quickly, since a shopper may have stood there at the start."""
MEMORY_S = 300
"""After that it follows slowly: with the daylight, but not with something just dropped."""
KNOWN_AFTER_S = 20
KNOWN_SHARE = 0.9
"""A box is known once this share of it has been seen clean for that long."""


class UsualFloor:
    """The floor where the model sees it clean. A place with any hint of a hazard is never learnt."""

    def __init__(self, small: Image):
        self.image = small.astype(np.float32)
        self._learnt_s = np.zeros(small.shape[:2], np.float32)

    def learn(self, small: Image, floor: FloorMap, seconds: float) -> None:
        doubtful = cv2.dilate((floor.hazard > CLEAN_SCORE).astype(np.uint8), np.ones((3, 3), np.uint8))
        clean_cells = (floor.floor > FLOOR_SCORE) * (1 - doubtful)
        clean = cv2.resize(clean_cells, small.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        cv2.accumulateWeighted(small, self.image, FIRST_LOOK_WEIGHT, clean * (self._learnt_s < FIRST_LOOK_S))
        cv2.accumulateWeighted(small, self.image, seconds / MEMORY_S, clean)
        self._learnt_s += clean * np.float32(seconds)

    def matches(self, patch: Array, share_box: Box) -> bool:
        known = np.mean(patch_of(self._learnt_s, share_box) >= KNOWN_AFTER_S) > KNOWN_SHARE
        return bool(known and difference(patch, patch_around(self.image, share_box)) < SAME)
