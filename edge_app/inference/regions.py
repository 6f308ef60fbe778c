"""Turned boxes: found by a locator network, then cut out straight. Barcodes and dates share this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from edge_app.core.arrays import Array, Box, Image
from edge_app.core.boxes import as_box, spans
from edge_app.core.images import halved, resize
from edge_app.inference.model import Network, sigmoid

OFFSET_UNIT = 32
"""Model pixels to one unit of a cell's offset to its region's centre; sizes are logarithms of the same unit."""
MOST_STRETCH = 1.8
"""A tile is at most this many times as long as it is wide, since the locators learnt no more distortion."""
MOST_TILES = 24
"""Bounds the time that a very long, thin picture can take."""
MOST_TILES_ACROSS = 3
"""Tiles grow with the frame, so that its longer side holds about this many."""
MOST_OVERSAMPLING = 4
"""Samples along each side of one pixel of a cut. More would cost time and remove no visible aliasing."""
SMALL_CUT_PX = 30_000
"""A cut of more pixels than this has several to each bar or stroke, so two samples a side do as well."""
AGREEING, CLAIMED = 0.6, 0.9
"""In a region's own coordinates: cells whose centres lie within the first are averaged into it, and those within the
second propose no other region."""


@dataclass(frozen=True, eq=False)
class Region:
    """A parallelogram in a frame, in pixels. Its own coordinates run from -1 to 1 along it and down it."""

    centre: Array
    along: Array
    """From the centre to the middle of the right edge."""
    down: Array
    """From the centre to the middle of the bottom edge."""
    score: float = 1

    @classmethod
    def of(cls, box: Box) -> "Region":
        """An upright box, read along its longer side."""
        x0, y0, x1, y1 = box
        centre, along, down = np.array([[x0 + x1, y0 + y1], [x1 - x0, 0], [0, y1 - y0]]) / 2
        return cls(centre, along, down) if x1 - x0 >= y1 - y0 else cls(centre, down, -along)

    @property
    def length(self) -> float:
        return 2 * math.hypot(*self.along.tolist())

    @property
    def height(self) -> float:
        return 2 * math.hypot(*self.down.tolist())

    @property
    def box(self) -> Box:
        x, y = self.centre.tolist()
        across, below = (abs(a) + abs(d) for a, d in zip(self.along.tolist(), self.down.tolist(), strict=True))
        return as_box((x - across, y - below, x + across, y + below))

    def box_in(self, image: Image) -> Box:
        height, width = image.shape[:2]
        limits = (width, height, width, height)
        return as_box([min(max(edge, 0), limit) for edge, limit in zip(self.box, limits, strict=True)])

    def part(self, left: float = -1, right: float = 1, top: float = -1, bottom: float = 1) -> "Region":
        """Edges in this region's own coordinates, where it spans -1 to 1. Swapping both pairs turns it over."""
        # Plain floats, since NumPy is slow on pairs of numbers and this runs for every view.
        x, y = self.centre.tolist()
        along_x, along_y = self.along.tolist()
        down_x, down_y = self.down.tolist()
        across, below = (left + right) / 2, (top + bottom) / 2
        length, height = (right - left) / 2, (bottom - top) / 2
        centre = np.array((x + along_x * across + down_x * below, y + along_y * across + down_y * below))
        along = np.array((along_x * length, along_y * length))
        return Region(centre, along, np.array((down_x * height, down_y * height)), self.score)

    def moved(self, affine: Array) -> "Region":
        linear = affine[:2, :2]
        return Region(linear @ self.centre + affine[:2, 2], linear @ self.along, linear @ self.down, self.score)

    def place(self, points: Array) -> Array:
        """Points in this region's own coordinates."""
        along_x, along_y = self.along.tolist()
        down_x, down_y = self.down.tolist()
        inverse = np.array([[down_y, -along_y], [-down_x, along_x]]) / (along_x * down_y - along_y * down_x)
        places: Array = (points - self.centre) @ inverse
        return places

    def ends_of(self, other: "Region") -> tuple[float, float]:
        """Where another stretch of the same line starts and ends, along this one."""
        down_x, down_y = self.down.tolist()
        along_x, along_y = self.along.tolist()
        middle, half = (
            (x * down_y - y * down_x) / (along_x * down_y - along_y * down_x)
            for x, y in ((other.centre - self.centre).tolist(), other.along.tolist())
        )
        return middle - half, middle + half

    def holds(self, other: "Region", reach: float = 1) -> bool:
        """Whether the other's centre lies in this region, grown `reach` times."""
        return bool(abs(self.place(other.centre)).max() < reach)

    def meets(self, other: "Region", reach: float = 1) -> bool:
        return self.holds(other, reach) or other.holds(self, reach)

    def cut(self, image: Image, size_wh: tuple[int, int]) -> Image:
        """The region as an upright picture. A large one is sampled densely and averaged, so that it does not alias."""
        along, down = self.along.tolist(), self.down.tolist()
        most = MOST_OVERSAMPLING if math.prod(size_wh) <= SMALL_CUT_PX else 2
        samples = [min(max(round(side), 1), most) for side in (self.length / size_wh[0], self.height / size_wh[1])]
        width, height = size_wh[0] * samples[0], size_wh[1] * samples[1]
        matrix = [
            (2 * a / width, 2 * d / height, centre - a - d + a / width + d / height - 0.5)
            for centre, a, d in zip(self.centre.tolist(), along, down, strict=True)
        ]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cut = cv2.warpAffine(image, np.array(matrix), (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        # Two or four samples a side are averaged by halving, which OpenCV does several times as fast.
        return cv2.resize(cut, size_wh, interpolation=cv2.INTER_AREA) if 3 in samples else resize(cut, size_wh)


class Search:
    """A locator's looks at one frame: the whole of it and, if it is much larger than `tile` pixels, its tiles."""

    def __init__(self, network: Network, image: Image, min_score: float, most: int, tile: float = math.inf):
        self._network, self._min_score, self._most = network, min_score, most
        height, width = image.shape[:2]
        tile = min(max(tile, max(width, height) / MOST_TILES_ACROSS), min(width, height) * MOST_STRETCH)
        tiles = [(x0, y0, x1, y1) for (x0, x1), (y0, y1) in product(spans(width, tile), spans(height, tile))]
        self._tiles = tiles[:MOST_TILES] if len(tiles) > 1 else []
        self._image, self._scale = image, 1
        # The halvings that every look would need are made once.
        reduction = min(tiles[0][2] / network.size_wh[0], tiles[0][3] / network.size_wh[1])
        while reduction >= 2 * self._scale:
            self._image, self._scale = halved(self._image), self._scale * 2
        self.whole = self._regions_in((0, 0, width, height))
        """What the whole frame shows, surest first."""

    @property
    def has_tiles(self) -> bool:
        return bool(self._tiles)

    def with_tiles(self, only_around: Sequence[Region] | None = None) -> list[Region]:
        """The regions of `whole` and those of the tiles, surest first."""
        tiles = self._tiles
        if tiles and only_around is not None:
            tiles = list(dict.fromkeys(map(self._tile_around, only_around)))
        found = [*self.whole, *(region for tile in tiles for region in self._regions_in(tile))]
        return sorted(found, key=lambda region: -region.score)[: self._most]

    def _tile_around(self, region: Region) -> tuple[int, int, int, int]:
        return min(self._tiles, key=lambda xyxy: math.dist(np.add(xyxy[:2], xyxy[2:]) / 2, region.centre))

    def _regions_in(self, xyxy: tuple[int, int, int, int]) -> list[Region]:
        x0, y0, x1, y1 = (edge // self._scale for edge in xyxy)
        width, height = self._network.size_wh
        to_frame = np.array([[(x1 - x0) / width, 0, x0], [0, (y1 - y0) / height, y0]]) * self._scale
        return _look(self._network, self._image[y0:y1, x0:x1], to_frame, self._min_score, self._most)


def locate_regions(network: Network, image: Image, min_score: float, most: int, tile: float = math.inf) -> list[Region]:
    """Surest first. A frame much larger than `tile` pixels is looked at in tiles too."""
    return Search(network, image, min_score, most, tile).with_tiles()


def _look(network: Network, image: Image, to_frame: Array, min_score: float, most: int) -> list[Region]:
    """Every cell proposes a box. As in locality-aware NMS, those that agree are averaged by score, not discarded."""
    outputs = network([image])
    logits = outputs["score"][0, ..., 0]
    least_logit = math.log(min_score / (2 - min_score))  # cells join in from half the score that starts a region
    rows, columns = np.divmod(np.flatnonzero(logits > least_logit), logits.shape[1])
    scores, geometry = sigmoid(logits[rows, columns]), outputs["geometry"][0, rows, columns]
    stride = network.size_wh[0] / logits.shape[1]
    geometry[:, :2] = geometry[:, :2] * OFFSET_UNIT + (np.array((columns, rows)).T + 0.5) * stride
    regions: list[Region] = []
    while len(regions) < most and len(scores) and scores[best := scores.argmax()] >= min_score:
        apart = np.maximum(*abs(_region(geometry[best]).place(geometry[:, :2])).T)
        weights = (apart < AGREEING) * scores**2
        region = _region(weights @ geometry / weights.sum(), float(scores[best])).moved(to_frame)
        # The frame was stretched to the model's square, and stretching back leaves a turned box askew.
        askew = region.along * (region.along @ region.down) / (region.along @ region.along)
        regions.append(Region(region.centre, region.along, region.down - askew, region.score))
        scores[apart < CLAIMED] = 0
    return regions


def _region(geometry: Array, score: float = 1) -> Region:
    x, y, log_length, log_height, cosine, sine = geometry.tolist()
    angle = math.atan2(sine, cosine) / 2
    cos, sin = math.cos(angle) * OFFSET_UNIT / 2, math.sin(angle) * OFFSET_UNIT / 2
    long, tall = math.exp(log_length), math.exp(log_height)
    return Region(np.array((x, y)), np.array((cos * long, sin * long)), np.array((-sin * tall, cos * tall)), score)
