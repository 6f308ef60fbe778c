"""The hazard task: one frame in, spills and debris out."""

import math

import cv2

from edge_app.core.arrays import Array, Box, Image
from edge_app.features.hazard.findings import Hazard
from edge_app.features.hazard.floor_map import FloorMap, Sighting, logit
from edge_app.features.hazard.judge import Judge
from edge_app.features.hazard.windows import WHOLE, area, part_of, tiles, touch, window_around
from edge_app.inference.model import Network

EXPERT_WEIGHT = 0.75
"""The expert's share in a verdict. The quick model's share clears the glare that fools the expert alone."""
ASKING_LOGITS, ASKING_NEW_LOGITS = 1.2, 2.5
"""The expert is asked about what the quick model scores up to this far below the threshold; further if it is new."""
DOUBT_A_DOUBLING = 0.9
"""Logits. Each doubling of the zoom shows four times the scuffs and glints, so a close look must be this much surer."""
TILES_ACROSS = 4
"""In a tile of a quarter of the frame, a spill of 2% of its width is as large as the smallest that the model learnt."""
LARGE_PX = 1000
"""In a smaller photo or robot's frame, tiles would show too little more to be worth their time."""
LEAST_FLOOR_SHARE = 0.05
"""A tile with less floor than this is passed over."""
MOST_CLOSE_LOOKS = 4
"""In one photo, the best of the tiles' sightings that are looked at again."""


def doubt_about(window: Box) -> float:
    """The logits to take off a score from this window."""
    return DOUBT_A_DOUBLING * -math.log2(area(window)) / 2


class HazardTask:
    """The quick model looks at a frame and at tiles of its floor. The expert, where there is one, decides."""

    def __init__(self, network: Network, min_score: float | None = None, judge: Judge | None = None):
        self.network, self.judge = network, judge
        self.threshold = logit(network.thresholds["score"] if min_score is None else min_score)
        self.worth_a_look = self.threshold - ASKING_LOGITS if judge else self.threshold
        """The quick model's least logit for what may yet be a hazard."""
        self.worth_a_look_if_new = self.threshold - ASKING_NEW_LOGITS if judge else self.threshold

    def map(self, image: Image, window: Box = WHOLE) -> FloorMap:
        """The quick model's map of a window of a frame."""
        return FloorMap(self.network([part_of(image, window)])["map"][0], window)

    def verdict(self, image: Image, quick: FloorMap) -> FloorMap:
        """The same window with the expert's say, on the quick model's scale. It takes as long as 25 quick looks."""
        if not self.judge:
            return quick
        margins = cv2.resize(self.judge(part_of(image, quick.window)), quick.hazard.shape[::-1])
        experts = margins + logit(self.network.thresholds["score"])
        logits = quick.logits.copy()
        logits[..., :2] += EXPERT_WEIGHT * (experts - logits[..., :2])
        return FloorMap(logits, quick.window)

    def floor_tiles(self, whole: FloorMap, size_wh: tuple[int, int], across: float = TILES_ACROSS) -> list[Box]:
        return [tile for tile in tiles(size_wh, across) if whole.within(whole.floor, tile).mean() >= LEAST_FLOOR_SHARE]

    def small_things(
        self, image: Image, whole: FloorMap, across: float, watched: Array | None = None
    ) -> list[Sighting]:
        """What tiles show on the floor of a large frame, all in one go."""
        size_wh = image.shape[1], image.shape[0]
        return (
            self.in_tiles(image, self.floor_tiles(whole, size_wh, across), watched) if max(size_wh) >= LARGE_PX else []
        )

    def in_tiles(self, image: Image, windows: list[Box], watched: Array | None = None) -> list[Sighting]:
        """What is worth a close look, best first, and once where tiles overlap."""
        every = [
            sighting
            for window in windows
            for sighting in self.map(image, window).sightings(self.worth_a_look + doubt_about(window), watched)
        ]
        distinct: list[Sighting] = []
        for sighting in sorted(every, key=lambda sighting: -sighting.logit):
            if not any(touch(sighting.box, other.box) for other in distinct):
                distinct.append(sighting)
        return distinct

    def __call__(self, image: Image) -> list[Hazard]:
        size_wh, whole = (image.shape[1], image.shape[0]), self.map(image)
        found = self.verdict(image, whole).sightings(self.threshold)
        small = self.small_things(image, whole, TILES_ACROSS)
        unfound = [one for one in small if not any(touch(one.box, other.box) for other in found)]
        for suspect in unfound[:MOST_CLOSE_LOOKS]:
            close = self.verdict(image, self.map(image, window_around(suspect.box, size_wh)))
            sighting = close.sighting_at(suspect.box, self.threshold, doubt_about(close.window))
            if sighting and not any(touch(sighting.box, other.box) for other in found):
                found.append(sighting)
        return [sighting.as_hazard(size_wh) for sighting in sorted(found, key=lambda sighting: -sighting.logit)]
