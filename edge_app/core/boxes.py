"""Geometry on boxes held as N x 4 arrays of x0, y0, x1, y1."""

from collections.abc import Iterable, Sequence

import numpy as np

from edge_app.core.arrays import Array, Box, Image

TILE_OVERLAP = 0.2
"""The share of a tile that the next one repeats, so that a small thing on the seam is whole in one of them."""
TILE_ROUNDING = 0.15
"""Added to the number of tiles before rounding: a tile that is a little small sees better than one too large."""


def as_xyxy(boxes: Iterable[Sequence[float] | Array]) -> Array:
    return np.array(list(boxes), np.float32).reshape(-1, 4)


def as_box(xyxy: Iterable[float]) -> Box:
    x0, y0, x1, y1 = map(float, xyxy)
    return round(x0, 1), round(y0, 1), round(x1, 1), round(y1, 1)


def sizes_wh(xyxy: Array) -> Array:
    return np.subtract(xyxy[:, 2:], xyxy[:, :2])  # type: ignore[no-any-return]


def centres(xyxy: Array) -> Array:
    return (xyxy[:, 2:] + xyxy[:, :2]) / 2


def areas(xyxy: Array) -> Array:
    return (xyxy[:, 2] - xyxy[:, 0]) * (xyxy[:, 3] - xyxy[:, 1])


def shared_area(a: Array, b: Array) -> Array:
    """Of each box of `a` with the box of `b` in the same place."""
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    shared: Array = np.maximum(width, 0) * np.maximum(height, 0)
    return shared


def intersections(a: Array, b: Array) -> Array:
    """The area that each box of `a` shares with each box of `b`."""
    return shared_area(a[:, None], b)


def near_pairs(a: Array, b: Array, reach_wh: Array) -> tuple[Array, Array]:
    """Indices into `a` and `b` where b's centre is within a's reach of its own, without looking at every pair."""
    (own_x, own_y), (x, y) = centres(a).T, centres(b).T
    order = x.argsort()
    # Sorted by x, the boxes within one box's reach are a run. The pairs are all the runs, end to end.
    run_starts = np.searchsorted(x[order], own_x - reach_wh[:, 0])
    run_lengths = np.searchsorted(x[order], own_x + reach_wh[:, 0]) - run_starts
    in_a = np.repeat(np.arange(len(a)), run_lengths)
    place_in_run = np.arange(len(in_a)) - (run_lengths.cumsum() - run_lengths)[in_a]
    in_b = order[run_starts[in_a] + place_in_run]
    near = abs(y[in_b] - own_y[in_a]) < reach_wh[in_a, 1]
    return in_a[near], in_b[near]


def iou(a: Array, b: Array) -> Array:
    shared = intersections(a, b)
    return shared / (areas(a)[:, None] + areas(b) - shared + 1e-9)


def coverage(a: Array, b: Array) -> Array:
    """The share of each box of `a` that each box of `b` covers."""
    return intersections(a, b) / (areas(a)[:, None] + 1e-9)


def match(a: Array, b: Array, least_iou: float) -> dict[int, int]:
    """Pair boxes one to one. Earlier boxes of `a` choose first, each taking its best free box of `b`."""
    pairs: dict[int, int] = {}
    if len(b):
        overlap = iou(a, b)
        for index, row in enumerate(overlap):
            best = int(row.argmax())
            if row[best] >= least_iou:
                pairs[index] = best
                overlap[:, best] = -1
    return pairs


def crop(image: Image, box: Sequence[float] | Array, margin: float = 0) -> Image:
    """A view of the box, grown on each side by `margin` times its size, and never empty."""
    height, width = image.shape[:2]
    pad_x, pad_y = (box[2] - box[0]) * margin, (box[3] - box[1]) * margin
    x0 = min(max(round(box[0] - pad_x), 0), width - 1)
    y0 = min(max(round(box[1] - pad_y), 0), height - 1)
    x1 = max(round(box[2] + pad_x), x0 + 1)
    y1 = max(round(box[3] + pad_y), y0 + 1)
    return image[y0:y1, x0:x1]


def spans(length: int, tile: float) -> list[tuple[int, int]]:
    """Overlapping spans of about `tile` that cover `length`."""
    advance = 1 - TILE_OVERLAP
    count = max(round((length / tile - TILE_OVERLAP) / advance + TILE_ROUNDING), 1)
    size = length / (advance * count + TILE_OVERLAP)
    starts = [index * advance * size for index in range(count)]
    return [(round(start), round(start + size)) for start in starts]
