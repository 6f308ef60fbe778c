"""What a model makes of one window of a frame."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from edge_app.core.arrays import Array, Box
from edge_app.core.boxes import as_box
from edge_app.features.hazard.findings import Hazard, HazardKind
from edge_app.features.hazard.windows import as_shares, bounds, part_of, touch

EXTENT_LOGITS = 1.0
"""A hazard extends over the cells that are more likely one than not; a doubtful one, over those this near its best."""
MOST_SIGHTINGS = 16
"""In one window."""


def logit(score: float) -> float:
    score = min(max(score, 1e-6), 1 - 1e-6)
    return math.log(score / (1 - score))


@dataclass(frozen=True)
class Sighting:
    """Something that may be a hazard. Its box is in shares of the frame, and its score is a logit."""

    box: Box
    kind: HazardKind
    logit: float

    def as_hazard(self, size_wh: tuple[int, int]) -> Hazard:
        score = 1 / (1 + math.exp(-self.logit))
        return Hazard(as_box(np.multiply(self.box, size_wh * 2)), self.kind, round(score, 3))


@dataclass(frozen=True)
class FloorMap:
    """The logits of spill, debris and floor for each cell of a window. Boxes are in shares of the whole frame."""

    logits: Array
    window: Box

    @cached_property
    def hazard(self) -> Array:
        return np.maximum(self.logits[..., 0], self.logits[..., 1])  # type: ignore[no-any-return]

    @cached_property
    def floor(self) -> Array:
        """True where a cell is more likely floor than not."""
        return self.logits[..., 2] > 0

    def within(self, plane: Array, box: Box, margin: float = 0) -> Array:
        """The cells of a plane that lie in a box."""
        corner, size = np.tile(self.window[:2], 2), np.tile(np.subtract(self.window[2:], self.window[:2]), 2)
        return part_of(plane, as_shares((box - corner) / size), margin)

    def sightings(self, least_logit: float, watched: Array | None = None) -> list[Sighting]:
        """Connected areas whose best cell reaches `least_logit`, best first. `watched` is a mask of the frame."""
        scores = self.hazard
        if scores.max() < least_logit:
            return []
        if watched is not None:
            inside = cv2.resize(
                part_of(watched, self.window), scores.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT
            )
            scores = np.where(inside, scores, -np.inf)
        found: list[Sighting] = []
        unvisited = scores.copy()
        corner = np.tile(self.window[:2], 2)
        cell = np.tile(np.subtract(self.window[2:], self.window[:2]) / scores.shape[::-1], 2)
        while len(found) < MOST_SIGHTINGS and (best := float(unvisited.max())) >= least_logit:
            level = min(best - EXTENT_LOGITS, max(least_logit - EXTENT_LOGITS, 0))
            parts = cv2.connectedComponents((scores > level).astype(np.uint8))[1]
            part = parts == parts.flat[unvisited.argmax()]
            unvisited[part] = -np.inf
            if scores[part].max() > best:  # only the fringe of something surer
                continue
            x, y, wide, tall = cv2.boundingRect(part.astype(np.uint8))
            spill, debris = np.exp(self.logits[part][:, :2].clip(max=0)).sum(0)
            box = as_shares(corner + cell * (x, y, x + wide, y + tall))
            found.append(Sighting(box, "spill" if spill >= debris else "debris", best))
        return found

    def sighting_at(
        self, box: Box, least_logit: float, doubt: float = 0, watched: Array | None = None
    ) -> Sighting | None:
        """All that touches a box and reaches `least_logit` once `doubt` is taken off, as one sighting."""
        parts = [one for one in self.sightings(least_logit + doubt, watched) if touch(one.box, box)]
        return Sighting(bounds(one.box for one in parts), parts[0].kind, parts[0].logit - doubt) if parts else None
