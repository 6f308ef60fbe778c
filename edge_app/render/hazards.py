"""Things that lie on a floor and need clearing. Each brush paints over a patch of floor and returns its mask."""

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.core.arrays import Array, Image
from edge_app.core.images import resize
from edge_app.render.packs import crumple
from edge_app.render.paint import Colour, blend, colour, filled, log_uniform, noise, opaque, paste, pick, shade, turn

SIDE = 96
# Coffee, cola, tea, juice, oil, wine, sauce, milk.
DRINKS = ((25, 50, 90), (12, 16, 30), (50, 110, 180), (30, 150, 240), (50, 180, 205), (45, 20, 110), (25, 45, 175),
          (235, 242, 245))  # fmt: skip


def puddle(rng: Generator) -> Array:
    """The outline of a spill from above: lobes, runs and droplets."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, SIDE, dtype=np.float32)] * 2)
    depth = 1 - np.hypot(x, y) / rng.uniform(0.5, 0.75)
    for cells, most in ((4, 0.25), (9, 0.25), (22, 0.13)):
        depth += noise(rng, (SIDE, SIDE), (cells, cells)) * rng.uniform(0.1, 1) * most
    mask = ((depth > 0) & (np.hypot(x, y) < 0.98)).astype(np.uint8) * 255
    for _ in range(int(rng.integers(3, 25)) * (rng.random() < 0.55)):
        angle, reach = rng.uniform(0, 2 * np.pi), rng.uniform(0.5, 0.95)
        spot = ((np.array([np.cos(angle), np.sin(angle)]) * reach + 1) * SIDE / 2).astype(int).tolist()
        cv2.circle(mask, spot, int(rng.integers(1, 4)), (255,), -1)
        if rng.random() < 0.25:
            cv2.line(mask, (SIDE // 2, SIDE // 2), spot, (255,), int(rng.integers(1, 4)))
    return cv2.blur(mask, (2, 2))


def _fade(mask: Array, share: Array | float) -> Array:
    return (mask * np.clip(share, 0, 1)).astype(np.uint8)


def _wet(patch: Image, mask: Array, rng: Generator, strength: float) -> None:
    """The bright and dark rim of a meniscus, and the room's reflection."""
    size = mask.shape[::-1]
    soft = cv2.blur(mask, (3, 3)).astype(np.float32) / 255
    slope = cv2.Sobel(soft, cv2.CV_32F, 0, 1) * rng.choice([-1, 1]) + cv2.Sobel(soft, cv2.CV_32F, 1, 0) * rng.normal(
        0, 0.6
    )
    rim = slope * (0.7 + 0.5 * noise(rng, size, (7, 7))) * strength * 0.11
    patch[:] = shade(patch, 1 + np.minimum(rim, 0) - soft * (1 - soft) * strength * rng.uniform(0, 1))
    cells = pick(rng, [(3, 3), (7, 2), (5, 5)])
    sheen = np.clip((noise(rng, size, cells) - rng.uniform(0.2, 1.6)) * rng.uniform(0.5, 4), 0, 1) * rng.uniform(0, 0.6)
    light = np.clip(sheen * soft + np.maximum(rim, 0), 0, 1)
    patch[:] = blend(patch, filled(size, (250, 245, 240)), (light * 255).astype(np.uint8))


