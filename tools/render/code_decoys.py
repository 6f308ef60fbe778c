"""What stands beside a barcode and is taken for one: tall figures, recycling marks, logos and ribs."""

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.core.arrays import Array, Image
from edge_app.render.paint import blend, colour, filled, log_uniform, noise, opaque, pick, word
from tools.render.lettering import LINE, character_ink, inkjet, typeset
from tools.render.wording import filler

PICTOGRAMS = "♲♳♴♶♷♸♺♻♼♽\N{ESTIMATED SYMBOL}€®©✓✿❄☀☂☎☘☢☣☯♨⚐⚒⚓⚖⚙⚛⚠✂✈✉✪❀❖➲"
"""Signs that the fallback fonts hold, and that resemble the marks on a pack's back."""
SIDE = 120


def _lettering(rng: Generator) -> Array:
    style = inkjet(rng) if rng.random() < 0.15 else typeset(rng)
    lines = []
    for _ in range(pick(rng, [1, 1, 1, 2, 2, 3, 4])):
        figures = "".join(map(str, rng.integers(10, size=rng.integers(2, 12))))
        text = pick(rng, [figures, figures, filler(rng), word(rng, int(rng.integers(2, 9))).upper()])
        lines.append(style.line(text, rng)[0][3 : LINE - 3])
    width = max(line.shape[1] for line in lines)
    ink = np.vstack([np.pad(line, ((0, 0), (0, width - line.shape[1]))) for line in lines])
    return cv2.resize(ink, None, fx=log_uniform(rng, 0.6, 2), fy=2)


def _mark(rng: Generator) -> Array:
    """A pictogram, often in a ring or a frame, and with words across it."""
    ink = cv2.resize(character_ink(None, pick(rng, PICTOGRAMS), int(rng.integers(12))), (SIDE, SIDE))
    weight = int(rng.integers(2, 9))
    if rng.random() < 0.3:
        ink = np.maximum(ink, cv2.resize(_lettering(rng), (SIDE, SIDE)))
    if rng.random() < 0.35:
        cv2.circle(ink, (SIDE // 2, SIDE // 2), SIDE // 2 - weight, (255,), weight, cv2.LINE_AA)
    elif rng.random() < 0.3:
        cv2.rectangle(ink, (weight, weight), (SIDE - weight, SIDE - weight), (255,), weight)
    return ink


def _ribs(rng: Generator) -> Array:
    """Even stripes or a grid, as on a lid's rim, a mat or a basket. A code's bars are never even."""
    size = 2 * SIDE, int(SIDE * rng.uniform(0.6, 2))
    y, x = np.mgrid[: size[1], : size[0]]
    period, fill = log_uniform(rng, 9, 40), rng.uniform(-0.6, 0.6)
    wave = np.sin((x + noise(rng, size, (3, 3)) * rng.uniform(0, 4)) * 2 * np.pi / period)
    if rng.random() < 0.3:
        wave = np.maximum(wave, np.sin(y * 2 * np.pi / (period * rng.uniform(1, 3))))
    return np.clip((wave - fill) * log_uniform(rng, 100, 800) + 128, 0, 255).astype(np.uint8)


def code_decoy(rng: Generator) -> Image:
    """A cut-out that is as sharp as a code's label, and as often black on white."""
    ink = pick(rng, [_lettering] * 4 + [_mark] * 2 + [_ribs])(rng)
    ink = np.pad(ink, rng.integers(2, 50, (2, 2)))
    paper = colour(rng, (0, 40), (190, 255)) if rng.random() < 0.7 else colour(rng, value=(140, 255))
    dark, size = colour(rng, (0, 200), (0, 80)), ink.shape[::-1]
    ground, tint = (paper, dark) if rng.random() < 0.8 else (dark, paper)
    return opaque(blend(filled(size, ground), filled(size, tint), ink))
