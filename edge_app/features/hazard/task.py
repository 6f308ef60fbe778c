"""The hazard task: one frame in, spills and debris out."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge_app.core.arrays import Array, Box, Image
from edge_app.core.boxes import as_box, crop
from edge_app.features.hazard.findings import Hazard
from edge_app.inference.model import Network, sigmoid

EXTENT_SHARE = 0.7
"""A hazard extends over the cells that reach this share of the threshold."""


@dataclass(frozen=True)
class FloorMap:
    """Per-cell probabilities over one frame."""

    spill: Array
    debris: Array
    floor: Array
    size_wh: tuple[int, int]

    @property
    def hazard(self) -> Array:
        return np.maximum(self.spill, self.debris)  # type: ignore[no-any-return]

    def within(self, plane: Array, box: Box, margin: float = 0) -> Array:
        return crop(plane, np.multiply(box, np.tile(np.divide(plane.shape[::-1], self.size_wh), 2)), margin)

    def hazards(self, min_score: float, watched: Array | None = None) -> list[Hazard]:
        """Connected areas whose best cell reaches `min_score`, best first. `watched` masks the cells to consider."""
        scores = self.hazard if watched is None else self.hazard * watched
        if scores.max() < min_score:
            return []
        count, parts, stats, _ = cv2.connectedComponentsWithStats((scores > min_score * EXTENT_SHARE).astype(np.uint8))
        cell_wh = np.tile(np.divide(self.size_wh, scores.shape[::-1]), 2)
        found = []
        for index in range(1, count):
            part = parts == index
            if (score := float(scores[part].max())) >= min_score:
                x, y, wide, tall, _ = stats[index]
                spilt = self.spill[part].sum() >= self.debris[part].sum()
                box = as_box(cell_wh * (x, y, x + wide, y + tall))
                found.append(Hazard(box, "spill" if spilt else "debris", round(score, 3)))
        return sorted(found, key=lambda hazard: -hazard.score)


class HazardTask:
    def __init__(self, network: Network, min_score: float | None = None):
        self.network = network
        self.min_score = network.thresholds["score"] if min_score is None else min_score

    def map(self, image: Image) -> FloorMap:
        spill, debris, floor = sigmoid(self.network([image])["map"][0]).transpose(2, 0, 1)
        return FloorMap(spill, debris, floor, (image.shape[1], image.shape[0]))

    def __call__(self, image: Image) -> list[Hazard]:
        return self.map(image).hazards(self.min_score)
