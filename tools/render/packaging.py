"""Surfaces for barcodes and dates to lie on: real packs and stores, panels of small print, lids and foil."""

from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.core.arrays import Array, Image
from edge_app.core.images import resize, to_bgr
from edge_app.render.packs import artwork
from edge_app.render.paint import blend, colour, filled, log_uniform, noise, pick, shade
from tools.render.stamps import imprint, small_print
from tools.render.views import random_view, warp
from tools.training.corpus import Corpus, photo
from tools.training.labels import Label


def placement(rng: Generator, source_xy: Array, target_xy: Array, scale_xy: tuple[float, float], angle: float) -> Array:
    """An affine map that scales, shears a little and turns about `source_xy`, and puts that at `target_xy`."""
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn @ np.array([[scale_xy[0], rng.normal(0, 0.06) * scale_xy[1]], [0, scale_xy[1]]])
    return np.column_stack([linear, target_xy - linear @ source_xy])


def placed(layer: Array, affine: Array, size_wh: tuple[int, int]) -> Array:
    """Warp without aliasing."""
    scale = np.minimum(np.hypot(*affine[:, :2]) * 1.3, 1)
    small = resize(layer, (max(round(layer.shape[1] * scale[0]), 1), max(round(layer.shape[0] * scale[1]), 1)))
    shrunk = np.divide(small.shape[1::-1], layer.shape[1::-1])
    linear = affine[:, :2] / shrunk
    return cv2.warpAffine(small, np.column_stack([linear, affine[:, 2] + linear.sum(1) / 2 - 0.5]), size_wh)


def mostly_upright(rng: Generator, spread: float) -> float:
    return (
        rng.normal(0, spread) + np.pi / 2 * pick(rng, [0, 0, 0, 0, 1, 2, 3])
        if rng.random() < 0.85
        else rng.uniform(0, 2 * np.pi)
    )


def plain_surface(rng: Generator, size_wh: tuple[int, int]) -> Image:
    """Paper, plastic, metal or foil."""
    ground = colour(rng, (0, 50), (130, 255)) if rng.random() < 0.55 else colour(rng)
    gain = 1 + noise(rng, (64, 32), (int(rng.integers(2, 14)), int(rng.integers(2, 6)))) * log_uniform(rng, 0.02, 0.25)
    surface = shade(filled(size_wh, ground), gain)
    for _ in range(rng.poisson(0.5)):  # a lid's rings, a seam or a fold
        centre, radius = (
            (rng.normal(0.5, 1, 2) * max(size_wh)).astype(int).tolist(),
            int(max(size_wh) * rng.uniform(0.3, 1.5)),
        )
        cv2.circle(
            surface,
            centre,
            radius,
            np.multiply(ground, rng.uniform(0.5, 1.4)).tolist(),
            int(rng.integers(1, 9)),
            cv2.LINE_AA,
        )
    return surface


class Packaging:
    def __init__(self, corpus: Corpus):
        self._corpus = corpus

    @cached_property
    def _photos(self) -> list[list[Label]]:
        names = (
            "shelf/freiburg",
            "shelf/grocery-store",
            "shelf/mexico-store",
            "shelf/student-shelves",
            "shelf/iran-counter",
            "hazard/clean-floors",
        )
        return [labels for name in names if (labels := self._corpus.labels(name)[:800])]

    @cached_property
    def _panels(self) -> list[Array]:
        rng = np.random.default_rng(0)
        return [small_print(rng) for _ in range(150)]

    def photo(self, rng: Generator, size_wh: tuple[int, int], zoom: tuple[float, float]) -> Image:
        if not self._photos:
            return artwork(rng, size_wh)
        studio = self._corpus.studio_packs
        image = to_bgr(pick(rng, studio)) if rng.random() < 0.25 else photo(pick(rng, pick(rng, self._photos)).image)
        return warp(image, random_view(rng, image, size_wh, log_uniform(rng, *zoom), mirror=False), size_wh)

    def scene(self, rng: Generator, side: int, angle: float, text_px: tuple[float, float]) -> Image:
        size = side, side
        image = self.photo(rng, size, (0.6, 2.5)) if rng.random() < 0.8 else plain_surface(rng, size)
        for _ in range(rng.poisson(1)):
            panel, scale = pick(rng, self._panels), log_uniform(rng, *text_px) / 28
            panel = panel[: rng.integers(40, 480), : rng.integers(200, 720)]
            affine = placement(
                rng,
                np.divide(panel.shape[::-1], 2),
                rng.random(2) * side,
                (scale * rng.uniform(0.7, 1.1), scale),
                angle,
            )
            if rng.random() < 0.75:
                image = self.patch(rng, image, affine, panel.shape[::-1], 30)
            image = imprint(image, placed(panel, affine, size), rng)
        return image

    @staticmethod
    def patch(rng: Generator, image: Image, affine: Array, size_wh: tuple[int, ...], margin: float) -> Image:
        """Lay a plain surface where a layer of `size_wh` will be placed."""
        x0, y0, x1, y1 = rng.uniform(0.1, 1, 4) * margin * (-1, -1, 1, 1) + (0, 0, *size_wh)
        corners = np.array([(x0, y0, 1), (x1, y0, 1), (x1, y1, 1), (x0, y1, 1)]) @ affine.T
        mask = cv2.fillConvexPoly(np.zeros(image.shape[:2], np.uint8), corners.astype(np.int32), (255,), cv2.LINE_AA)
        return blend(image, plain_surface(rng, image.shape[1::-1]), mask)
