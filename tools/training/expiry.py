"""Training the date locator and the date reader."""

from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from edge_app.core.arrays import Array, Image
from edge_app.core.images import resize
from edge_app.features.expiry.scoring import LABEL_HEIGHT
from edge_app.features.expiry.text import ALPHABET, STRIP, levelled
from edge_app.inference.regions import Region
from edge_app.render.packs import glare
from edge_app.render.paint import log_uniform, noise, photograph, pick, recolour, shade
from tools.nets.locators import DateLocator
from tools.nets.readers import DateReader
from tools.render.packaging import Packaging, mostly_upright, placed, placement, plain_surface
from tools.render.stamps import Stamp, imprint, stamp
from tools.training.corpus import photo
from tools.training.labels import Label
from tools.training.recipe import Recipe, stacked
from tools.training.regions import RegionRecipe

LONGEST = 40


class Stamping(Recipe):
    @cached_property
    def packaging(self) -> Packaging:
        return Packaging(self.corpus)

    @cached_property
    def _stamps(self) -> list[Stamp]:
        return []

    def stamp(self, rng: Generator) -> Stamp:
        """A stamp costs more to set than to print, so each is printed a few times."""
        if rng.random() < 0.3 or not self._stamps:
            self._stamps.append(stamp(rng))
            del self._stamps[:-3000]
        return pick(rng, self._stamps)


class LocatorRecipe(Stamping, RegionRecipe):
    model = "date_locator"
    size_wh = (640, 640)
    learning_rate = 3e-3
    stride, batch_size, side = 4, 10, 272

    def network(self) -> nn.Module:
        return DateLocator()

    @cached_property
    def real(self) -> list[Label]:
        dated = self.corpus.labels("expiry/expdate") + [one for one in self.corpus.own_labels if one.dates is not None]
        return dated * 8 + self.corpus.labels("barcode/zxing")[::3]

    @cached_property
    def decoys(self) -> list[Stamp]:
        rng = np.random.default_rng(0)
        return [stamp(rng, decoy=True) for _ in range(2500)]

    def _real(self, rng: Generator) -> tuple[Image, list[Region]]:
        label = pick(rng, self.real)
        image = photo(label.image)
        regions = [
            replace(Region.of(one.box).part(top=-LABEL_HEIGHT, bottom=LABEL_HEIGHT), score=0.6)
            for one in label.dates or []
        ]
        near = regions and rng.random() < 0.45
        middle = (
            pick(rng, regions).centre + rng.normal(0, 30, 2)
            if near
            else rng.uniform(0.15, 0.85, 2) * image.shape[1::-1]
        )
        scale = self.size_wh[0] / max(image.shape) * log_uniform(rng, 0.75, 1.4) * (1 if regions else 0.6)
        affine = placement(
            rng,
            middle,
            np.full(2, self.side / 2),
            (scale, scale * log_uniform(rng, 0.8, 1.3)),
            mostly_upright(rng, 0.08),
        )
        image = cv2.warpAffine(image, affine, (self.side, self.side), borderMode=cv2.BORDER_REPLICATE)
        return recolour(image, rng) if rng.random() < 0.4 else image, [region.moved(affine) for region in regions]

    def sample(self, rng: Generator) -> tuple[Image, list[Region]]:
        side, angle = self.side, mostly_upright(rng, 0.1)
        real = self.real and rng.random() < 0.3
        image, regions = self._real(rng) if real else (self.packaging.scene(rng, side, angle, (5, 22)), [])
        if not any(abs(region.centre - side / 2).max() < side for region in regions) and rng.random() < 0.9:
            decoy = rng.random() < 0.25
            one, scale = pick(rng, self.decoys) if decoy else self.stamp(rng), log_uniform(rng, 7, 46) / 28
            first = one.dates[0][0]
            across = min(scale * log_uniform(rng, 0.55, 1.35), side * 0.45 / first.along[0])
            affine = placement(
                rng, first.centre, rng.uniform(0.3, 0.7, 2) * side, (across, scale), angle + rng.normal(0, 0.05)
            )
            if rng.random() < 0.75:
                image = self.packaging.patch(rng, image, affine, one.ink.shape[::-1], log_uniform(rng, 15, 300))
            image = imprint(image, placed(one.ink, affine, (side, side)), rng)
            regions = [] if decoy else [region.moved(affine) for region, _, _ in one.dates]
        whole = [abs(np.subtract(region.box, side / 2)).max() < side / 2 + 6 for region in regions]
        regions = [
            region if inside else replace(region, score=0) for region, inside in zip(regions, whole, strict=True)
        ]
        return photograph(glare(image, rng) if rng.random() < 0.2 else image, rng, 0.65), regions


