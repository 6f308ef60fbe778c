"""Made-up packs, and the shapes that any artwork can be wrapped on."""

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.core.arrays import Image
from edge_app.render.paint import colour, filled, log_uniform, noise, opaque, pick, shade, word, write

# Half-width at each share of the height, from the top.
OUTLINES = {
    "bottle": ((0, 0.1, 0.16, 0.36, 0.96, 1), (0.36, 0.36, 0.32, 1, 1, 0.85)),
    "jar": ((0, 0.15, 0.17, 0.27, 0.95, 1), (0.86, 0.86, 0.8, 1, 1, 0.85)),
    "can": ((0, 0.06, 0.95, 1), (0.85, 1, 1, 0.85)),
    "tub": ((0, 0.14, 0.16, 1), (1, 1, 0.94, 0.75)),
    "bag": ((0, 0.08, 0.3, 0.7, 0.92, 1), (1, 0.97, 0.9, 0.9, 0.97, 1)),
}
ASPECTS = {"carton": (0.4, 2.6), "bottle": (0.25, 0.45), "jar": (0.5, 0.9), "can": (0.4, 1.2), "tub": (0.8, 1.8),
           "bag": (0.6, 0.9), "flat": (2.4, 6), "slim": (0.14, 0.4)}  # fmt: skip
SHAPES = ("carton", "carton", "carton", "flat", "flat", "slim", "bottle", "bottle", "jar", "can", "tub", "bag")


def artwork(rng: Generator, size_wh: tuple[int, int], brand: str | None = None) -> Image:
    width, height = size_wh
    ground = colour(rng, (0, 30), (200, 255)) if rng.random() < 0.3 else colour(rng, (90, 255))
    face = filled(size_wh, ground)
    for _ in range(rng.integers(1, 5)):
        x, y = int(rng.random() * width), int(rng.random() * height)
        kind = rng.random()
        if kind < 0.35:
            cv2.rectangle(face, (0, y), (width, y + int(height * rng.uniform(0.04, 0.4))), colour(rng), -1)
        elif kind < 0.8:
            axes = int(width * rng.uniform(0.1, 0.6)), int(height * rng.uniform(0.08, 0.3))
            cv2.ellipse(face, (x, y), axes, rng.uniform(-30, 30), 0, 360, colour(rng), -1, cv2.LINE_AA)
        else:
            cv2.fillPoly(face, [(rng.random((3, 2)) * size_wh).astype(np.int32)], colour(rng), cv2.LINE_AA)
    centre, food = rng.uniform((0.3, 0.55), (0.7, 0.8)), np.array(colour(rng, (80, 255), (120, 255)))
    for spot in rng.normal(centre, 0.08, (rng.integers(0, 25), 2)) * size_wh:
        radius = int(min(size_wh) * rng.uniform(0.03, 0.09))
        cv2.circle(face, spot.astype(int).tolist(), radius, (food * rng.uniform(0.6, 1.1)).tolist(), -1, cv2.LINE_AA)
    top = height * rng.uniform(0.1, 0.4)
    for line in range(rng.integers(2, 5)):
        tall, wide = height * (rng.uniform(0.04, 0.09) if line else rng.uniform(0.12, 0.24)), rng.uniform(0.5, 0.9)
        light = face[min(int(top + tall / 2), height - 1)].mean() > 130
        ink = colour(rng, value=(0, 110)) if light else colour(rng, (0, 110), (220, 255))
        text = brand if brand and not line else word(rng, int(rng.integers(4, 8)) + 4 * bool(line))
        write(face, text, (width * (1 - wide) / 2, top, width * wide, tall), ink, int(rng.integers(8)), 3)
        top += tall * rng.uniform(1, 1.6)
    return face


def wrap(face: Image, shape: str, rng: Generator) -> Image:
    """A cut-out of the given shape that carries `face`."""
    if shape not in OUTLINES:
        return opaque(face)
    height, width = face.shape[:2]
    face = face.copy()
    if shape in ("bottle", "jar"):
        contents = colour(rng)
        face[: int(height * rng.uniform(0.25, 0.5))] = face[int(height * rng.uniform(0.8, 1)) :] = contents
    if shape != "bag":
        face[: int(height * OUTLINES[shape][0][1])] = colour(rng)
    across = np.linspace(-1, 1, width)
    shine = np.exp(-(((across - rng.uniform(-0.6, 0.6)) / 0.12) ** 2)) * rng.uniform(0, 0.6)
    face = shade(face, (1 - rng.uniform(0.1, 0.5) * across**2 + shine)[None])
    levels, half_widths = OUTLINES[shape]
    edge = np.interp(np.linspace(0, 1, height), levels, np.array(half_widths) ** rng.uniform(0.6, 1.3))
    return cv2.merge([face, (np.clip((edge[:, None] - abs(across)) * width / 2 + 1, 0, 1) * 255).astype(np.uint8)])


def shape_size(rng: Generator, shape: str, longest: int = 192) -> tuple[int, int]:
    aspect = log_uniform(rng, *ASPECTS[shape])
    return int(longest * min(aspect, 1)), int(longest / max(aspect, 1))


def made_up_pack(rng: Generator, shape: str | None = None, brand: str | None = None) -> Image:
    shape = shape or pick(rng, SHAPES)
    return wrap(artwork(rng, shape_size(rng, shape), brand), shape, rng)


def crumple(cutout: Image, rng: Generator, amount: float) -> Image:
    """Bend and crease a cut-out as a bag is; `amount` is the typical shift as a share of its size."""
    height, width = cutout.shape[:2]
    size = width, height
    x = noise(rng, size, (3, 4)) * (amount * width) + np.arange(width, dtype=np.float32)
    y = noise(rng, size, (4, 4)) * (amount * height) + np.arange(height, dtype=np.float32)[:, None]
    bent = cv2.remap(cutout, x, y, cv2.INTER_LINEAR)
    return shade(bent, 1 + noise(rng, (24, 24), (int(rng.integers(3, 8)), int(rng.integers(3, 8)))) * amount * 4)


def glare(image: Image, rng: Generator) -> Image:
    """Add the broken highlights of ceiling lamps on foil."""
    cells = int(rng.integers(5, 16)), int(rng.integers(5, 16))
    ridges = noise(rng, (48, 48), cells) + noise(rng, (48, 48), (3, 3)) * 0.7
    light: Image = np.clip((ridges - rng.uniform(1.2, 2.2)) * rng.uniform(100, 400), 0, 230).astype(np.uint8)
    light = cv2.resize(light, image.shape[1::-1])
    return cv2.add(image, cv2.merge([light] * 3 + [np.zeros_like(light)] * (image.shape[2] - 3)))
