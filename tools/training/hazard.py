"""Training the hazard map."""

from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from edge_app.core.arrays import Array, Image
from edge_app.core.boxes import crop
from edge_app.core.images import resize, shrink
from edge_app.render import fixtures, hazards
from edge_app.render.aisle import Room, draw_aisle, floor_texture, plain_wall
from edge_app.render.packs import made_up_pack
from edge_app.render.paint import log_uniform, photograph, pick, recolour
from edge_app.render.shelves import Bay
from tools.nets.edgelite import EdgeLite, PaperEdgeLite, PlainMobileNet
from tools.render.floors import DEBRIS, FLOOR, SPILL, UNKNOWN, Stage, guess_floor, passers_by
from tools.render.views import random_view, warp
from tools.training.corpus import photo
from tools.training.labels import Label
from tools.training.recipe import Recipe

BATCH = 16
AISLES_KEPT = 200


@cache
def small_photo(path: Path) -> Image:
    return shrink(photo(path), 512)


def labelled_truth(label: Label, image: Image, all_floor: bool) -> Array:
    """A box says only that its middle is a hazard; its corners and surroundings are unknown."""
    truth = np.zeros((3, *image.shape[:2]), np.uint8)
    truth[FLOOR] = 255 if all_floor else np.maximum(guess_floor(image), UNKNOWN)
    scale = image.shape[1] / photo(label.image).shape[1]
    for region in label.regions:
        for plane in truth:
            crop(plane, np.multiply(region.box, scale), 0.12)[:] = UNKNOWN
    for region in label.regions:
        x0, y0, x1, y1 = np.multiply(region.box, scale)
        share = 0.66 if region.kind == "spill" else 1
        middle = ((x0 + x1) / 2, (y0 + y1) / 2), ((x1 - x0) * share, (y1 - y0) * share), 0
        cv2.ellipse(truth[SPILL if region.kind == "spill" else DEBRIS], middle, (255,), -1)
    return truth