class ReaderRecipe(Stamping):
    model = "date_reader"
    size_wh = (256, 32)
    learning_rate = 3e-3

    def network(self) -> nn.Module:
        return DateReader()

    @cached_property
    def surfaces(self) -> list[Image]:
        rng, size = np.random.default_rng(0), (320, 48)
        calm = [
            cv2.addWeighted(self.packaging.photo(rng, size, (1.5, 6)), share, plain_surface(rng, size), 1 - share, 0)
            for share in rng.uniform(0.15, 0.8, 1200)
        ]
        return calm + [plain_surface(rng, size) for _ in range(2000)]

    def sample(self, rng: Generator) -> dict[str, Array]:
        one = self.stamp(rng)
        exact, text, edges = pick(rng, one.dates)
        left, right, (top, bottom) = (
            rng.normal(-1.05, 0.15),
            rng.normal(1, 0.08) + rng.exponential(0.15),
            rng.normal((-1, 1), 0.2),
        )
        seen = exact.part(left, right, min(top, -0.7), max(bottom, 0.7))
        tilt = np.array([0, rng.laplace(0, 0.26) * exact.down[1]])
        view = replace(seen, along=seen.along + tilt, down=seen.down + np.array([rng.normal(0, 1.5), 0])).part(*STRIP)
        tall = int(log_uniform(rng, 14, 48))  # the pixels that the camera had
        size = int(np.clip(tall * view.along[0] / view.down[1] * log_uniform(rng, 0.65, 1.2), 150, 400)), tall

        u, v = np.meshgrid(np.linspace(-1, 1, 320, dtype=np.float32), np.linspace(-1, 1, 48, dtype=np.float32))
        v = v * (1 + (u - 0.25) * rng.normal(0, 0.08)) + ((u - 0.25) ** 2 - 0.1) * rng.normal(0, 0.2)
        v = v + noise(rng, (320, 48), (7, 1)) * rng.uniform(0, 0.05)
        x, y = (float(view.centre[axis]) + u * float(view.along[axis]) + v * float(view.down[axis]) for axis in (0, 1))
        ink = cv2.remap(cv2.blur(one.ink, (2, 1)), x, y, cv2.INTER_LINEAR)
        surface = np.ascontiguousarray(pick(rng, self.surfaces)[:: pick(rng, [1, -1]), :: pick(rng, [1, -1])])
        if rng.random() < 0.2:  # clear film over food
            surface = shade(surface, 1 + noise(rng, (320, 48), (int(rng.integers(8, 50)), 6)) * rng.uniform(0.05, 0.2))
        image = imprint(surface, ink, rng)
        if rng.random() < 0.15:
            image = cv2.addWeighted(image, 0.4, glare(image, rng), 0.6, 0)
        image = resize(photograph(resize(image, size), rng, 0.75), self.size_wh)

        middles = (edges[:-1] + edges[1:]) / 2
        shown = "".join(
            letter
            for letter, x in zip(text.upper(), middles, strict=True)
            if abs(x - view.centre[0]) < view.along[0] - 2
        )
        shown = " ".join("".join(letter for letter in shown if letter in ALPHABET).split())[:LONGEST]
        if rng.random() < 0.06:  # upside down, where the right answer is to read nothing
            image, shown = cv2.rotate(image, cv2.ROTATE_180), ""
        codes = np.array([ALPHABET.index(letter) for letter in shown.ljust(LONGEST, "_")])
        return {"images": levelled(image), "text": codes}

    def batch(self, rng: Generator) -> dict[str, Array]:
        return stacked([self.sample(rng) for _ in range(32)])

    def loss(self, outputs: dict[str, Tensor], batch: dict[str, Tensor]) -> Tensor:
        columns = outputs["columns"][:, :, 0].permute(2, 0, 1).log_softmax(2)
        lengths = torch.full((columns.shape[1],), len(columns))
        losses = F.ctc_loss(
            columns, batch["text"], lengths, (batch["text"] > 0).sum(1), reduction="none", zero_infinity=True
        )
        return losses.mean() / 12
