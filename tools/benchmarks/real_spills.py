"""Spills cut from real photos and laid on real clips. No renderer drew either."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.cameras.video import video_shots
from edge_app.core.arrays import Array, Box, Image
from edge_app.core.boxes import crop
from edge_app.core.images import read_image, resize
from edge_app.features.hazard.windows import part_of
from edge_app.render.paint import paste, pick, trim
from tools.training.labels import read_labels

FULL_HD = (1920, 1080)
OPEN_FLOOR: dict[str, list[Box]] = {
    "videos-mall/videos/mall-1.mp4": [(0.65, 0.5, 0.88, 0.92)],
    "videos-shops/videos/arcade-1.mp4": [(0.25, 0.5, 0.6, 0.9)],
    "videos-shops/videos/checkouts.mp4": [(0.28, 0.8, 0.6, 0.95)],
    "videos-shops/videos/concourse.mp4": [(0.1, 0.35, 0.9, 0.92)],
}
"""Where each clip shows floor, in shares of the frame. The boxes are model-labelled."""
PASSER_BY_LEVELS = 28
"""A pixel that differs by this much from the clip's median shows a person, who hides the spill."""
MOST_HIDDEN = 1 / 3
"""A spill is laid where people cover some of it in at most this share of the frames."""


@dataclass(frozen=True)
class RealSpill:
    """A cut-out with alpha, and the colour of the floor that it lay on."""

    cutout: Image
    floor_bgr: Array


def cut_spills(folder: Path) -> list[RealSpill]:
    """From each photo's box, whatever GrabCut parts from the floor around it."""
    cv2.setRNGSeed(0)
    spills = []
    for label in read_labels(folder):
        image, (x0, y0, x1, y1) = read_image(label.image), map(int, label.regions[0].box)
        mask = np.zeros(image.shape[:2], np.uint8)
        models = np.zeros((1, 65)), np.zeros((1, 65))
        cv2.grabCut(image, mask, (x0, y0, x1 - x0, y1 - y0), *models, 3, cv2.GC_INIT_WITH_RECT)
        inside = mask == cv2.GC_PR_FGD
        floor_bgr = np.median(crop(image, (x0, y0, x1, y1), 0.1)[~crop(inside, (x0, y0, x1, y1), 0.1)], axis=0)
        if inside.any():
            spills.append(RealSpill(trim(cv2.merge([image, cv2.blur(inside * np.uint8(255), (3, 3))])), floor_bgr))
    return spills


class Clip:
    """A fixed camera's frames, two a second, played back and forth for as long as is wanted."""

    def __init__(self, path: Path, most_frames: int | None = None):
        self.frames = [pixels() for (_, pixels), _ in zip(video_shots(path), range(most_frames or 10**6), strict=False)]

    def frame(self, number: int) -> Image:
        turn = number % (2 * len(self.frames) - 2)
        return self.frames[min(turn, 2 * len(self.frames) - 2 - turn)]

    @cached_property
    def empty(self) -> Image:
        """The scene without its people, at 1080p."""
        some = self.frames[:: max(len(self.frames) // 15, 1)]
        return cv2.resize(np.median(some, axis=0).astype(np.uint8), FULL_HD)


class LaidSpill:
    """One spill at a random place on a clip's floor, `share` of the frame wide and lit as that floor is."""

    def __init__(self, clip: Clip, open_floor: list[Box], spill: RealSpill, share: float, rng: Generator):
        tallness = float(np.clip(spill.cutout.shape[0] / spill.cutout.shape[1], 0.4, 0.8))
        wide, tall = round(share * FULL_HD[0]), round(share * FULL_HD[0] * tallness)
        while True:
            x0, y0, x1, y1 = pick(rng, open_floor)
            x, y = np.rint(rng.uniform((x0, y0), (x1, y1)) * FULL_HD - (wide / 2, tall / 2))
            self.box = x / FULL_HD[0], y / FULL_HD[1], (x + wide) / FULL_HD[0], (y + tall) / FULL_HD[1]
            self._floor = part_of(clip.empty, self.box)
            if np.mean([self._hidden(frame).any() for frame in clip.frames]) <= MOST_HIDDEN:
                break
        light = (self._floor.mean((0, 1)) / spill.floor_bgr) ** 0.5  # half is put down to the light, half to the floor
        self._cutout = cv2.transform(resize(spill.cutout, (wide, tall)), np.diag([*light, 1]))

    def _hidden(self, frame: Image) -> Array:
        return cv2.absdiff(part_of(frame, self.box), self._floor).max(2) > PASSER_BY_LEVELS  # type: ignore[no-any-return]

    def lay_on(self, frame: Image) -> None:
        cutout = self._cutout.copy()
        cutout[self._hidden(frame), 3] = 0
        paste(part_of(frame, self.box), cutout, 0, 0)
