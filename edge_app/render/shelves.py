"""A stocked bay seen from the front, with a box for each front pack."""

from collections.abc import Callable
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.core.arrays import Array, Box, Image
from edge_app.core.boxes import as_xyxy
from edge_app.core.images import resize
from edge_app.render.packs import crumple, glare
from edge_app.render.paint import (
    colour,
    filled,
    log_uniform,
    noise,
    opaque,
    paste,
    pick,
    recolour,
    shade,
    turn,
    word,
    write,
)


def dim(cutout: Image, gain: float) -> Image:
    return cv2.multiply(cutout, (gain, gain, gain, 1))  # type: ignore[call-overload,no-any-return]


def shelf_edge(canvas: Image, rng: Generator, y: int, tall: int, paint: Array) -> None:
    """The lip of a shelf, with its price labels."""
    lip = shade(filled((canvas.shape[1], tall), paint.tolist()), rng.uniform(0.75, 1.1, (5, 1)))
    x, spacing = rng.uniform(0, tall * 4), rng.uniform(0.3, 6)
    while x < canvas.shape[1]:
        wide = tall * rng.uniform(1.5, 2.8)
        paper = pick(rng, [(245, 245, 245)] * 4 + [(40, 225, 245), (40, 225, 245), (50, 50, 220), colour(rng)])
        cv2.rectangle(lip, (int(x), 1), (int(x + wide), tall - 2), paper, -1)
        write(lip, f"{rng.uniform(0, 9):.2f}", (x + wide * 0.45, tall * 0.35, wide * 0.5, tall * 0.55), (30, 30, 30))
        write(lip, word(rng, 9), (x + 1, tall * 0.12, wide * 0.6, tall * 0.22), (60, 60, 60))
        x += wide + tall * spacing * rng.uniform(0.3, 1.6)
    paste(canvas, opaque(lip), 0, y)


