"""Date stamps and small print as ink, and how ink sits on a pack."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.core.arrays import Array, Image
from edge_app.inference.regions import Region
from edge_app.render.paint import blend, colour, filled, log_uniform, noise, word
from tools.render.lettering import CAP, LINE, Style, inkjet, typeset
from tools.render.wording import Wording, filler, foreign_word, prose, wording


@dataclass
class InkLine:
    """One line of a stamp."""

    text: str
    edges: Array
    """The x of each character's edges."""
    y: float
    date: Region | None

    def span(self, left: float, right: float) -> Region:
        centre, along, down = np.array([[(left + right) / 2, self.y], [(right - left) / 2, 0], [0, CAP / 2]])
        return Region(centre, along, down)


@dataclass
class Stamp:
    """A few lines of print, with a date on one at least."""

    ink: Array
    lines: list[InkLine]

    @property
    def dates(self) -> list[Region]:
        return [line.date for line in self.lines if line.date]


def _preprinted(text: str, style: Style, rng: Generator) -> tuple[Array, Array]:
    """A cue that came with the pack's artwork: smaller than the coder's print, and not quite level with it."""
    ink, edges = style.line(text, rng)
    scale = rng.uniform(0.65, 1)
    small = cv2.resize(ink, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    top = int(rng.integers(LINE - len(small) + 1))
    return np.pad(small, ((top, LINE - len(small) - top), (0, 0))), edges * small.shape[1] / ink.shape[1]


def _set(line: Wording, style: Style, artwork: Style | None, rng: Generator) -> tuple[Array, Array]:
    if not (artwork and line.before and line.date):
        return style.line("".join(line), rng)
    cue, cue_edges = _preprinted(line.before, artwork, rng)
    ink, edges = style.line(line.date + line.after, rng)
    return np.hstack([cue, ink]), np.concatenate([cue_edges[:-1], edges + cue.shape[1]])


def stamp(rng: Generator, decoy: bool = False) -> Stamp:
    """A `decoy` has other words where the dates would be."""
    words = wording(rng)
    intricate = any(max(line.before, default="") > "\u3000" for line in words)  # coders seldom print such cues
    style = inkjet(rng) if rng.random() < (0.2 if decoy or intricate else 0.6) else typeset(rng)
    if decoy:
        words = [Wording(prose(rng) + " " if line.before else "", prose(rng), line.after) for line in words]
    artwork = typeset(rng) if rng.random() < 0.12 else None
    inks = [_set(line, style, artwork, rng) for line in words]
    pitch, ragged = int(CAP * (1.14 + log_uniform(rng, 0.03, 0.9))), rng.random() < 0.3
    canvas = np.zeros((pitch * (len(inks) - 1) + LINE, max(ink.shape[1] for ink, _ in inks) + 40), np.uint8)
    lines = []
    for row, (parts, (ink, edges)) in enumerate(zip(words, inks, strict=True)):
        x, y = int(rng.integers(40)) * ragged, row * pitch
        area = canvas[y : y + LINE, x : x + ink.shape[1]]
        np.maximum(area, ink, out=area)
        line = InkLine("".join(parts), edges + x, y + LINE / 2, None)
        if parts.date:
            line.date = line.span(line.edges[len(parts.before)], line.edges[len(parts.before + parts.date)])
        lines.append(line)
    return Stamp(canvas, lines)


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
