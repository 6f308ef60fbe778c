"""Where a fixed camera looks for new hazards: at what has changed, at the whole frame, and at its floor in tiles."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from edge_app.core.arrays import Array, Box
from edge_app.core.frames import Frame
from edge_app.features.hazard.floor_map import FloorMap, Sighting
from edge_app.features.hazard.floor_picture import LEAST_AREA_PX, FloorPicture
from edge_app.features.hazard.task import HazardTask
from edge_app.features.hazard.windows import part_of, window_around

MOST_CHANGES_A_FRAME = 3
"""Changes that are looked at in one frame. The rest wait their turn."""
WHOLE_EVERY_S, QUIET_WHOLE_EVERY_S = 1.9, 7.9
"""The whole frame shows what is too large to tell from a change of the light. Its edges still show as a change."""
TILE_EVERY_S = 1.9
"""One tile this often sweeps a 1080p floor in about 45 s."""
FIRST_TILES_A_FRAME = 2
"""The first sweep is quick, since nothing else finds a small thing that lay there at the start."""
MOSTLY_FLOOR = 0.85
"""A change is taken into the floor's picture if this share of it is floor, and nothing there is worth a look."""


class FloorSearch:
    """Lasts as long as the view stays the same."""

    def __init__(self, task: HazardTask, frame: Frame):
        self._task = task
        self.picture = FloorPicture(frame.medium)
        self.whole: FloorMap = task.map(frame.medium)
        """The latest map of the whole frame."""
        self._tiles = task.floor_tiles(self.whole, frame.size_wh)
        self._first_sweep, self._stirred = True, False
        self._whole_at = self._tile_at = -math.inf

    def sightings(self, frame: Frame, watched: Array, alerted: list[Box]) -> Iterator[Sighting]:
        """What may be a hazard in this frame, which the floor's picture has just seen."""
        for box in alerted:
            self.picture.put_off(box)
        for change in self.picture.changes_at_rest(watched)[:MOST_CHANGES_A_FRAME]:
            yield from self._look_at_change(frame, change, watched)
        self._stirred |= cv2.countNonZero(self.picture.changed) >= LEAST_AREA_PX
        whole_is_due = frame.clock - self._whole_at >= (WHOLE_EVERY_S if self._stirred else QUIET_WHOLE_EVERY_S)
        if whole_is_due:
            self._stirred = False
            self._whole_at, self.whole = frame.clock, self._task.map(frame.medium)
            yield from self.whole.sightings(self._task.threshold, watched)
        if self._first_sweep or (frame.clock - self._tile_at >= TILE_EVERY_S and not whole_is_due):
            self._tile_at = frame.clock
            yield from self._task.in_tiles(frame.image, self._next_tiles(frame, watched), watched)

    def _look_at_change(self, frame: Frame, change: Box, watched: Array) -> list[Sighting]:
        close = self._task.map(frame.image, window_around(change, frame.size_wh))
        is_floor = np.mean(close.within(close.floor, change)) >= MOSTLY_FLOOR
        least = self._task.worth_a_look_if_new
        if is_floor and close.within(close.hazard, change).max() < least:
            self.picture.accept(change)
        else:
            self.picture.put_off(change)
        sighting = close.sighting_at(change, least, watched=watched)
        return [sighting] if sighting else []

    def _next_tiles(self, frame: Frame, watched: Array) -> list[Box]:
        self._tiles = [tile for tile in self._tiles if part_of(watched, tile).any()]
        if not self._tiles:
            self._tiles, self._first_sweep = self._task.floor_tiles(self.whole, frame.size_wh), False
            return []
        count = FIRST_TILES_A_FRAME if self._first_sweep else 1
        due, self._tiles = self._tiles[:count], self._tiles[count:]
        return due
