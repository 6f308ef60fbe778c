"""Date stamps: what they say, and how they sit on a pack."""

from dataclasses import dataclass
from datetime import date, timedelta

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.core.arrays import Array, Image
from edge_app.inference.regions import Region
from edge_app.render.paint import blend, colour, filled, log_uniform, noise, pick, word
from tools.render.lettering import CAP, FOREIGN, LINE, inkjet, typeset
from tools.render.symbologies import digits

FORMATS = (
    *["%d{0}%m{0}%y"] * 6, *["%d{0}%m{0}%Y"] * 5, *["%Y{0}%m{0}%d"] * 3, "%y{0}%m{0}%d", "%m{0}%d{0}%y",
    "%m{0}%d{0}%Y",
    "%d{0}%b{0}%y", "%d{0}%b{0}%Y", "%b{0}%d{0}%y", "%b{0}%d{0}%Y", "%Y{0}%b{0}%d", "%m{1}%Y", "%m{1}%Y", "%m{1}%y",
    "%b{0}%Y", "%b{1}%y", "%Y{1}%m",
)  # fmt: skip
EXPIRY_CUES = ("EXP", "EXP", "EXP", "EXP", "BB", "BBE", "BBF", "BBD", "E", "USE BY", "BEST BY", "BEST BEFORE",
               "EXP DATE", "Exp", "Exp. Date", "EXPIRY", "Best Before", "MHD", "VAL", "CAD", "ED")  # fmt: skip
MADE_CUES = (
    "MFG",
    "MFG",
    "MFD",
    "MFD",
    "PROD",
    "PRO",
    "PKD",
    "P",
    "M",
    "MFG DATE",
    "Mfg",
    "Mfg. Date",
    "PACKED",
    "FAB",
    "PD",
)
CAPITALS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"


def filler(rng: Generator) -> str:
    """Print that stands near dates and is none: lot codes, times, prices, weights and words."""
    letters = "".join(pick(rng, CAPITALS) for _ in range(rng.integers(1, 4)))
    match rng.integers(8):
        case 0 | 1:
            return f"{rng.integers(24):02}:{rng.integers(60):02}" + pick(rng, ["", "", f":{rng.integers(60):02}"])
        case 2:
            return (
                pick(rng, ["L", "LOT ", "LOT:", "L:", "B.NO.", "Lot "])
                + digits(rng, int(rng.integers(3, 6)))
                + pick(rng, ["", letters])
            )
        case 3:
            return letters + digits(rng, int(rng.integers(0, 4)))
        case 4:
            return "".join(pick(rng, CAPITALS + "0123456789" * 4) for _ in range(pick(rng, [2, 3, 4, 5, 7, 9, 10, 11])))
        case 5:
            return f"{rng.uniform(0, 300):.{rng.integers(3)}f}" + pick(rng, ["g", " ml", " kcal", "mg", ""])
        case 6:
            return digits(rng, pick(rng, [1, 2, 3, 4, 5, 10, 13]))
        case _:
            return word(rng, int(rng.integers(2, 9)))


def foreign_word(rng: Generator) -> str:
    letters = pick(rng, list(FOREIGN.values()))
    return "".join(pick(rng, letters) for _ in range(rng.integers(2, 7)))


@dataclass
class Stamp:
    ink: Array
    dates: list[tuple[Region, str, Array]]
    """Each date's region, with the text of its whole line and the x of that line's characters' edges."""


def _wording(rng: Generator) -> list[tuple[str, str, str]]:
    """Lines as what comes before the date, the date, and what follows it."""
    form = pick(rng, FORMATS).format(
        pick(rng, [".", ".", ".", "/", "/", "/", "-", " ", " ", "", "", "", ". "]), pick(rng, "//.- ")
    )
    made, joint = (
        date(2015, 1, 1) + timedelta(int(rng.integers(8000))),
        pick(rng, [" ", " ", ":", ": ", ".", ". ", "", " : ", "  "]),
    )
    cued, lines = rng.random(), []
    for day, cues in [(made, MADE_CUES), (made + timedelta(int(rng.integers(3, 1200))), EXPIRY_CUES)][
        int(rng.random() < 0.4) :
    ]:
        before = pick(rng, cues) + joint if cued < 0.5 else foreign_word(rng) + " " if cued < 0.6 else ""
        before = filler(rng) + " " + before if rng.random() < 0.15 else before
        after = (
            pick(rng, [" ", " ", "  "]) + filler(rng)
            if rng.random() < 0.4
            else pick(rng, CAPITALS)
            if rng.random() < 0.06
            else ""
        )
        if rng.random() < 0.04:
            before, after = before + "<", ">" + after
        text = day.strftime(form)
        lines.append((before, text.upper() if rng.random() < 0.85 else text, after))
    for _ in range(pick(rng, [0, 0, 1, 1, 2])):
        lines.insert(
            int(rng.integers(len(lines) + 1)), (" ".join(filler(rng) for _ in range(rng.integers(1, 4))), "", "")
        )
    return lines


