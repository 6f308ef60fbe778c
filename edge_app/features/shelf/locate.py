"""Find the packs in a frame: one look at all of it, then another from nearer or further if their size calls for it."""

import math
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from edge_app.core.arrays import Array, Image
from edge_app.core.boxes import areas, as_xyxy, crop, near_pairs, shared_area, sizes_wh, spans
from edge_app.core.images import shrink
from edge_app.inference.model import Network, sigmoid

STRIDE = 8
CANDIDATE_SCORE = 0.1
SAME_PACK_IOU, VOTER_IOU = 0.45, 0.65
MOST_PACKS = 1500
MOST_STRETCH = 1.8
MOST_TILES = 16
MOST_ZOOM = 1.8
"""Enlarging a frame further shows the model nothing new."""
LEAST_SIDE, WANTED_SIDE = 22, 34
"""The short side of the smaller packs in model pixels: below the first a frame is tiled, to bring it to the second."""


@dataclass(frozen=True)
class Layout:
    xyxy: Array
    """The packs, surest first."""
    scores: Array
    empty: Array
    """Per cell of the frame, how likely it shows empty shelf space."""
    size_wh: tuple[int, int]

    def emptiness(self, box: Array) -> float:
        return float(crop(self.empty, box * np.tile(np.divide(self.empty.shape[::-1], self.size_wh), 2), -0.15).mean())

    def gaps(self, threshold: float) -> Array:
        """Boxes of empty shelf space at least as wide as a narrow pack. A picture with no packs is no shelf."""
        if len(self.xyxy) < 3:
            return as_xyxy([])
        empty = cv2.resize(self.empty, None, fx=4, fy=4)
        _, parts, stats, _ = cv2.connectedComponentsWithStats(
            (empty > threshold * 0.6).astype(np.uint8), connectivity=4
        )
        sure = stats[np.unique(parts[empty > threshold])]
        xyxy = np.hstack([sure[:, :2], sure[:, :2] + sure[:, 2:4]]) * np.tile(
            np.divide(self.size_wh, empty.shape[::-1]), 2
        )
        return as_xyxy(xyxy[(sizes_wh(xyxy) >= 0.7 * np.percentile(sizes_wh(self.xyxy), 25, axis=0)).all(1)])


def locate_packs(network: Network, image: Image, min_score: float) -> Layout:
    height, width = image.shape[:2]
    side, floor = network.size_wh[0], min(min_score, CANDIDATE_SCORE)
    # A very long frame is padded, since the model has not learnt to see packs stretched that far.
    padded_wh = np.maximum((width, height), math.ceil(max(width, height) / MOST_STRETCH))
    whole = image
    if padded_wh.prod() > width * height:
        whole = cv2.copyMakeBorder(image, 0, padded_wh[1] - height, 0, padded_wh[0] - width, cv2.BORDER_CONSTANT)
    xyxy, scores, empty = _look(network, whole, floor)
    xyxy, scores = suppress(xyxy, scores)
    empty = crop(empty, (0, 0, *np.divide((width, height), padded_wh) * empty.shape[::-1]))

    likely = sizes_wh(xyxy[scores > 0.25])
    if len(likely) >= 4:
        small_wh = np.percentile(likely, 25, axis=0)
        if (small_wh * side / padded_wh).min() < LEAST_SIDE:
            zoom = min(WANTED_SIDE / small_wh.min(), MOST_ZOOM)
            xyxy, scores = _look_closer(network, image, side / zoom, floor, xyxy, scores)
    elif min(width, height) > STRIDE:
        xyxy, scores = _step_back(network, image, floor, xyxy, scores)
    xyxy = xyxy.clip(0, (width, height, width, height)).astype(np.float32)
    keep = (scores >= min_score) & (sizes_wh(xyxy).min(1) >= 2)
    return Layout(xyxy[keep], scores[keep], empty, (width, height))


