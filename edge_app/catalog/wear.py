"""Make a studio cut-out look as the pack does on a shelf. The catalogue and the embedder's training both use it."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.core.arrays import Image
from edge_app.core.images import resize
from edge_app.render.packs import glare
from edge_app.render.paint import blend, colour, expose, filled, noise, pick, recolour, shade, soften

GRID = 16
"""Points a side at which bending and lighting are drawn; they are smooth, so they are stretched from there."""
HUE_SPREAD = 0.16
"""Radians. Print and cameras both shift hues, often by as much as lies between orange and yellow."""
GLARE, RAIL, STICKER, PARTLY_HIDDEN = 0.6, 0.3, 0.15, 0.45
"""The share of views with each fault: about as common as on real shelves, or more so."""


def wear(cutout: Image, rng: Generator, side: int, clutter: Sequence[Image] = (), loose: bool = False) -> Image:
    """One plausible square crop of the pack. `loose` frames it as a hand-held photo does."""
    pack = recolour(_pose(cutout, rng, side, loose), rng, spread=HUE_SPREAD)
    view = blend(_surroundings(cutout, rng, side, clutter), cv2.cvtColor(pack, cv2.COLOR_BGRA2BGR), pack[..., 3].copy())
    light = 1 + noise(rng, (GRID, GRID), (4, 5)) * rng.uniform(0.03, 0.2)
    light *= np.linspace(rng.uniform(0.55, 1.15), rng.uniform(0.65, 1.1), GRID, dtype=np.float32)[:, None]
    view = shade(view, light)
    if rng.random() < GLARE:
        view = glare(view, rng)
    if rng.random() < RAIL:
        _draw_rail(view, rng)
    if rng.random() < STICKER:
        _draw_sticker(view, rng)
    return soften(expose(view, rng, gain=(0.5, 1.35)), rng, least_scale=0.35)


def _draw_rail(view: Image, rng: Generator) -> None:
    """The shelf's wire rail, or a solid lip, over the bottom of the pack."""
    side = len(view)
    top, pitch = int(side * rng.uniform(0.8, 0.96)), int(rng.integers(8, 20))
    metal = colour(rng, saturation=(0, 30), value=(90, 240))
    cv2.line(view, (0, top), (side, top), metal, 3)
    wire_width = pick(rng, [4, pitch])
    view[top:, np.arange(side) % pitch < wire_width] = metal


def _draw_sticker(view: Image, rng: Generator) -> None:
    """A sticker, tape or a hanging strip."""
    side = len(view)
    start = rng.uniform(0.1, 0.9, 2) * side
    end = start + rng.normal(0, (0.15, 0.5)) * side
    cv2.line(view, start.astype(int).tolist(), end.astype(int).tolist(), colour(rng), int(rng.integers(6, side // 5)))


def _pose(cutout: Image, rng: Generator, side: int, loose: bool) -> Image:
    """Turn, bend and crop the pack, by a coarse grid of where each output pixel comes from."""
    height, width = cutout.shape[:2]
    x, y = np.meshgrid(*[np.linspace(-0.5, 0.5, GRID, dtype=np.float32)] * 2)
    if loose:
        reach = max(width, height) * rng.uniform(0.8, 1.5)
        span, centre, angle = reach / np.array([width, height]), rng.normal(0, 0.1, 2), rng.normal(0, 0.3)
    else:
        span, angle = rng.uniform(0.88, 1.1, 2), rng.normal(0, 0.1)
        if rng.random() < PARTLY_HIDDEN:  # behind a neighbour, or cut by the frame
            span[int(rng.random() < 0.35)] *= rng.uniform(0.55, 0.95)
        centre = rng.uniform(-0.5, 0.5, 2) * (abs(1 - span) + 0.04)
    # The pack leans, so its far side is smaller.
    depth = 1 + rng.normal(0, 0.13) * x + rng.normal(0, 0.16) * y
    x, y = x * span[0] * width / depth, y * span[1] * height / depth
    bend = rng.uniform(0, 0.05) * min(width, height)
    u = x * np.cos(angle) - y * np.sin(angle) + (centre[0] + 0.5) * width + noise(rng, (GRID, GRID), (4, 4)) * bend
    v = x * np.sin(angle) + y * np.cos(angle) + (centre[1] + 0.5) * height + noise(rng, (GRID, GRID), (4, 4)) * bend
    source = cv2.resize(cv2.merge([u, v]).astype(np.float32), (side, side))
    return cv2.remap(cutout, source, None, cv2.INTER_LINEAR)  # type: ignore[call-overload,no-any-return]


def _surroundings(cutout: Image, rng: Generator, side: int, clutter: Sequence[Image]) -> Image:
    """Shadow, the next facing of the same product, or other goods."""
    chance = rng.random()
    if chance < 0.3:
        return filled((side, side), colour(rng, (0, 50), (10, 170)))
    source = pick(rng, clutter) if clutter and chance < 0.75 else cutout
    behind = np.roll(resize(source, (side, side))[..., :3], rng.integers(side // 4, 3 * side // 4, 2), (0, 1))
    return cv2.convertScaleAbs(behind, alpha=rng.uniform(0.2, 0.9))
