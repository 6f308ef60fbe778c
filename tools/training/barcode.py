"""Training the barcode locator, the multi-digit teacher, and the student that ships."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from edge_app.core.arrays import Array, Image
from edge_app.core.images import halved, to_bgr, to_grey
from edge_app.features.barcode.symbols import KINDS, PLACES, SYMBOLS
from edge_app.inference.regions import Region
from edge_app.render.packs import glare
from edge_app.render.paint import log_uniform, noise, paste, photograph, pick
from tools.nets.locators import BarcodeLocator
from tools.nets.readers import BarcodeReader
from tools.render.barcodes import label, random_code, strip
from tools.render.code_decoys import code_decoy
from tools.render.code_labels import code_label
from tools.render.packaging import Packaging, mostly_upright, placed, placement
from tools.render.symbologies import FORMATS, MATRIX, RETAIL, random_symbol
from tools.training.loop import load_network, mixed_precision
from tools.training.recipe import Recipe, as_input, stacked
from tools.training.regions import RegionRecipe

TEMPERATURE, HARD_SHARE = 2, 0.2
"""The paper's temperature of 10 suits logits of near-certain reads; blurred strips give soft targets by themselves."""
SCENE_PX = 256
BARE_SHARE = 0.4
"""Of labels, those with no digits. With too few, the locator learns that bars alone are no code."""


class CodeLabel(NamedTuple):
    """A cut-out, and where its codes are."""

    cutout: Image
    regions: list[Region]
    matrix: bool


class LocatorRecipe(RegionRecipe):
    model = "barcode_locator"
    size_wh = (SCENE_PX, SCENE_PX)
    learning_rate = 4e-3
    stride, batch_size = 8, 16

    def network(self) -> nn.Module:
        return BarcodeLocator()

    @cached_property
    def packaging(self) -> Packaging:
        return Packaging(self.corpus)

    @cached_property
    def scenes(self) -> list[Image]:
        return []

    @cached_property
    def labels(self) -> list[CodeLabel]:
        return []

    def _label(self, rng: Generator) -> CodeLabel:
        """A label costs more to draw than to place, so each is placed a few times."""
        if rng.random() < 0.2 or len(self.labels) < 200:
            self.labels.append(_any_label(rng))
            del self.labels[:-500]
        chosen = pick(rng, self.labels)
        return chosen._replace(cutout=chosen.cutout.copy())

    def _scene(self, rng: Generator) -> Image:
        """Packaging with no code, and with things that could be taken for one."""
        side, packs = SCENE_PX, self.corpus.all_studio_packs
        image = self.packaging.scene(rng, side, mostly_upright(rng, 0.15), (3, 18))
        for _ in range(pick(rng, [0, 1, 2, 3, 5])):
            cutout = pick(rng, packs) if packs and rng.random() < 0.3 else code_decoy(rng)
            scale, middle = log_uniform(rng, 20, 220) / max(cutout.shape), np.divide(cutout.shape[1::-1], 2)
            scale_xy = scale, scale * log_uniform(rng, 0.6, 1.7)
            affine = placement(rng, middle, rng.random(2) * side, scale_xy, mostly_upright(rng, 0.2))
            paste(image, placed(cutout, affine, (side, side)), 0, 0)
        return image

    def sample(self, rng: Generator) -> tuple[Image, list[Region]]:
        side, regions = SCENE_PX, list[Region]()
        if rng.random() < 0.15 or len(self.scenes) < 200:
            self.scenes.append(self._scene(rng))
            del self.scenes[:-2000]
        image, blur = np.rot90(pick(rng, self.scenes), int(rng.integers(4))).copy(), 0.0
        stretch = np.diag([1, log_uniform(rng, 0.65, 1.5)])
        for _ in range(pick(rng, [0, 1, 1, 1, 1, 1, 2, 2, 4])):
            cutout, (region, *below), matrix = self._label(rng)
            length = rng.uniform(60, 235) if not regions and rng.random() < 0.7 else rng.uniform(22, 70)
            if matrix:
                length = log_uniform(rng, 12, 60) if cutout.shape[1] > 5 * region.along[0] else length * 0.7
            scale = length / 2 / max(region.along[0], region.down[1])
            region_length = 2 * region.along[0]
            target = side / 2 + rng.uniform(-0.5, 0.5, 2) * (side - length * 0.95)
            affine = placement(
                rng,
                region.centre,
                np.zeros(2),
                (scale, scale),
                mostly_upright(rng, 0.2) if rng.random() < 0.7 else rng.uniform(0, 6.3),
            )
            affine = stretch @ affine + np.column_stack([np.zeros((2, 2)), target])
            region = region.moved(affine)
            if any(
                np.hypot(*(region.centre - other.centre)) < 1.4 * (np.hypot(*region.along) + np.hypot(*other.along))
                for other in regions
            ):
                continue
            if rng.random() < 0.15:  # washed out
                cutout[..., :3] = 230 - (255 - cutout[..., :3]) * rng.uniform(0.2, 0.6)
            paste(image, placed(cutout, affine, (side, side)), 0, 0)
            regions.append(Region.of(region.box) if matrix else region)
            if matrix:  # any of its sides could be its length, so it is learnt as an upright box
                regions[-1] = replace(
                    regions[-1],
                    along=np.array([abs(regions[-1].along).max(), 0]),
                    down=np.array([0, abs(regions[-1].down).max()]),
                )
            regions += [other.moved(affine) for other in below]
            blur = max(blur, scale * region_length / 95)
        if rng.random() < 0.3:
            image = glare(image, rng)
        if blur and rng.random() < 0.35:
            reach = int(blur * rng.uniform(0.7, 3.5)) * 2 + 1
            lens = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (reach, reach)).astype(np.float32)
            image = cv2.filter2D(image, -1, lens / lens.sum())
        return to_bgr(to_grey(photograph(image, rng, 0.6))), regions