def liquid(patch: Image, rng: Generator, tint: Colour | None = None, outline: Array | None = None) -> Array:
    """A coloured spill, opaque or see-through, in the shape of `outline` or else of a random puddle."""
    size = patch.shape[1::-1]
    mask = resize(puddle(rng) if outline is None else outline, size)
    tint = tint or (pick(rng, DRINKS) if rng.random() < 0.7 else colour(rng, (80, 255)))
    ink = shade(
        filled(size, np.multiply(tint, rng.uniform(0.85, 1.15, 3)).tolist()), np.array([[0.45 + patch.mean() / 350]])
    )
    if rng.random() < 0.45 and min(tint) < 200:  # see-through
        ink = cv2.multiply(patch, ink, scale=1 / 200)
    ink = shade(ink, 1 + noise(rng, size, pick(rng, [(4, 4), (9, 9), (25, 25)])) * rng.uniform(0, 0.14))
    body = cv2.blur(mask, (size[0] // 6 + 1, size[1] // 6 + 1)) / 255
    patch[:] = blend(patch, ink, _fade(mask, rng.uniform(0.45, 1) + body * 0.5))
    _wet(patch, mask, rng, rng.uniform(0, 0.8))
    return mask


def water(patch: Image, rng: Generator, mirrored: Image | None = None, outline: Array | None = None) -> Array:
    """Clear water: a darker or paler film with a rim, in which `mirrored` may be seen."""
    size = patch.shape[1::-1]
    mask = resize(puddle(rng) if outline is None else outline, size)
    if rng.random() < 0.5:  # surface tension rounds the outline
        mask = cv2.convertScaleAbs(cv2.subtract(cv2.blur(mask, (size[0] // 9 + 1, size[1] // 9 + 1)), 115), alpha=12)  # type: ignore[call-overload]
    if rng.random() < 0.25:  # drops
        mask = cv2.min(
            cv2.dilate(mask, np.ones((7, 7))), _fade(np.full_like(mask, 255), noise(rng, size, (14, 12)) * 9 - 3)
        )
    gain = rng.uniform(0.6, 0.95) if rng.random() < 0.75 else rng.uniform(1.05, 1.35)
    seen = shade(np.roll(patch, 1, 0), gain + noise(rng, size, (4, 3)) * rng.uniform(0, 0.1))
    if mirrored is not None:
        rippled = crumple(cv2.blur(resize(mirrored, size), (2, int(rng.integers(2, 10)))), rng, rng.uniform(0, 0.012))
        seen = blend(seen, rippled, _fade(mask, rng.uniform(0.2, 0.6)))
    if rng.random() < 0.25:  # a thin film sparkles on a rough floor
        sparkle = noise(rng, size, (size[0] // 3 + 2, size[1] // 2 + 2)) + noise(rng, size, (4, 4)) - 1.2
        seen = blend(seen, filled(size, (245, 245, 245)), _fade(mask, sparkle * rng.uniform(0.2, 0.8)))
    patch[:] = blend(patch, seen, mask)
    _wet(patch, mask, rng, rng.uniform(0.3, 1.5))
    return mask


def powder(patch: Image, rng: Generator) -> Array:
    size = patch.shape[1::-1]
    heap = cv2.blur(resize(puddle(rng), size), (size[0] // 5 + 1, size[1] // 5 + 1))
    grain = noise(rng, size, (size[0] // 2 + 2, size[1] // 2 + 2))
    mask = _fade(np.full_like(heap, 255), (heap / 255 * (1 + grain * rng.uniform(0.1, 0.7)) - 0.2) * 2)
    tint = pick(rng, [(240, 245, 248), (120, 185, 225), (35, 55, 85), colour(rng)])
    patch[:] = blend(patch, shade(filled(size, tint), 0.95 + grain * rng.uniform(0.02, 0.2)), mask)
    return mask


def _lay(patch: Image, cutout: Image, rng: Generator) -> Array:
    """Lay a thing over the patch, on its own contact shadow."""
    cutout = resize(cutout, patch.shape[1::-1])
    drop = max(patch.shape[0] // 14, 1)
    shadow = cv2.blur(np.roll(cutout[..., 3], drop, 0), (2 * drop + 1, 2 * drop + 1))
    shadow[:drop] = 0
    light = np.array([[0.45 + patch.mean() / 330]])
    patch[:] = shade(patch, 1 - shadow / 255 * rng.uniform(0.15, 0.65))
    paste(patch, shade(cutout, light), 0, 0)
    return cutout[..., 3]


def fragments(patch: Image, rng: Generator) -> Array:
    """Broken glass, crockery or spilt pieces of food."""
    glass, layer = rng.random() < 0.45, np.zeros((SIDE * 2, SIDE * 2, 4), np.uint8)
    tint = np.array(pick(rng, [(225, 230, 225), (50, 110, 40), (20, 60, 110)]) if glass else colour(rng))
    radius = log_uniform(rng, 3, 13)
    for middle in rng.normal(SIDE, SIDE / 3, (int(rng.integers(60, 220) / radius) + 4, 2)).clip(15, SIDE * 2 - 15):
        shard = cv2.convexHull(
            (middle + rng.normal(0, radius * rng.uniform(0.4, 1.1), (4 if glass else 7, 2))).astype(np.int32)
        )
        cv2.fillConvexPoly(layer, shard, [*(tint * rng.uniform(0.6, 1.2)).tolist(), 150 if glass else 255])
        if glass:
            cv2.polylines(layer, [shard[:3]], False, pick(rng, [(255, 255, 255, 255), (60, 60, 60, 255)]), 2)
    mask = _lay(patch, layer, rng)
    return cv2.dilate(cv2.convertScaleAbs(mask, alpha=2), np.ones((patch.shape[0] // 10 + 1, patch.shape[1] // 10 + 1)))


def cord(patch: Image, rng: Generator) -> Array:
    """Strapping or a cable."""
    layer = np.zeros((SIDE * 2, SIDE * 2, 4), np.uint8)
    path = noise(rng, (2, 150), (2, int(rng.integers(6, 22)))) * SIDE / 2.8 + SIDE
    tint = pick(rng, [(20, 20, 20), (235, 235, 235), colour(rng)])
    cv2.polylines(layer, [path.clip(4, SIDE * 2 - 4).astype(np.int32)], False, (*tint, 255), int(rng.integers(2, 6)))
    return cv2.dilate(cv2.convertScaleAbs(_lay(patch, layer, rng), alpha=3), np.ones((5, 5)))


def crumpled(rng: Generator) -> Image:
    """A ball of paper, card or plastic."""
    tint = pick(rng, [(240, 240, 240), (240, 240, 240), (90, 140, 180), colour(rng)])
    facets = cv2.resize(np.round(noise(rng, (24, 24), (5, 5)) * 1.5), (SIDE, SIDE), interpolation=cv2.INTER_NEAREST)
    ball = opaque(shade(filled((SIDE, SIDE), tint), 0.88 + cv2.blur(facets, (3, 3)) * 0.09))
    angles = np.sort(rng.uniform(0, 2 * np.pi, 12))
    outline = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.6, 1, (12, 1))
    ball[..., 3] = cv2.fillPoly(np.zeros((SIDE, SIDE), np.uint8), [((outline + 1) * SIDE / 2).astype(np.int32)], (255,))
    return ball


def carton(rng: Generator) -> Image:
    """A cardboard box, seen corner on."""
    layer, card = np.zeros((SIDE, SIDE, 4), np.uint8), np.array([75, 130, 175]) * rng.uniform(0.7, 1.2)
    x, top, low = int(rng.integers(20, 76)), int(rng.integers(4, 22)), int(rng.integers(78, 92))
    faces = (
        [(4, top), (x, 2 * top), (x, 94), (4, low)],
        [(92, top), (x, 2 * top), (x, 94), (92, low)],
        [(4, top), (x, 2 * top), (92, top), (SIDE - x, 2)],
    )
    for face in faces:
        cv2.fillConvexPoly(layer, np.array(face), [*(card * rng.uniform(0.65, 1.15)).tolist(), 255])
    return layer


def fallen(patch: Image, rng: Generator, pack: Image, upright: bool = False) -> Array:
    pack = turn(pack, 0 if upright else rng.uniform(0, 360))
    side = int(max(pack.shape[:2]) * 1.2)
    down, across = (side - pack.shape[0]) // 2, (side - pack.shape[1]) // 2
    return _lay(patch, cv2.copyMakeBorder(pack, down, down, across, across, cv2.BORDER_CONSTANT), rng)
