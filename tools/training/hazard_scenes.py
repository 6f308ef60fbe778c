"""The pictures that both hazard models learn from: whole frames and tiles of them, real and rendered."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.core.arrays import Array, Image
from edge_app.core.boxes import crop
from edge_app.core.images import read_image, resize, shrink
from edge_app.render import fixtures, hazards
from edge_app.render.aisle import Room, draw_aisle, floor_texture, plain_wall
from edge_app.render.packs import made_up_pack
from edge_app.render.paint import log_uniform, photograph, pick, recolour, shade
from edge_app.render.shelves import Bay
from tools.render import counters
from tools.render.floors import DEBRIS, FLOOR, SPILL, UNKNOWN, Stage, guess_floor, passers_by
from tools.render.views import random_view, warp
from tools.training.corpus import Corpus
from tools.training.labels import Label

SIZE_WH = (320, 200)
"""Large enough for the quick model's width and nearly for the expert's height."""
AISLES_KEPT, NEW_AISLE_SHARE = 100, 0.3
"""An aisle costs more to draw than to learn from, so each is dressed several times."""
RENDERED, OWN = "rendered", "own"
PHOTO_SHARES = {
    "hazard/office-spills": 0.08,
    "hazard/corridor-litter": 0.05,
    "hazard/clean-floors": 0.17,
    "hazard/supermarket-aisles": 0.09,
    "hazard/wet-floor": 0.045,
}
"""How often each set is drawn from, against 0.36 for rendered aisles. `store-spills` is kept for the benchmark."""
SHELF_SETS = ("shelf/student-shelves", "shelf/mexico-store", "shelf/thai-gaps")


@cache
def small_photo(path: Path) -> tuple[Image, float]:
    """A photo at the size that scenes need, and the scale that brought it there."""
    small = shrink(whole := read_image(path), 512)
    return small, small.shape[1] / whole.shape[1]


def labelled_truth(label: Label, all_floor: bool) -> Array:
    """A box says only that its middle is a hazard; its corners and surroundings are unknown."""
    image, scale = small_photo(label.image)
    truth = np.zeros((3, *image.shape[:2]), np.uint8)
    truth[FLOOR] = 255 if all_floor else np.maximum(guess_floor(image), UNKNOWN)
    for region in label.regions:
        for plane in truth:
            crop(plane, np.multiply(region.box, scale), 0.12)[:] = UNKNOWN
    for region in label.regions:
        x0, y0, x1, y1 = np.multiply(region.box, scale)
        share = 0.66 if region.kind == "spill" else 1
        middle = ((x0 + x1) / 2, (y0 + y1) / 2), ((x1 - x0) * share, (y1 - y0) * share), 0
        cv2.ellipse(truth[SPILL if region.kind == "spill" else DEBRIS], middle, (255,), -1)
    return truth


def as_a_camera_gives(image: Image, rng: Generator) -> Image:
    """Now and then: lamp flicker, dim light, night mode, or an enlarged piece of a coarse frame."""
    if rng.random() < 0.1:
        phase = np.linspace(0, rng.uniform(2, 30), 64) + rng.uniform(0, 7)
        image = shade(image, 1 + rng.uniform(0.05, 0.25) * np.sin(phase)[:, None])
    if rng.random() < 0.18:
        coarse = shrink(image, int(rng.integers(100, 200)))
        image = cv2.resize(photograph(coarse, rng, 0.9), SIZE_WH)
    else:
        image = photograph(image, rng, 0.5)
    if rng.random() < 0.08:
        image = cv2.convertScaleAbs(image, alpha=rng.uniform(0.25, 0.6))
    if rng.random() < 0.1:
        image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return image


class FloorScenes:
    """Draws a floor from one of the corpus's sources, furnishes it, and soils it more often than not."""

    def __init__(self, corpus: Corpus):
        self.corpus = corpus
        self._aisles: list[Room] = []

    def draw(self, rng: Generator) -> tuple[str, Image, Array]:
        """The name of the source, the picture, and its planes of truth."""
        names = list(self._sources)
        shares = np.array([share for share, _ in self._sources.values()])
        name = names[rng.choice(len(names), p=shares / shares.sum())]
        stage = self._sources[name][1](rng)
        for _ in range(rng.poisson(1.1)):
            stage.decorate()
        if rng.random() < 0.35:
            stage.light()
        for _ in range(rng.poisson(1.5)):
            stage.hang(pick(rng, [self._pack, fixtures.sticker, hazards.crumpled])(rng))
        for _ in range(rng.choice(4, p=(0.33, 0.35, 0.21, 0.11))):
            stage.soil(lambda: self._pack(rng))
        stage.stand([self._fixture(rng) for _ in range(pick(rng, [0, 0, 0, 1, 1, 1, 2, 3, 6]))])
        image = recolour(stage.room.image, rng) if rng.random() < 0.15 else stage.room.image
        return name, as_a_camera_gives(image, rng), stage.truth

    @cached_property
    def _sources(self) -> dict[str, tuple[float, Callable[[Generator], Stage]]]:
        sources: dict[str, tuple[float, Callable[[Generator], Stage]]] = {RENDERED: (0.36, self._rendered)}
        for name, share in PHOTO_SHARES.items():
            if labels := self.corpus.labels(name, splits=("train", "val")):
                sources[name] = share, partial(self._labelled, labels, name == "hazard/clean-floors")
        if own := [label for label in self.corpus.own_labels if label.regions or label.hazard is False]:
            sources[OWN] = 0.5, partial(self._labelled, own, False)
        if self._clips:
            sources["hazard/videos-intel"] = 0.09, self._from_clip
        if close_ups := self.corpus.labels("shelf/grocery-store") + self._goods * 8:
            sources["shelves"] = 0.09, partial(self._without_floor, close_ups)
        return sources

    @cached_property
    def _floors(self) -> list[Label]:
        return self.corpus.labels("hazard/clean-floors", splits=("train", "val"))

    @cached_property
    def _goods(self) -> list[Label]:
        return self.corpus.labels(*SHELF_SETS)

    @cached_property
    def _clips(self) -> list[list[Image]]:
        return self.corpus.clips("hazard/videos-intel", 40)

    @cached_property
    def _people(self) -> list[Image]:
        return [cutout for frames in self._clips for cutout in passers_by(frames)]

    def _pack(self, rng: Generator) -> Image:
        real = self.corpus.studio_packs and rng.random() < 0.9
        return pick(rng, self.corpus.studio_packs) if real else made_up_pack(rng)

    def _shelving(self, rng: Generator) -> Image:
        if self._goods and rng.random() < 0.93:
            return small_photo(pick(rng, self._goods).image)[0]
        canvas = np.empty((256, 256, 3), np.uint8)
        Bay(rng, canvas, lambda: self._pack(rng)).stock(rng.uniform(40, 70))
        return canvas

    def _aisle(self, rng: Generator) -> Room:
        real = self._floors and rng.random() < 0.4
        ground = small_photo(pick(rng, self._floors).image)[0] if real else floor_texture(rng)
        stocked_share = 0.9 if rng.random() < 0.65 else 0.1
        walls = [self._shelving(rng) if rng.random() < stocked_share else plain_wall(rng) for _ in range(3)]
        if rng.random() < 0.3:  # a tile of a ceiling camera's frame
            camera_m, pitch, zoom = rng.uniform(2.4, 4.2), rng.uniform(0.3, 1.2), rng.uniform(1.5, 4)
        else:
            camera_m, zoom = log_uniform(rng, 0.3, 4.2), 1
            pitch = rng.uniform(0, 0.35) + camera_m / 4.2 * rng.uniform(0.15, 1.1)
        return draw_aisle(rng, (SIZE_WH[0] * 5 // 4, SIZE_WH[1] * 5 // 4), ground, walls, camera_m, pitch, zoom)

    def _rendered(self, rng: Generator) -> Stage:
        if not self._aisles or rng.random() < NEW_AISLE_SHARE:
            self._aisles = [*self._aisles[-AISLES_KEPT:], self._aisle(rng)]
        room = pick(rng, self._aisles)
        floor = cv2.resize(room.floor.astype(np.uint8), SIZE_WH)
        scale, squash = cv2.resize(room.pixels_a_metre, SIZE_WH) * 0.8, cv2.resize(room.squash, SIZE_WH)
        truth = np.stack([floor * 0, floor * 0, floor * 255])
        return Stage(rng, Room(resize(room.image, SIZE_WH), floor > 0, scale, squash), truth)

    def _labelled(self, labels: list[Label], all_floor: bool, rng: Generator) -> Stage:
        label = pick(rng, labels)
        return _staged(rng, small_photo(label.image)[0], labelled_truth(label, all_floor), all_floor)

    def _from_clip(self, rng: Generator) -> Stage:
        image = pick(rng, pick(rng, self._clips))
        truth = np.zeros((3, *image.shape[:2]), np.uint8)
        truth[FLOOR] = np.maximum(guess_floor(image), UNKNOWN)
        return _staged(rng, image, truth, False)

    def _without_floor(self, labels: list[Label], rng: Generator) -> Stage:
        image = small_photo(pick(rng, labels).image)[0]
        return _staged(rng, image, np.zeros((3, *image.shape[:2]), np.uint8), False)

    def _fixture(self, rng: Generator) -> tuple[Image, float]:
        """Something that stands on a floor, and its height in metres."""
        chance = rng.random()
        if chance < 0.25 and self._people:
            person = pick(rng, self._people)
            return recolour(person, rng) if rng.random() < 0.5 else person, 1.7
        if chance < 0.47:
            return fixtures.person(rng), rng.uniform(1.2, 1.9)
        if chance < 0.6:
            return counters.loaded_trolley(rng, lambda: self._pack(rng)), rng.uniform(0.8, 1.3)
        if chance < 0.78:
            return counters.counter(rng, lambda: self._pack(rng)), rng.uniform(0.8, 1.8)
        if chance < 0.88:
            return fixtures.furniture(rng), rng.uniform(0.7, 1.2)
        goods = crop(shelving := self._shelving(rng), np.array([0, 0, *shelving.shape[1::-1]]), -rng.uniform(0, 0.4))
        return fixtures.display(rng, goods), rng.uniform(0.5, 1.6)


def _staged(rng: Generator, image: Image, truth: Array, from_above: bool) -> Stage:
    """A random view of a photo, with a guess at its perspective. One view in three is a tile of it."""
    width, height = SIZE_WH
    image = resize(image, (width * 3 // 2, height * 3 // 2))
    planes = cv2.resize(cv2.merge(list(truth)), image.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    zoom = log_uniform(rng, 1, 2.4) if rng.random() < 0.33 else log_uniform(rng, 0.6, 1)
    view = random_view(rng, image, SIZE_WH, zoom, tilt=1.5)
    truth = cv2.warpPerspective(planes, view, SIZE_WH, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
    truth = np.ascontiguousarray(truth.transpose(2, 0, 1))
    nearness = np.linspace(*((0.7, 1) if from_above else (-0.4, 1)), height).clip(0.15)[:, None].repeat(width, 1)
    scale, squash = nearness * rng.uniform(50, 180), nearness * rng.uniform(0.5, 1)
    return Stage(rng, Room(warp(image, view, SIZE_WH), truth[FLOOR] == 255, scale, squash), truth)