class HazardRecipe(Recipe):
    model = "hazard"
    size_wh = (256, 160)
    learning_rate = 1.5e-3
    backbone_share = 0.15

    def network(self) -> nn.Module:
        return EdgeLite()

    def _set(self, name: str) -> list[Label]:
        return self.corpus.labels(name, splits=("train", "val"))

    @cached_property
    def floors(self) -> list[Label]:
        return self._set("hazard/clean-floors")

    @cached_property
    def goods(self) -> list[Label]:
        return self.corpus.labels("shelf/student-shelves", "shelf/mexico-store", "shelf/thai-gaps")

    @cached_property
    def clips(self) -> list[list[Image]]:
        return self.corpus.clips("hazard/videos-intel", 40)

    @cached_property
    def people(self) -> list[Image]:
        return [cutout for frames in self.clips for cutout in passers_by(frames)]

    @cached_property
    def aisles(self) -> list[Room]:
        return []

    @cached_property
    def sources(self) -> list[tuple[float, Callable[[Generator], Stage]]]:
        def stills(labels: list[Label], all_floor: bool = False) -> Callable[[Generator], Stage]:
            def stage(rng: Generator) -> Stage:
                image = small_photo((label := pick(rng, labels)).image)
                return self._stage(rng, image, labelled_truth(label, image, all_floor), all_floor)

            return stage

        def unboxed(images: Callable[[Generator], Image], has_floor: bool) -> Callable[[Generator], Stage]:
            def stage(rng: Generator) -> Stage:
                truth = np.zeros((3, *(image := images(rng)).shape[:2]), np.uint8)
                if has_floor:
                    truth[FLOOR] = np.maximum(guess_floor(image), UNKNOWN)
                return self._stage(rng, image, truth, False)

            return stage

        shares = {"office-spills": 0.1, "corridor-litter": 0.06, "supermarket-aisles": 0.13, "store-spills": 0.025,
                  "wet-floor": 0.05}  # fmt: skip
        sets = [(share, self._set(f"hazard/{name}")) for name, share in shares.items()]
        sets.append((0.5, [label for label in self.corpus.own_labels if label.regions or label.hazard is False]))
        sources = [(0.4, self._rendered), *((share, stills(labels)) for share, labels in sets if labels)]
        if self.floors:
            sources.append((0.17, stills(self.floors, all_floor=True)))
        if self.clips:
            sources.append((0.07, unboxed(lambda rng: pick(rng, pick(rng, self.clips)), True)))
        close_ups = self.corpus.labels("shelf/grocery-store") + self.goods * 6
        if close_ups:
            sources.append((0.07, unboxed(lambda rng: small_photo(pick(rng, close_ups).image), False)))
        return sources

    def _pack(self, rng: Generator) -> Image:
        return (
            pick(rng, self.corpus.studio_packs)
            if self.corpus.studio_packs and rng.random() < 0.9
            else made_up_pack(rng)
        )

    def _goods(self, rng: Generator) -> Image:
        if self.goods and rng.random() < 0.93:
            return small_photo(pick(rng, self.goods).image)
        canvas = np.empty((256, 256, 3), np.uint8)
        Bay(rng, canvas, lambda: self._pack(rng)).stock(rng.uniform(40, 70))
        return canvas

    def _aisle(self, rng: Generator) -> Room:
        real = self.floors and rng.random() < 0.4
        ground = small_photo(pick(rng, self.floors).image) if real else floor_texture(rng)
        stocked = rng.random() < 0.65
        walls = [self._goods(rng) if rng.random() < (0.9 if stocked else 0.1) else plain_wall(rng) for _ in range(3)]
        camera_m = log_uniform(rng, 0.3, 4.2)
        pitch = rng.uniform(0, 0.35) + camera_m / 4.2 * rng.uniform(0.15, 1.1)
        return draw_aisle(rng, (self.size_wh[0] * 5 // 4, self.size_wh[1] * 5 // 4), ground, walls, camera_m, pitch)

    def _rendered(self, rng: Generator) -> Stage:
        room, size = pick(rng, self.aisles), self.size_wh
        floor = cv2.resize(room.floor.astype(np.uint8), size)
        scale, squash = cv2.resize(room.pixels_a_metre, size) * 0.8, cv2.resize(room.squash, size)
        truth = np.stack([floor * 0, floor * 0, floor * 255])
        return Stage(rng, Room(resize(room.image, size), floor > 0, scale, squash), truth)

    def _stage(self, rng: Generator, image: Image, truth: Array, from_above: bool) -> Stage:
        width, height = self.size_wh
        image = resize(image, (width * 5 // 4, height * 5 // 4))
        planes = cv2.resize(cv2.merge(list(truth)), image.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        view = random_view(rng, image, self.size_wh, log_uniform(rng, 0.72, 1.25), tilt=1.5)
        truth = cv2.warpPerspective(planes, view, self.size_wh, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
        truth = np.ascontiguousarray(truth.transpose(2, 0, 1))
        nearness = np.linspace(*((0.7, 1) if from_above else (-0.4, 1)), height).clip(0.15)[:, None].repeat(width, 1)
        scale, squash = nearness * rng.uniform(42, 145), nearness * rng.uniform(0.5, 1)
        return Stage(rng, Room(warp(image, view, self.size_wh), truth[FLOOR] == 255, scale, squash), truth)

    def _fixture(self, rng: Generator) -> tuple[Image, float]:
        chance = rng.random()
        if chance < 0.25 and self.people:
            return recolour(pick(rng, self.people), rng) if rng.random() < 0.5 else pick(rng, self.people), 1.7
        if chance < 0.58:
            return fixtures.person(rng), rng.uniform(1.2, 1.9)
        if chance < 0.7:
            return fixtures.trolley(rng), 1
        if chance < 0.87:
            return fixtures.furniture(rng), rng.uniform(0.7, 1.2)
        return fixtures.display(rng, self._goods(rng)), rng.uniform(0.8, 1.6)

    def sample(self, rng: Generator) -> tuple[Image, Array]:
        shares = np.array([share for share, _ in self.sources])
        stage = self.sources[rng.choice(len(shares), p=shares / shares.sum())][1](rng)
        if rng.random() < 0.35:
            stage.light()
        for _ in range(rng.poisson(0.3)):
            stage.sticker()
        for _ in range(rng.poisson(1.5)):
            stage.hang(pick(rng, [self._pack, fixtures.sticker, hazards.crumpled])(rng))
        for _ in range(rng.choice(4, p=(0.3, 0.35, 0.23, 0.12))):
            stage.soil(lambda: self._pack(rng))
        stage.stand([self._fixture(rng) for _ in range(pick(rng, [0, 0, 0, 0, 1, 1, 2, 3, 6]))])
        image = recolour(stage.room.image, rng) if rng.random() < 0.15 else stage.room.image
        return photograph(image, rng, 0.5), stage.truth

    def batch(self, rng: Generator) -> dict[str, Array]:
        # An aisle costs more to draw than to learn from, so each is dressed several times.
        self.aisles.extend(self._aisle(rng) for _ in range(2))
        del self.aisles[:-AISLES_KEPT]
        images, truths = zip(*(self.sample(rng) for _ in range(BATCH)), strict=True)
        return {"images": np.stack(images), "truth": np.stack(truths)[..., 1::2, 1::2]}

    def loss(self, outputs: dict[str, Tensor], batch: dict[str, Tensor]) -> Tensor:
        planes = (batch["truth"] == 255).float(), (batch["truth"] == UNKNOWN).float()
        shares = {name: 1 if name == "map" else 0.3 for name in outputs}
        return torch.stack([self._map_loss(outputs[name], *planes) * share for name, share in shares.items()]).sum()

    @staticmethod
    def _map_loss(logits: Tensor, present: Tensor, unknown: Tensor) -> Tensor:
        """One wrong cell is a false alarm, so each picture's worst clean cells count apart from the average."""
        cover, doubt = (F.adaptive_avg_pool2d(plane, logits.shape[2:]) for plane in (present, unknown))
        known = 1 - doubt[:, FLOOR]
        floor = F.binary_cross_entropy_with_logits(logits[:, FLOOR], cover[:, FLOOR] / known.clamp(min=0.01), known)
        logits, cover, doubt = logits[:, :FLOOR], cover[:, :FLOOR], doubt[:, :FLOOR]
        positive = (cover > 0.35 * cover.amax((2, 3), keepdim=True).clamp(min=1e-6)).float()
        near = F.max_pool2d(cover.amax(1, keepdim=True), 3, 1, 1) > 0
        clean = (cover + doubt == 0) * torch.where(near, 0.3, 1)
        misses = (F.softplus(-logits) * positive).sum((2, 3)) / (positive.sum((2, 3)) + 2)
        alarms = F.softplus(logits) * clean
        worst = (alarms * ~near).flatten(1)
        return (
            1.6 * misses.sum(1).mean() + 8 * alarms.mean() + worst.topk(min(6, worst.shape[1]))[0].mean() + 0.3 * floor
        )


class PlainRecipe(HazardRecipe):
    def network(self) -> nn.Module:
        return PlainMobileNet()


class PaperRecipe(HazardRecipe):
    size_wh = (224, 224)

    def network(self) -> nn.Module:
        return PaperEdgeLite()
