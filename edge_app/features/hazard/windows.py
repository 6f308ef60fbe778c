"""The parts of a frame that the models are shown. Windows and boxes here are in shares of the frame."""

from collections.abc import Iterable
from itertools import product

import numpy as np

from edge_app.core.arrays import Array, Box, Image
from edge_app.core.boxes import crop, shared_area, spans

WHOLE: Box = (0, 0, 1, 1)
ASPECT = 1.6
"""A window's width over its height, in pixels. Both models learnt from pictures of this shape."""
CONTEXT = 3.5
"""A window is this many times as large as the thing in it, so that a shoe has its leg and a puddle its floor."""
LEAST_WINDOW_SHARE, LEAST_WINDOW_PX = 1 / 7.5, 160
"""The narrowest window. At 1080p it gives the model the frame's own pixels."""
LEAST_TILE_PX = 400
"""A narrower tile would show too little around what is in it, and hardly more detail than the whole frame."""


def as_shares(values: Iterable[float]) -> Box:
    x0, y0, x1, y1 = (round(float(value), 4) for value in values)
    return x0, y0, x1, y1


def part_of(image: Image, box: Box, margin: float = 0) -> Image:
    """A view of the box in a picture or map of any size."""
    return crop(image, np.multiply(box, image.shape[1::-1] * 2), margin)


def grown(box: Box, reach: float) -> Box:
    return as_shares(np.add(box, np.multiply((-1, -1, 1, 1), reach)))


def bounds(boxes: Iterable[Box]) -> Box:
    xyxy = np.array(list(boxes))
    return as_shares([*xyxy[:, :2].min(0), *xyxy[:, 2:].max(0)])


def area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def touch(one: Box, other: Box) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


def share_inside(box: Box, other: Box) -> float:
    return float(shared_area(np.array(box), np.array(other))) / area(box)


def window_around(box: Box, size_wh: tuple[int, int], context: float = CONTEXT, zoom: float = 1) -> Box:
    """Centred on the box, as far as the frame's edges allow. A `zoom` above 1 takes in more."""
    width, height = size_wh
    thing_px = max((box[2] - box[0]) * width, (box[3] - box[1]) * height * ASPECT)
    wide_px = zoom * max(thing_px * context, max(size_wh) * LEAST_WINDOW_SHARE, LEAST_WINDOW_PX)
    size: Array = np.minimum((wide_px / width, wide_px / ASPECT / height), 1)
    corner = np.clip(np.add(box[:2], box[2:]) / 2 - size / 2, 0, 1 - size)
    return as_shares([*corner, *(corner + size)])


def tiles(size_wh: tuple[int, int], across: float) -> list[Box]:
    """Overlapping windows of about 1 / `across` of the longer side, nearest floor first. None for a small frame."""
    width, height = size_wh
    tile_px = max(max(size_wh) / across, LEAST_TILE_PX)
    if max(size_wh) < 1.5 * tile_px:
        return []
    return [
        as_shares((x0 / width, y0 / height, x1 / width, y1 / height))
        for (y0, y1), (x0, x1) in product(spans(height, tile_px / ASPECT)[::-1], spans(width, tile_px))
    ]