def _look(network: Network, image: Image, floor: float) -> tuple[Array, Array, Array]:
    outputs = network([image])
    scores = sigmoid(outputs["score"][0, ..., 0])
    rows, columns = np.divmod(np.flatnonzero(scores >= floor), scores.shape[1])
    middles = np.column_stack([columns, rows, columns, rows]) + 0.5
    cells = middles + np.exp(outputs["sides"][0, rows, columns]) * (-1, -1, 1, 1)
    scale = np.divide(image.shape[1::-1], network.size_wh) * STRIDE
    return (cells * np.tile(scale, 2)).astype(np.float32), scores[rows, columns], sigmoid(outputs["empty"][0, ..., 0])


def _step_back(network: Network, image: Image, floor: float, xyxy: Array, scores: Array) -> tuple[Array, Array]:
    """A pack that fills the frame is more than the model takes in at once, so it looks again from further away."""
    small = shrink(image, network.size_wh[0] * 5 // 9)
    top, left = ((side - own) // 2 for side, own in zip(network.size_wh[::-1], small.shape, strict=False))
    canvas = np.full((*network.size_wh[::-1], 3), 128, np.uint8)
    canvas[top : top + small.shape[0], left : left + small.shape[1]] = small
    boxes, sure, _ = _look(network, canvas, floor)
    shares = (boxes - (left, top, left, top)) / (small.shape[1::-1] * 2)
    # A box around the whole picture is the edge of the canvas, not a pack.
    large = (sizes_wh(shares).max(1) > 0.5) & (sizes_wh(shares).min(1) < 0.94)
    return suppress(np.vstack([xyxy, shares[large] * (image.shape[1::-1] * 2)]), np.concatenate([scores, sure[large]]))


def _look_closer(
    network: Network, image: Image, tile: float, floor: float, xyxy: Array, scores: Array
) -> tuple[Array, Array]:
    height, width = image.shape[:2]
    while len(tiles := list(product(spans(width, tile), spans(height, tile)))) > MOST_TILES:
        tile *= 1.1
    if len(tiles) == 1:
        return xyxy, scores
    # The first look still has the best view of any pack that it saw large.
    seen = (sizes_wh(xyxy) * network.size_wh / (width, height)).min(1)
    found = [(xyxy, scores * np.clip(seen / LEAST_SIDE, 0.3, 1))]
    for (x0, x1), (y0, y1) in tiles:
        boxes, sure, _ = _look(network, image[y0:y1, x0:x1], floor)
        boxes += (x0, y0, x0, y0)
        inner_edge = np.array([x0 > 0, y0 > 0, x1 < width, y1 < height])
        cut = (((boxes - (x0, y0, x1, y1)) * (1, 1, -1, -1) < 0.008 * tile) & inner_edge).any(1)
        found.append((boxes[~cut], sure[~cut]))
    return suppress(*map(np.concatenate, zip(*found, strict=True)))


def suppress(xyxy: Array, scores: Array) -> tuple[Array, Array]:
    """One box a pack: the mean of the boxes that agree with the best one."""
    xywh = np.hstack([xyxy[:, :2], sizes_wh(xyxy)]).astype(np.float64)
    best = np.array(cv2.dnn.NMSBoxes(xywh, scores, 0, SAME_PACK_IOU), np.intp)[:MOST_PACKS]  # type: ignore[arg-type]
    if not len(best):
        return xyxy[:0], scores[:0]
    # Centres further apart than this cannot reach the IoU.
    pack, voter = near_pairs(xyxy[best], xyxy, xywh[best, 2:] * (1 / VOTER_IOU - 1) / 2)
    shared, area = shared_area(xyxy[best[pack]], xyxy[voter]), areas(xyxy)
    votes = (shared > VOTER_IOU * (area[best[pack]] + area[voter] - shared)) * scores[voter] ** 2
    *sums, total = (np.bincount(pack, votes * edge, len(best)) for edge in (*xyxy[voter].T, 1))
    xyxy, scores = np.divide(sums, total + 1e-12).T.astype(np.float32), scores[best]
    # A box that lies inside a surer one is part of that pack; one that holds surer ones is a group of packs.
    outer, inner = near_pairs(xyxy, xyxy, sizes_wh(xyxy) / 2)
    nested = (shared_area(xyxy[outer], xyxy[inner]) > 0.75 * areas(xyxy)[inner]) & (outer != inner)
    scores[np.maximum(outer, inner)[nested]] *= 0.65
    order = np.argsort(-scores, kind="stable")
    return xyxy[order], scores[order]
