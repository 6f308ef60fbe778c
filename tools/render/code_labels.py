"""Labels with a code of any symbology, alone or between lines of print, and whole photos of them."""

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.core.arrays import Array, Image
from edge_app.inference.regions import Region
from edge_app.render.paint import blend, colour, filled, noise, paste, shade, turn, word, write
from tools.render.symbologies import MATRIX, Symbol, with_bearer_bars

MODULE_PX = 3
LIGHT_ON_DARK_SHARE = 0.15


def _print_around(rng: Generator, face: Image, code_xywh: tuple[int, int, int, int], ink: tuple[int, int, int]) -> None:
    """Lines of small print on every side of a code, a few modules away from it."""
    x, y, wide, tall = code_xywh
    height, gap = max(int(tall * rng.uniform(0.15, 0.4)), 7), MODULE_PX * int(rng.integers(2, 8))
    for top in range(int(rng.integers(height)), len(face) - height, int(height * rng.uniform(1.2, 1.8))):
        beside = y - gap - height < top < y + tall + gap
        for left, right in [(2, x - gap), (x + wide + gap, face.shape[1])] if beside else [(2, face.shape[1])]:
            letters = max(int((right - left) / height / 0.55), 2)
            text = " ".join(word(rng, int(rng.integers(2, 8))) for _ in range(letters))[:letters]
            write(face, text, (left, top, right - left, height), ink, weight=int(rng.integers(1, 4)))


def code_label(rng: Generator, name: str, symbol: Symbol, bare: bool = False) -> tuple[Image, Region]:
    """The label as a cut-out, and where its code is. A `bare` one has no digits under its bars."""
    mask: Array = np.kron(symbol.modules * 255, np.ones((MODULE_PX, MODULE_PX))).astype(np.uint8)
    tall, wide = mask.shape
    if name == "ITF-14" and rng.random() < 0.7:
        mask = with_bearer_bars(rng, mask, MODULE_PX)
    in_print = name in MATRIX and rng.random() < 0.5
    beside = int(wide * rng.uniform(1, 2.5)) if in_print else MODULE_PX * int(rng.integers(11, 18))
    above = int(tall * rng.uniform(0.3, 1)) if in_print else MODULE_PX * int(rng.integers(9, 14))
    mask = np.pad(mask, ((above, above), (beside, beside)))
    size = mask.shape[1], mask.shape[0]
    paper, ink = colour(rng, (0, 70), (185, 255)), colour(rng, value=(0, 70))
    if rng.random() < LIGHT_ON_DARK_SHARE:
        paper, ink = ink, paper
    face = blend(filled(size, paper), filled(size, ink), mask)
    x, y = (size[0] - wide) // 2, (size[1] - tall) // 2
    if in_print:
        _print_around(rng, face, (x, y, wide, tall), ink)
    elif name not in MATRIX and not bare:
        write(face, symbol.gtin, (x + wide * 0.1, size[1] - above + 2, wide * 0.8, above - 6), ink)
    return cv2.merge([face, np.full_like(mask, 255)]), Region(
        np.divide(size, 2), np.array([wide / 2, 0]), np.array([0, tall / 2])
    )


def code_photo(rng: Generator, name: str, symbol: Symbol) -> Image:
    """An 800x600 photo of the label at any angle, at 2 to 5 pixels a module (3.5 to 8 for a matrix code)."""
    cutout, region = code_label(rng, name, symbol)
    module_px = rng.uniform(3.5, 8) if name in MATRIX else rng.uniform(2, 5)
    degrees = rng.uniform(0, 360) if rng.random() < 0.4 else rng.normal(0, 6)
    cos, sin = abs(np.cos(np.radians(degrees))), abs(np.sin(np.radians(degrees)))
    wide, tall = 2 * region.along[0] + 24 * MODULE_PX, 2 * region.down[1] + 12 * MODULE_PX
    scale = min(module_px / MODULE_PX, 780 / (wide * cos + tall * sin), 580 / (wide * sin + tall * cos))
    cutout = turn(cv2.resize(cutout, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), degrees)
    image = filled((800, 600), colour(rng))
    paste(image, cutout, 400 - cutout.shape[1] // 2, 300 - cutout.shape[0] // 2)
    image = shade(cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1)), 1 + noise(rng, (12, 12), (3, 3)) * 0.07)
    packed = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 95))])[1]
    return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