@dataclass
class Bay:
    """Draws one bay. `pack` supplies a cut-out for each new product."""

    rng: Generator
    canvas: Image
    pack: Callable[[], Image]
    boxes: list[Box] = field(default_factory=list)
    gaps: list[Box] = field(default_factory=list)

    def stock(self, row_height: float, backdrop: Image | None = None) -> Array:
        rng, (height, width) = self.rng, self.canvas.shape[:2]
        paint = np.array(colour(rng, (0, 30), (150, 255)) if rng.random() < 0.7 else colour(rng))
        lip = paint if rng.random() < 0.7 else np.array(colour(rng))
        self.canvas[:] = filled((width, height), (paint * rng.uniform(0.15, 0.95)).tolist())
        if backdrop is not None:
            self.canvas[:] = shade(resize(backdrop, (width, height)), np.array([[rng.uniform(0.3, 1)]]))
        if backdrop is not None and rng.random() < 0.5:  # a wire back
            pitch = int(rng.integers(7, 18))
            self.canvas[::pitch] = self.canvas[:, ::pitch] = paint * rng.uniform(0.5, 0.9)
        elif rng.random() < 0.4:
            pitch = int(rng.integers(5, 14))
            self.canvas[::pitch, :: pick(rng, [1, pitch])] //= 2
        top, lip_height = -int(rng.random() * row_height), max(int(row_height * rng.uniform(0.1, 0.22)), 5)
        railed, eye = rng.random() < 0.25, rng.uniform(-0.2, 0.8) * height
        edges = []
        while top < height:
            base = top + max(int(row_height * rng.uniform(0.7, 1.3)), 14)
            pegs = rng.random() < 0.12
            self._row(top, base, paint, 0 if pegs else float(np.clip((base - eye) / height * 0.3, -0.05, 0.3)), pegs)
            if not pegs:
                edges.append(base)
                if railed:
                    self._rail(base, int(lip_height * rng.uniform(0.6, 1.2)))
            top = base + lip_height
        for y in edges:
            shelf_edge(self.canvas, rng, y, lip_height, lip)
        return as_xyxy(self.boxes)

    def _row(self, top: int, base: int, paint: Array, rise: float, pegs: bool) -> None:
        """`rise` is how far things deeper on the shelf climb in the picture, as a share of the row's height."""
        rng, width, tall = self.rng, self.canvas.shape[1], base - top
        self.canvas[max(base - int(max(rise, 0) * 2.5 * tall), 0) : max(base, 0)] = paint * rng.uniform(0.5, 0.95)
        if rise > 0.05 and rng.random() < 0.35:  # dividers or a wire shelf
            for x in range(0, width, int(tall * log_uniform(rng, 0.06, 0.7)) + 2):
                back = int(x - (x / width - 0.5) * tall * 0.5), int(base - rise * 2.5 * tall)
                cv2.line(self.canvas, (x, base), back, (paint * 0.45).tolist(), 1)
        self._shadow(top, base, 1 if pegs else rng.uniform(0.3, 0.9))
        x, pack, height = -int(rng.random() * tall), self.pack(), 0.0
        while x < width:
            if rng.random() < 0.1:
                wide = int(tall * log_uniform(rng, 0.25, 2.5))
                self.gaps.append((x, top, x + wide, base))
                x += wide
            if not height or rng.random() < 0.65:
                pack = self.pack()
                aspect = pack.shape[1] / pack.shape[0]
                height = tall * (rng.uniform(0.55, 0.97) if rng.random() < 0.68 else rng.uniform(0.18, 0.5))
                height = max(height / max(aspect, 1) ** rng.uniform(0.5, 1), 10)
                pack = resize(pack, (max(int(height * aspect * log_uniform(rng, 0.8, 1.2)), 8), int(height)))
            else:
                pack = recolour(pack, rng)
            x = self._facings(pack, x, base - int(pegs * (tall - height) * rng.random() / 3), tall, rise)
        self._shadow(top, base, 1 if pegs else rng.uniform(0.45, 1))

    def _shadow(self, top: int, base: int, darkest: float) -> None:
        band = self.canvas[max(top, 0) : max(base, 0)]
        if band.size:
            band[:] = shade(band, np.array([[darkest], [(darkest + 2) / 3], [1], [1]]))

    def _facings(self, pack: Image, x: int, base: int, tall: int, rise: float) -> int:
        rng, (height, width) = self.rng, pack.shape[:2]
        boxy = pack[..., 3].mean() > 240
        soft = min(height, width) > 20 and 0.5 < width / height < 2 and rng.random() < (0.15 if boxy else 0.4)
        layers = int(rng.integers(1, min(tall // height, 6) + 1)) if tall >= height else 1
        layers = max(layers, min(tall // height, 6) - int(rng.integers(3)))
        step = width * (rng.uniform(0.72, 1.02) if soft else 1 + abs(rng.normal(0, pick(rng, [0.02, 0.05, 0.2]))))
        lean = rng.normal(0, 0.06) + (x / self.canvas.shape[1] - 0.5) * -0.3
        if boxy and not soft:
            rim = np.ones((max(height // 2, 4), max(width // 2, 4)))
            rim[[0, -1]], rim[:, [0, -1]] = rng.uniform(0.5, 1.1), rng.uniform(0.4, 1)
            pack = shade(pack, rim)
        count, deep = int(rng.integers(1, 7 if width < tall * 0.7 else 4)), rng.random() < 0.75
        fronts = []
        for column in range(count):
            left = x + int(column * step)
            if left > self.canvas.shape[1]:
                break
            stack = layers if rng.random() < 0.75 else int(rng.integers(1, layers + 1))
            if deep:
                self._behind(pack, left, base - stack * height, stack, (lean * width, rise * tall), boxy and not soft)
            fronts += [(left, base - layer * height) for layer in range(stack)]
        for index in rng.permutation(len(fronts)):
            self._front(pack, *fronts[int(index)], soft)
        if rng.random() < 0.08:
            self._tray(pack, x, base, int(count * step))
        return x + int((count - 1) * step + width * (1 + abs(rng.normal(0, 0.1))))

    def _behind(self, pack: Image, x: int, y: int, stack: int, shift: tuple[float, float], solid: bool) -> None:
        """The packs further back, or a carton's top and side: seen, but not facings."""
        column = np.vstack([pack] * stack)
        if solid:
            column = cv2.blur(column, (5, 5))
        for depth in (1.0, 0.5):
            gain = self.rng.uniform(0.55, 1.05) if solid else 0.85 - 0.4 * depth
            paste(self.canvas, dim(column, gain), int(x + shift[0] * depth), int(y - shift[1] * depth * 0.7))

    def _front(self, pack: Image, x: int, base: int, soft: bool) -> None:
        rng = self.rng
        if soft:
            slumped = resize(pack, (pack.shape[1], int(pack.shape[0] * rng.uniform(0.8, 1.05))))
            pack = turn(glare(crumple(slumped, rng, rng.uniform(0.02, 0.06)), rng), rng.normal(0, 8))
        elif rng.random() < 0.1:
            pack = turn(pack, rng.normal(0, 4))
        elif pack.shape[1] < pack.shape[0] * 0.7 and rng.random() < 0.25:  # a round pack that faces another way
            pack = cv2.merge([np.roll(pack[..., :3], int(rng.normal(0, 0.12) * pack.shape[1]), 1), pack[..., 3]])
        height, width = pack.shape[:2]
        x, y = x + round(rng.normal(0, 0.015) * width), base - height + round(rng.normal(0, 0.012) * height)
        paste(self.canvas, shade(pack, rng.normal(0.95, 0.07) + rng.normal(0, 0.05, (2, 2))), x, y)
        self.boxes.append((x, y, x + width, y + height))

    def _tray(self, pack: Image, x: int, base: int, wide: int) -> None:
        tall = max(int(pack.shape[0] * self.rng.uniform(0.12, 0.3)), 2)
        card = filled((wide, tall), pack[pack.shape[0] // 2, pack.shape[1] // 4, :3].tolist())
        write(card, word(self.rng, 7), (wide * 0.25, 0, wide * 0.5, tall), colour(self.rng))
        paste(self.canvas, opaque(card), x, base - tall)

    def _rail(self, base: int, tall: int) -> None:
        rail = np.zeros((tall, self.canvas.shape[1], 4), np.uint8)
        bar = max(tall // 6, 1)
        rail[:bar] = rail[-bar:] = metal = (*colour(self.rng, (0, 20), (130, 255)), 255)
        rail[:, np.arange(rail.shape[1]) % (bar * int(self.rng.integers(3, 9))) < bar] = metal
        paste(self.canvas, rail, 0, base - tall)


def behind_glass(image: Image, rng: Generator) -> Image:
    """A cooler door's reflections."""
    sheen = np.clip(noise(rng, image.shape[1::-1], (7, 3)) * rng.uniform(10, 45) + 15, 0, 255).astype(np.uint8)
    return cv2.addWeighted(image, 0.85, cv2.merge([sheen] * 3), 1, 0)