def _prose(rng: Generator) -> str:
    case, foreign = pick(rng, [str.upper, str.lower, str.title]), rng.random() < 0.4
    words = [foreign_word(rng) if foreign else case(word(rng, int(rng.integers(3, 9)))) for _ in range(2)]
    return pick(rng, [words[0], " ".join(words), " ".join(words), pick(rng, EXPIRY_CUES), filler(rng)])


def stamp(rng: Generator, decoy: bool = False) -> Stamp:
    """A `decoy` has other words where the dates would be."""
    style, wording = inkjet(rng) if rng.random() < (0.15 if decoy else 0.55) else typeset(rng), _wording(rng)
    if decoy:
        wording = [(_prose(rng) + " " if before else "", _prose(rng), after) for before, _, after in wording]
    lines = [style.line("".join(parts), rng) for parts in wording]
    pitch, ragged = int(CAP * (1.14 + log_uniform(rng, 0.03, 0.9))), rng.random() < 0.3
    canvas = np.zeros((pitch * (len(lines) - 1) + LINE, max(ink.shape[1] for ink, _ in lines) + 40), np.uint8)
    dates = []
    for row, ((before, text, after), (ink, edges)) in enumerate(zip(wording, lines, strict=True)):
        x, y = int(rng.integers(40)) * ragged, row * pitch
        area = canvas[y : y + LINE, x : x + ink.shape[1]]
        np.maximum(area, ink, out=area)
        if text:
            left, right = edges[[len(before), len(before) + len(text)]] + x
            centre, along, down = np.array([[(left + right) / 2, y + LINE / 2], [(right - left) / 2, 0], [0, CAP / 2]])
            dates.append((Region(centre, along, down), before + text + after, edges + x))
    return Stamp(canvas, dates)


def small_print(rng: Generator) -> Array:
    """Ingredients or a nutrition table, as ink."""
    style, table, script = typeset(rng), rng.random() < 0.35, rng.random()
    canvas, pitch = np.zeros((480, 720), np.uint8), int(rng.integers(LINE, 58))
    for y in range(0, len(canvas) - LINE, pitch):
        words = [
            filler(rng)
            if rng.random() < (0.5 if table else 0.12)
            else foreign_word(rng)
            if script < 0.4
            else word(rng, int(rng.integers(2, 9))).capitalize()
            for _ in range(8)
        ]
        ink = style.line(("    " if table else " ").join(words), rng)[0][:, : int(720 * min(rng.uniform(0.4, 3), 1))]
        canvas[y : y + LINE, : ink.shape[1]] = ink
        canvas[y : y + 2] = 255 * table
    return canvas


def imprint(surface: Image, ink: Array, rng: Generator) -> Image:
    """Print, burn or press an ink mask into a surface, legibly but not always by much."""
    size, level = surface.shape[1::-1], float(np.mean(cv2.mean(surface, (ink > 60).astype(np.uint8))[:3]))
    if rng.random() < 0.04:  # embossed: lit on one side and shaded on the other
        soft = cv2.blur(ink, (2, 2))
        lit = cv2.addWeighted(surface, 1, cv2.merge([np.roll(soft, 1, 0)] * 3), 0.3, 0)
        return cv2.addWeighted(lit, 1, cv2.merge([soft] * 3), -0.4, 0)
    pale = level < 75 or (level < 160 and rng.random() < 0.25)
    tint = colour(rng, (0, 70), (190, 255)) if pale else colour(rng, (0, 200), (0, max(int(level * 0.4), 2)))
    wear = rng.uniform(0.55, 1.3) + noise(rng, size, (size[0] // 30 + 2, size[1] // 20 + 2)) * rng.uniform(0, 0.2)
    return blend(surface, filled(size, tint), np.clip(ink * np.maximum(wear, 0.3), 0, 255).astype(np.uint8))
