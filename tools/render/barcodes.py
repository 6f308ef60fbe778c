"""Barcodes as a camera sees them: whole labels for the locator, and straightened strips for the reader."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.core.arrays import Array, Image
from edge_app.core.gtin import check_digit
from edge_app.core.images import resize, to_bgr
from edge_app.features.barcode.symbols import (
    KINDS,
    MIDDLES,
    PLACES,
    RUNS,
    STRIP_REACH,
    levelled,
    symbols_of,
    turned_over,
)
from edge_app.inference.regions import Region
from edge_app.render.paint import blend, colour, filled, log_uniform, noise, pick, word, write
from tools.render.symbologies import Format, digits, modules_of

FINE = 6
"""Samples a module."""
MARGIN = 60
"""Modules of surroundings on each side of the bars."""
CANVAS_WH = (512, 8)


@dataclass(frozen=True)
class Code:
    kind: str
    modules: Array
    """1 for a bar. A matrix code has rows."""
    text: str = ""


def ean13(text: str) -> Code:
    runs = [RUNS[symbol % 10][:: -1 if symbol >= 10 else 1] for symbol in symbols_of(text)]
    lengths = [int(length) for length in "".join(["111", *runs[:6], "11111", *runs[6:], "111"])]
    return Code("EAN13", np.repeat(1 - np.arange(len(lengths), dtype=np.float32) % 2, lengths), text)


def random_code(rng: Generator, ean_share: float, matrix: bool = False) -> Code:
    if rng.random() < ean_share:
        body = "0" + digits(rng, 11) if rng.random() < 0.15 else digits(rng, 12)
        return ean13(body + check_digit(body))
    if matrix and rng.random() < 0.45:
        return Code(
            "other", modules_of(word(rng, int(rng.integers(12, 60))), pick(rng, [Format.QRCode, Format.DataMatrix]))
        )
    kind, text, form = pick(rng, [
        *[("EAN8", digits(rng, 7), Format.EAN8), ("UPCE", "0" + digits(rng, 4) + "19", Format.UPCE)] * 2,
        ("other", digits(rng, int(rng.integers(4, 20))), Format.Code128),
        ("other", word(rng, int(rng.integers(3, 9))), Format.Code128),
        ("other", digits(rng, int(rng.integers(3, 9))), pick(rng, [Format.Code39, Format.Code93])),
        ("other", digits(rng, 2 * int(rng.integers(3, 8))), Format.ITF),
        ("other", f"A{digits(rng, int(rng.integers(4, 10)))}B", Format.Codabar),
        ("other", digits(rng, 13), Format.DataBar),
    ])  # fmt: skip
    row = modules_of(text, form)[2]
    bars = np.flatnonzero(row)
    return Code(kind, row[bars[0] : bars[-1] + 1], text)


def label(rng: Generator, code: Code, bare: bool = False) -> tuple[Image, Region]:
    """The printed label as a cut-out, and where its bars are. A `bare` one has no digits, and even bars."""
    bars = np.repeat(np.atleast_2d(code.modules), 3, 1)
    wide = bars.shape[1]
    tall = (
        wide
        if code.modules.ndim == 2
        else int(wide * (rng.uniform(0.3, 0.85) if rng.random() < 0.7 else rng.uniform(0.1, 0.3)))
    )
    left, right, top, bottom = (int(wide * share) for share in rng.uniform((0.04, 0.04, 0, 0.1), (0.2, 0.2, 0.15, 0.2)))
    paper = colour(rng, (0, 40), (190, 255)) if rng.random() < 0.75 else colour(rng, (0, 220), (140, 255))
    ink = colour(rng, value=(0, 60 if rng.random() < 0.8 else 130))
    # Books and cans carry a short second code close beside the first, which is no part of it.
    extra = np.zeros(0, np.float32)
    if code.kind != "other" and rng.random() < 0.3:
        extra = np.repeat(
            np.concatenate([np.zeros(rng.integers(7, 13)), ean13(digits(rng, 13)).modules[: pick(rng, [20, 47, 47])]]),
            3,
        )
    right += len(extra)
    size = left + wide + right, top + tall + bottom
    mask = np.zeros(size[::-1], np.uint8)
    mask[top : top + tall, left : left + wide] = cv2.resize(bars * 255, (wide, tall), interpolation=cv2.INTER_NEAREST)
    if code.kind != "other" and not bare:
        for start in (0, wide // 2 - 6, wide - 9):  # the guard bars run on between the digits
            mask[top + tall : top + tall + bottom // 2, left + start : left + start + 9] = (
                bars[0, start : start + 9] * 255
            )
    mask[top + int(min(tall * 0.3, wide * 0.1)) : top + tall + bottom // 3, left + wide : left + wide + len(extra)] = (
        extra * 255
    )
    face = blend(filled(size, paper), filled(size, ink), mask)
    if code.text and not bare:
        write(face, code.text, (left + 6, top + tall + 1, wide - 12, wide * 0.1), ink)
    alpha = np.full_like(mask, 255) if rng.random() < 0.8 else np.maximum(mask, np.uint8(rng.integers(150, 255)))
    centre, along, down = np.array([[left + wide / 2, top + tall / 2], [wide / 2, 0], [0, tall / 2]])
    return cv2.merge([face, alpha]), Region(centre, along, down)


def _print(rng: Generator, modules: Array) -> Array:
    """One row of reflectance, `FINE` samples a module, with ink spread and whatever lies beyond the quiet zones."""
    row = np.pad(modules, MARGIN)
    for side in (row[MARGIN - 1 :: -1], row[-MARGIN:]):
        quiet, chance = int(rng.integers(3, 16)), rng.random()
        if chance < 0.45:
            side[quiet:] = rng.uniform(0, 1.1)
        elif chance < 0.6:
            side[quiet + 3 :] = rng.random(MARGIN - quiet - 3) < 0.5
    soft = cv2.blur(np.repeat(row, FINE)[None], (FINE + 1, 1))
    ink = np.clip((soft - 0.5 + np.clip(rng.normal(0.03, 0.13), -0.33, 0.36)) * 4 + 0.5, 0, 1)
    plain = np.repeat((row % 1 > 0), FINE)[None]
    return 1 - np.where(plain, soft.clip(0, 1), ink) * np.float32(rng.uniform(0.6, 0.97))  # type: ignore[no-any-return]


def _geometry(rng: Generator, count: int) -> Array:
    """The module at each pixel of the strip, after the locator's error, perspective, a can's curve and wrinkles."""
    u = np.linspace(-STRIP_REACH, STRIP_REACH, 65, dtype=np.float32) * float(np.exp(rng.normal(0, 0.06))) + rng.normal(
        0, 0.05
    )
    v = np.linspace(-1, 1, CANVAS_WH[1], dtype=np.float32)[:, None]
    u = u * (1 + v * rng.normal(0, 0.012)) + v * rng.normal(0, 0.008)
    lean = float(np.clip(rng.normal(0, 0.09), -0.3, 0.3))
    u = (u + lean) / (1 + lean * u)
    if rng.random() < 0.4:
        low, high = np.sin(np.clip(rng.normal(0, 0.2) + np.array([-1, 1]) * rng.uniform(0.2, 0.95), -1.3, 1.3))
        angle = np.arcsin(np.clip(low + (u + 1) / 2 * (high - low), -1, 1))
        u = (angle - np.arcsin(low)) / (np.arcsin(high) - np.arcsin(low)) * 2 - 1
    if rng.random() < 0.4:
        u = u + noise(rng, (65, CANVAS_WH[1]), (int(rng.integers(4, 14)), int(rng.integers(2, 5)))) * rng.uniform(
            0, 0.014
        )
    fine = cv2.resize(u.astype(np.float32), CANVAS_WH)
    return (fine + 1) * np.float32(count / 2)


def _optics(rng: Generator, light: Array, module_px: float) -> Array:
    """Defocus is a disc, which across bars is a semicircle. It and motion act on linear light."""
    radius = rng.uniform(0, 1.2) if rng.random() < 0.42 else rng.uniform(1.2, 3.8)
    taps = np.arange(-20, 21) / module_px
    fine = (np.linspace(-20.4, 20.4, 205) / module_px / (radius + 0.05)) ** 2
    # A phone's lens gives the disc a bright rim, and often one brighter side.
    hole = np.sqrt(np.maximum(rng.uniform(0.4, 0.85) - fine, 0)) * max(rng.uniform(-0.3, 0.95), 0)
    disc = (np.sqrt(np.maximum(1 - fine, 0)) - hole).reshape(41, 5).sum(1) * np.exp(
        taps / (radius + 1) * rng.normal(0, 0.2)
    )
    if rng.random() < 0.2:
        disc = np.convolve(
            disc, (abs(taps) <= rng.uniform(0, 1.6 - radius / 3)) * np.linspace(rng.random(), 1, 41), "same"
        )
    light = cv2.filter2D(light, -1, (disc / disc.sum())[None].astype(np.float32))
    return cv2.GaussianBlur(light, (0, 1), module_px * rng.uniform(0.05, 0.5))


def strip(rng: Generator, size_wh: tuple[int, int]) -> dict[str, Array]:
    """A strip for the reader, its kind, and for EAN-13 each place's symbol and position across the strip."""
    code = random_code(rng, 0.84)
    chance = rng.random()
    if chance < 0.03:  # railings, print or a shelf of thin packs
        code = Code(
            "none",
            np.repeat(rng.random(120) * (rng.random(120) < 0.6), rng.integers(1, 4, 120)).astype(np.float32)[
                : rng.integers(15, 120)
            ],
        )
    elif chance < 0.05 and code.kind == "EAN13":  # cut off, or partly covered
        code = Code("none", code.modules[: rng.integers(35, 78)][:: pick(rng, [1, -1])])
    count, (width, height) = len(code.modules), CANVAS_WH
    modules, flipped = _geometry(rng, count), rng.random() < 0.5
    source = (MARGIN + (count - modules if flipped else modules)) * FINE - 0.5
    printed = cv2.blur(_print(rng, code.modules), (max(count // 60, 1), 1))
    light = cv2.remap(printed, source, np.zeros_like(source), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    if rng.random() < 0.3:  # the strip runs off the bars, onto digits or paper
        rows = int(rng.integers(1, 5))
        light[:: pick(rng, [1, -1])][:rows] = np.clip(
            0.9 + noise(rng, (width, rows), (60, 2)) * rng.uniform(0, 0.6), 0.1, 1
        )
    if rng.random() < 0.06:  # bars of bare metal, which a reflection turns brighter than the white between them
        shine = noise(rng, CANVAS_WH, (4, 4)) * rng.uniform(0.1, 0.5) + rng.uniform(-0.2, 0.5)
        light = np.clip(0.6 - (1 - light) * shine, 0.02, 1.5)
    light *= np.exp(noise(rng, CANVAS_WH, (int(rng.integers(3, 12)), 2)) * log_uniform(rng, 0.03, 0.4))
    for _ in range(rng.poisson(0.45)):  # glare, a crease, a scratch or a finger
        cover = np.zeros_like(light)
        axes = int(log_uniform(rng, 2, 70)), int(rng.integers(1, 5))
        cv2.ellipse(
            cover,
            (int(rng.integers(width)), int(rng.integers(-1, height + 1))),
            axes,
            rng.normal(0, 4),
            0,
            360,
            (rng.uniform(0.5, 1),),
            -1,
        )
        light += (pick(rng, [0.1, 0.5, 1.0, 1.5]) - light) * cv2.blur(cover, (int(log_uniform(rng, 1, 50)), 1))
    light = _optics(rng, light, width / STRIP_REACH / max(count, 95))

    pixels = int(max(count, 60) * STRIP_REACH * log_uniform(rng, 1.15, 7))
    seen = resize(
        np.clip(light * rng.uniform(0.6, 1.25), 0, 1) ** np.float32(rng.uniform(0.45, 1)), (min(pixels, width), height)
    )
    seen += noise(rng, seen.shape[::-1], (int(seen.shape[1] * rng.uniform(0.4, 1)), height)) * log_uniform(
        rng, 0.0015, 0.035
    )
    if rng.random() < 0.5:  # a phone's sharpening leaves halos
        seen += (seen - cv2.GaussianBlur(seen, (0, 1), rng.uniform(0.7, 2.5))) * rng.uniform(0.2, 1.5)
    grey = resize((seen.clip(0, 1) * 255 * log_uniform(rng, 0.25, 1)).astype(np.uint8), size_wh)

    symbols = np.zeros(PLACES, np.int64)
    if code.kind == "EAN13":
        symbols = turned_over(symbols_of(code.text)) if flipped else symbols_of(code.text)
    places = np.interp(MIDDLES, np.maximum.accumulate(modules[height // 2]), (np.arange(width) + 0.5) / width)
    return {
        "images": to_bgr(levelled(grey)),
        "kind": np.array(KINDS.index(code.kind)),
        "symbols": symbols,
        "places": places.astype(np.float32),
    }
