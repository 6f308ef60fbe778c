"""Goods that are where they belong, though low and loose: on a counter or a pallet, in a trolley or a basket."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.core.arrays import Image
from edge_app.core.images import shrink
from edge_app.render import fixtures
from edge_app.render.paint import colour, noise, paste, pick, shade, trim, turn


def _heap(layer: Image, rng: Generator, pack: Callable[[], Image], xyxy: tuple[int, int, int, int]) -> None:
    for _ in range(rng.integers(1, 9)):
        thing = turn(shrink(pack(), int(rng.integers(16, 48))), pick(rng, [0, rng.uniform(0, 360)]))
        x, y = rng.integers(xyxy[:2], xyxy[2:]) - np.array(thing.shape[1::-1]) // 2
        height, width = thing.shape[:2]
        x, y = np.clip((x, y), 0, (layer.shape[1] - width, layer.shape[0] - height)).tolist()
        paste(colours := layer[..., :3].copy(), thing, x, y)
        layer[..., :3] = colours
        alpha = layer[y : y + height, x : x + width, 3]
        np.maximum(alpha, thing[..., 3], out=alpha)


def counter(rng: Generator, pack: Callable[[], Image]) -> Image:
    """A till, table or plinth, seen from above at a slant, with packs on its top."""
    layer, skew, edge = np.zeros((190, 220, 4), np.uint8), int(rng.integers(-30, 30)), int(rng.integers(80, 135))
    top = np.array([(35 + skew, 20), (185 + skew, 20 + skew // 2), (205, edge + skew // 2), (15, edge)])
    front = np.array([top[3], top[2], (198, 172 + skew // 2), (22, 172)])
    side = colour(rng, (0, 170), (20, 170))
    cv2.fillConvexPoly(layer, front, (*side, 255))
    cv2.fillConvexPoly(layer, top, (*colour(rng, (0, 90), (20, 240)), 255))
    cv2.polylines(layer, [top], True, (*pick(rng, [side, colour(rng, (0, 40))]), 255), int(rng.integers(1, 7)))
    layer = shade(layer, 1 + noise(rng, (30, 30), (4, 4)) * 0.1)
    _heap(layer, rng, pack, (55, 35, 170, edge - 15))
    return trim(layer)


def loaded_trolley(rng: Generator, pack: Callable[[], Image]) -> Image:
    wires = fixtures.trolley(rng)
    layer = np.zeros_like(wires)
    _heap(layer, rng, pack, (45, 25, 110, 62))
    return np.where(wires[..., 3:] > 100, wires, layer)
