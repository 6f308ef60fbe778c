"""Flat things that belong on a clean floor and look like a spill to a careless eye. Each paints over a patch."""

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.core.arrays import Array, Image
from edge_app.core.images import resize
from edge_app.render import fixtures
from edge_app.render.aisle import floor_texture
from edge_app.render.packs import artwork
from edge_app.render.paint import blend, colour, filled, noise, paste, pick, shade, turn, word, write

SIDE = 192
MIDDLE = SIDE // 2


def _rings(rng: Generator) -> list[Array]:
    """A disc, or several inside each other."""
    radii = [MIDDLE - 2, *sorted(rng.integers(22, MIDDLE - 6, rng.integers(0, 4)).tolist(), reverse=True)]
    first = pick(rng, [-1, -1, int(rng.integers(4, 20))])
    blank = np.zeros((SIDE, SIDE), np.uint8)
    return [cv2.circle(blank.copy(), (MIDDLE, MIDDLE), radius - max(first, 0), (255,), first) for radius in radii]


def _polygons(rng: Generator) -> list[Array]:
    """A panel, diamond or compass star, perhaps with a smaller one inside."""
    star = rng.random() < 0.25
    corners = pick(rng, [8, 16]) if star else pick(rng, [3, 4, 4, 4, 4, 6, 8])
    angles = np.arange(corners) * 2 * np.pi / corners + rng.uniform(0, np.pi)
    reach = np.where(np.arange(corners) % 2 * star, rng.uniform(0.2, 0.6), 1)
    outline = np.column_stack([np.cos(angles), np.sin(angles)]) * reach[:, None] * (MIDDLE - 2)
    scales = [1, rng.uniform(0.4, 0.9)][: rng.integers(1, 3)]
    blank = np.zeros((SIDE, SIDE), np.uint8)
    return [cv2.fillPoly(blank.copy(), [(outline * scale + MIDDLE).astype(np.int32)], (255,)) for scale in scales]


def _band(rng: Generator) -> list[Array]:
    """A straight or curved strip of another flooring."""
    mask, wide = np.zeros((SIDE, SIDE), np.uint8), int(rng.integers(4, 50))
    if rng.random() < 0.5:
        return [cv2.circle(mask, rng.integers(0, SIDE, 2).tolist(), int(rng.integers(60, 170)), (255,), wide)]
    mask[MIDDLE - wide // 2 : MIDDLE + wide // 2] = 255
    return [cv2.warpAffine(mask, cv2.getRotationMatrix2D((MIDDLE, MIDDLE), rng.uniform(0, 180), 1), (SIDE, SIDE))]


def inlay(patch: Image, rng: Generator) -> None:
    """Flooring of another tone, set into the floor. The floor's own gloss runs on across it."""
    size = patch.shape[1::-1]
    floor = patch.copy()
    for mask in pick(rng, [_rings, _rings, _polygons, _polygons, _band])(rng):
        if rng.random() < 0.7:
            tint = rng.uniform(0.35, 1.25) * np.exp(rng.normal(0, 0.2) * np.array([-1, 0, 1]) + rng.normal(0, 0.06, 3))
            stone = cv2.transform(floor, np.diag(tint))
        else:
            stone = cv2.addWeighted(resize(floor_texture(rng, 96), size), rng.uniform(0.4, 0.8), floor, 0.25, 0)
        patch[:] = blend(patch, stone, resize(mask, size))


def _footprints(rng: Generator) -> Image:
    mask = np.zeros((96, 96), np.uint8)
    for x in (30, 66):
        cv2.ellipse(mask, (x, 34), (13, 27), 0, 0, 360, (255,), -1)
        cv2.ellipse(mask, (x, 78), (10, 12), 0, 0, 360, (255,), -1)
    return cv2.merge([filled((96, 96), colour(rng)), mask])


def _advert(rng: Generator) -> Image:
    mask = np.zeros((96, 96), np.uint8)
    cv2.circle(mask, (48, 48), pick(rng, [47, 60, 80, 80]), (255,), -1)
    return cv2.merge([artwork(rng, (96, 96)), mask])


def _lettering(rng: Generator) -> Image:
    mask = np.zeros((48, 144, 3), np.uint8)
    write(mask, word(rng, int(rng.integers(2, 7))), (0, 0, 144, 48), (255, 255, 255), weight=4)
    return cv2.merge([filled((144, 48), colour(rng)), mask[..., 0]])


def _striped_tape(rng: Generator) -> Image:
    stripes = (np.indices((14, 160)).sum(0) // 10 % 2).astype(bool)[..., None]
    return np.where(stripes, pick(rng, [(20, 200, 235, 255), (30, 30, 210, 255)]), (30, 30, 30, 255)).astype(np.uint8)


def _cover(rng: Generator) -> Image:
    """A drain, a floor socket or a door stop."""
    face, mask = filled((64, 64), colour(rng, (0, 90), (30, 200))), np.zeros((64, 64), np.uint8)
    face[10:54, 12 : 54 : rng.integers(5, 40)] //= 3
    cv2.circle(mask, (32, 32), pick(rng, [31, 50]), (255,), -1)
    cv2.circle(face, (32, 32), 28, colour(rng, (0, 60)), 2)
    return cv2.merge([face, mask])


def graphic(patch: Image, rng: Generator) -> None:
    """Print or a fitting, which casts no shadow."""
    draw = pick(rng, [fixtures.sticker, fixtures.sticker, _footprints, _advert, _lettering, _striped_tape, _cover])
    flat = resize(turn(draw(rng), pick(rng, [0, rng.uniform(0, 360)])), patch.shape[1::-1])
    flat[..., 3] = flat[..., 3] * rng.uniform(0.7, 1)
    paste(patch, shade(flat, np.array([[0.45 + patch.mean() / 330]])), 0, 0)


def reflection(patch: Image, rng: Generator) -> None:
    """Lamps or a lit sign, mirrored in a glossy floor: bright, with a soft or rippled edge."""
    size = patch.shape[1::-1]
    glow: Array = np.zeros((48, 48), np.uint8)
    for _ in range(rng.integers(1, 4)):
        cv2.ellipse(glow, rng.integers(14, 34, 2).tolist(), rng.integers(2, 11, 2).tolist(), 0, 0, 360, (255,), -1)
    glow = cv2.blur(glow, (int(rng.integers(2, 8)), int(rng.integers(3, 12))))
    ripple = 1 + noise(rng, size, (12, 30)) * rng.uniform(0, 0.3)
    strength = (cv2.resize(glow, size) * ripple * rng.uniform(0.25, 1)).clip(0, 255).astype(np.uint8)
    light = pick(rng, [(255, 255, 255), (225, 245, 255), colour(rng, (60, 220), (200, 255))])
    patch[:] = blend(patch, filled(size, light), strength)


def wear(patch: Image, rng: Generator) -> None:
    """Heel marks, wheel tracks and a soft old stain."""
    gain = np.ones((96, 96), np.float32)
    for _ in range(rng.integers(1, 6)):
        centre, axes = rng.integers(25, 70, 2).tolist(), rng.integers(2, 25, 2).tolist()
        cv2.ellipse(gain, centre, axes, rng.uniform(0, 360), 0, rng.uniform(30, 110), (rng.uniform(0.55, 0.9),))
    stain = cv2.circle(np.zeros_like(gain), (48, 48), 24, (rng.uniform(0, 0.2),), -1)
    gain -= cv2.blur(stain * (1 + noise(rng, (96, 96), (8, 8))), (17, 17))
    patch[:] = shade(patch, gain)
