"""Spills as they happen in a store: splashed, run, trodden through, and mixed with what held them."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.core.arrays import Array, Image
from edge_app.render import hazards
from edge_app.render.packs import artwork, shape_size, wrap
from edge_app.render.paint import log_uniform, noise, pick

SIDE = 160


def splash(rng: Generator) -> Array:
    """The outline of a spill from above: a few pools with a ragged or a smooth edge, and often spray."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, SIDE, dtype=np.float32)] * 2)
    depth = np.full_like(x, -9)
    pools = int(rng.integers(1, 5))
    for _ in range(pools):
        middle, radii = rng.uniform(-0.4, 0.4, 2) * (pools > 1), rng.uniform(0.3, 0.8, 2) / pools**0.3
        depth = np.maximum(depth, 1 - np.hypot((x - middle[0]) / radii[0], (y - middle[1]) / radii[1]))
    ragged = log_uniform(rng, 0.01, 0.35)
    streaks = pick(rng, [(30, 30), (60, 60), (8, 50), (50, 8)])
    depth += noise(rng, (SIDE, SIDE), (6, 6)) * rng.uniform(0.05, 0.3) + noise(rng, (SIDE, SIDE), streaks) * ragged
    depth -= np.maximum(np.maximum(abs(x), abs(y)) - 0.8, 0) * 8
    mask = (depth > 0).astype(np.uint8) * 255
    for _ in range(int(rng.integers(10, 90)) * (rng.random() < 0.5)):
        angle, reach = rng.uniform(0, 360), rng.uniform(0.3, 0.9) * SIDE / 2
        spot = SIDE / 2 + reach * np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))])
        axes = int(log_uniform(rng, 1, 12)), int(log_uniform(rng, 1, 3))
        cv2.ellipse(mask, spot.astype(int).tolist(), axes, angle, 0, 360, (255,), -1)
    return cv2.blur(mask, (2, 2))


def splashed(patch: Image, rng: Generator) -> Array:
    """A liquid in the outline of a splash. Half are thick, with lumps and thin places, as sauce or yoghurt is."""
    floor = patch.copy()
    mask = hazards.liquid(patch, rng, outline=splash(rng))
    if rng.random() < 0.5:
        size = patch.shape[1::-1]
        thin = noise(rng, size, pick(rng, [(5, 5), (14, 14), (30, 20)])) * rng.uniform(0.1, 0.45) + 0.1
        thin = thin.clip(0, 0.9).astype(np.float32)
        patch[:] = cv2.blendLinear(patch, floor, 1 - thin, thin)
    return mask


def bottle(rng: Generator) -> Image:
    shape = pick(rng, ["bottle", "bottle", "jar", "can"])
    return wrap(artwork(rng, shape_size(rng, shape, 96)), shape, rng)


def wreck(patch: Image, rng: Generator, pack: Callable[[], Image]) -> Array:
    """A pool with shards and fallen packs in it: one dropped jar, or a whole shelf of them."""
    height, width = patch.shape[:2]
    mask = splashed(patch, rng) if rng.random() < 0.8 else np.zeros((height, width), np.uint8)
    count = int(log_uniform(rng, 1, 3 + width / 8))
    for _ in range(count):
        wide = max(int(width * rng.uniform(0.25, 0.55) / count**0.3), 6)
        tall = min(max(int(wide * rng.uniform(0.5, 1)), 6), height)
        x, y = rng.integers(max(width - wide, 1)), rng.integers(max(height - tall, 1))
        area = np.s_[y : y + tall, x : x + wide]
        if rng.random() < 0.3:
            piece = hazards.fragments(patch[area], rng)
        else:
            piece = hazards.fallen(patch[area], rng, bottle(rng) if rng.random() < 0.4 else pack())
        mask[area] = np.maximum(mask[area], piece)
    return mask