class SmallLocatorRecipe(LocatorRecipe):
    """The same network and scenes at half the size."""

    model, ancestor = "barcode_locator_small", "barcode_locator"
    size_wh = (SCENE_PX // 2, SCENE_PX // 2)

    def sample(self, rng: Generator) -> tuple[Image, list[Region]]:
        image, regions = super().sample(rng)
        return halved(image), [region.moved(np.eye(2, 3) / 2) for region in regions]


def _any_label(rng: Generator) -> CodeLabel:
    bare = rng.random() < BARE_SHARE
    if rng.random() < 0.1:
        name = pick(rng, ["GS1-128", "GS1-128", "GS1-128", "ITF-14", "EAN-13"])
        return _in_rows(rng, *code_label(rng, name, random_symbol(rng, name), bare))
    if rng.random() < 0.55:
        code = random_code(rng, 0.8, matrix=True)
        (cutout, region), matrix = label(rng, code, bare), code.modules.ndim == 2
    else:
        name = pick(rng, [*FORMATS, *RETAIL, "UPC-E", *["DataMatrix"] * 5, "GS1-128", "DataBar Expanded Stacked"])
        (cutout, region), matrix = code_label(rng, name, random_symbol(rng, name), bare), name in MATRIX
    if bare and not matrix and rng.random() < 0.5:  # as on a shelf label, whose bars run to its edge
        cutout, region = _cut_close(cutout, region, int(rng.integers(8)))
    return CodeLabel(_bent(cutout, rng), [region], matrix)


def _cut_close(cutout: Image, region: Region, margin_px: int) -> tuple[Image, Region]:
    """With no more than that margin above and below the bars."""
    top = max(int(region.centre[1] - region.down[1]) - margin_px, 0)
    bottom = int(region.centre[1] + region.down[1]) + margin_px
    return cutout[top:bottom], replace(region, centre=region.centre - (0, top))


def _in_rows(rng: Generator, cutout: Image, region: Region) -> CodeLabel:
    """Two or three codes under each other, as on a case. A mirrored one stands in for another code."""
    row, region = _cut_close(cutout, region, int(rng.integers(8, 40)))
    rows = [row[:, :: pick(rng, [1, -1])], row[:, ::-1], row][: rng.integers(2, 4)]
    regions = [replace(region, centre=np.add(region.centre, (0, number * len(row)))) for number in range(len(rows))]
    return CodeLabel(np.vstack(rows), regions, matrix=False)


def _bent(cutout: Image, rng: Generator) -> Image:
    """Taper, a can's smile and wrinkles, none of which moves the middle."""
    height, width = cutout.shape[:2]
    u, v = np.meshgrid(*[np.linspace(-1, 1, 8, dtype=np.float32)] * 2)
    x = u * (1 + v * rng.normal(0, 0.04)) + noise(rng, (8, 8), (4, 4)) * rng.uniform(0, 0.015)
    y = v * (1 + u * rng.normal(0, 0.07)) + (u**2 - 0.3) * rng.normal(0, 0.04) * width / height
    source = cv2.resize(
        cv2.merge([(x + 1) * width / 2, (y + 1) * height / 2]).astype(np.float32), (width * 8 // 7, height * 8 // 7)
    )
    source = source[height // 14 :, width // 14 :][:height, :width]
    return cv2.remap(cutout, source[..., 0], source[..., 1], cv2.INTER_LINEAR)


def digit_logits(columns: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Symbol logits for each place, each place's log attention over the columns, and the kind's logits."""
    symbols, places, kind = columns[:, :, 0].split([SYMBOLS, PLACES, len(KINDS)], 1)
    attention = places.log_softmax(2)
    return attention.exp() @ symbols.transpose(1, 2), attention, kind.mean(2)


class ReaderRecipe(Recipe):
    model = "barcode_reader"
    size_wh = (256, 8)
    learning_rate = 4e-3

    def network(self) -> nn.Module:
        return BarcodeReader()

    @cached_property
    def _teacher(self) -> nn.Module | None:
        return self.teacher and load_network(TeacherRecipe(self.corpus), self.teacher)

    def batch(self, rng: Generator) -> dict[str, Array]:
        return stacked([strip(rng, self.size_wh) for _ in range(64)])

    def loss(self, outputs: dict[str, Tensor], batch: dict[str, Tensor]) -> Tensor:
        logits, attention, kind = digit_logits(outputs["columns"])
        ean, count = batch["kind"] == 0, attention.shape[2]
        apart = torch.arange(count, device=kind.device) + 0.5 - batch["places"][ean][..., None] * count
        placing = -((-(apart**2) / 1.2).softmax(2) * attention[ean]).sum(2).mean()
        reading = F.cross_entropy(logits[ean].flatten(0, 1), batch["symbols"][ean].flatten())
        if self._teacher:
            with torch.no_grad(), mixed_precision(kind.device):
                taught = self._teacher.to(kind.device)(as_input(batch["images"][ean]))["columns"]
            soft = (digit_logits(taught.float())[0] / TEMPERATURE).softmax(2).flatten(0, 1)
            copying = F.kl_div((logits[ean] / TEMPERATURE).log_softmax(2).flatten(0, 1), soft, reduction="batchmean")
            reading = HARD_SHARE * reading + (1 - HARD_SHARE) * TEMPERATURE**2 * copying
        return reading + 0.2 * placing + 0.4 * F.cross_entropy(kind, batch["kind"])


class TeacherRecipe(ReaderRecipe):
    def network(self) -> nn.Module:
        return BarcodeReader(width=128, depth=3)
