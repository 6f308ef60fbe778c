"""Training pictures for the hazard model: real and rendered rooms, furnished and then perhaps soiled."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.core.arrays import Array, Image
from edge_app.core.images import resize
from edge_app.render import hazards
from edge_app.render.aisle import Room
from edge_app.render.paint import colour, log_uniform, noise, paste, pick, shade, trim
from tools.render import floor_marks, wrecks

SPILL, DEBRIS, FLOOR = range(3)
UNKNOWN = 128
FAINTEST = 5
"""Grey levels. A drawn hazard that changes the floor by less may not be visible, so it is no example of one."""


def guess_floor(image: Image) -> Array:
    """The smooth area that joins the bottom middle of a photo and has about its colour."""
    small = cv2.cvtColor(cv2.medianBlur(resize(image, (96, 64)), 5), cv2.COLOR_BGR2Lab).astype(np.float32)
    seed = np.median(small[54:, 36:60], axis=(0, 1))
    alike = (np.linalg.norm((small - seed) * (0.3, 1, 1), axis=2) < 11).astype(np.uint8)
    alike[:26] = 0
    parts = cv2.connectedComponents(cv2.morphologyEx(alike, cv2.MORPH_OPEN, np.ones((4, 4))))[1]
    floor = (parts == np.median(parts[54:, 36:60])) & (parts > 0)
    return cv2.resize(floor.astype(np.uint8) * 255, image.shape[1::-1], interpolation=cv2.INTER_NEAREST)


def tiled_wall(rng: Generator, side: int) -> Image:
    """Mosaic, bricks or lockers: rows of like boxes that are no packs."""
    wide, ground = int(rng.integers(20, 70)), np.array(colour(rng, (0, 90), (70, 240)))
    tall, joint, shift = int(wide * pick(rng, [1, 1, 1, 0.5, 2])), int(rng.integers(1, 4)), pick(rng, [0, 0, wide // 2])
    gain, spread = np.full((tall, wide), rng.uniform(0.2, 1.3), np.float32), rng.uniform(0, 0.15)
    gain[joint:-joint, joint:-joint] = 1 + noise(rng, (wide - 2 * joint, tall - 2 * joint), (3, 4)) * rng.uniform(
        0, 0.15
    )
    gain[joint : 2 * joint + 1, joint:-joint] *= rng.uniform(0.8, 1.6)  # the bevel
    tones = rng.normal(1, spread, (side // tall + 1, side // wide + 2, 1)) * ground
    tones[rng.random(tones.shape[:2]) < rng.uniform(-0.1, 0.15)] = colour(rng)
    rows = [np.roll(np.kron(row[None], gain[..., None]), number % 2 * shift, 1) for number, row in enumerate(tones)]
    return np.vstack(rows)[:side, :side].clip(0, 255).astype(np.uint8)


def passers_by(frames: list[Image]) -> list[Image]:
    """Cut-outs of whatever moves in a fixed camera's frames."""
    still, found = np.median(frames, axis=0).astype(np.uint8), []
    for frame in frames:
        moved = cv2.morphologyEx(
            (cv2.absdiff(frame, still).max(2) > 28) * np.uint8(255), cv2.MORPH_CLOSE, np.ones((5, 5))
        )
        _, parts, stats, _ = cv2.connectedComponentsWithStats(cv2.morphologyEx(moved, cv2.MORPH_OPEN, np.ones((3, 3))))
        for index, (_, _, wide, tall, area) in enumerate(stats[1:], 1):
            if tall > 50 and 1.5 < tall / wide < 4.5 and area > 0.4 * wide * tall:
                found.append(trim(cv2.merge([frame, cv2.blur((parts == index) * np.uint8(255), (2, 2))])).copy())
    return found


@dataclass
class Stage:
    """A room being dressed. `truth` has a byte plane for spill, debris and floor: 0, 255 or `UNKNOWN`."""

    rng: Generator
    room: Room
    truth: Array

    def _spot(self) -> tuple[int, int, float, float] | None:
        """A random place on clear floor, with its pixels a metre and its squash."""
        places = np.argwhere(((self.truth[FLOOR] == 255) & self.room.floor)[4:-4:4, 4:-4:4])
        if len(places) < 30:
            return None
        y, x = places[self.rng.integers(len(places))] * 4 + 4
        return x, y, float(self.room.pixels_a_metre[y, x]), float(self.room.squash[y, x])

    def light(self) -> None:
        """Shadows, pools of sun and lamp glare."""
        rng, image = self.rng, self.room.image
        height, width = image.shape[:2]
        gain: Array = np.ones((height // 2, width // 2), np.float32)
        for _ in range(rng.integers(1, 4)):
            middle = rng.random(2) * (width, height) / 2
            shape = cv2.convexHull((middle + rng.normal(0, rng.uniform(3, 30, 2), (4, 2))).astype(np.int32))
            cv2.fillConvexPoly(gain, shape, (pick(rng, [rng.uniform(0.5, 0.9), rng.uniform(1.1, 1.7)]),))
        blur = int(rng.integers(2, 12))
        gain = cv2.blur(gain, (blur, blur))
        if rng.random() < 0.4:
            gain = gain + np.maximum(noise(rng, (width // 2, height // 2), (12, 4)) - 1.2, 0) * rng.uniform(0.3, 1)
        image[:] = shade(image, 1 + (gain - 1) * self.room.floor[::2, ::2])

    def _area(self, metres: tuple[float, float], least_px: int, flat: bool) -> tuple[slice, slice] | None:
        """The pixels that a thing of a width between `metres` takes at a random place on the floor."""
        if not (spot := self._spot()):
            return None
        x, y, scale, squash = spot
        wide = np.clip(scale * log_uniform(self.rng, *metres), least_px, self.truth.shape[2] * 1.3)
        tall = max(wide * max(squash, 0.25 if flat else 0.7) * self.rng.uniform(0.75, 1.3), 9)
        return np.s_[max(int(y - tall / 2), 0) : int(y + tall / 2), max(int(x - wide / 2), 0) : int(x + wide / 2)]

    def decorate(self) -> None:
        """Add one thing that belongs on a clean floor."""
        draw, metres = pick(self.rng, [
            (floor_marks.inlay, (0.3, 2)), (floor_marks.inlay, (1, 6)), (floor_marks.graphic, (0.15, 1.2)),
            (floor_marks.reflection, (0.3, 2)), (floor_marks.wear, (0.3, 1.5)),
        ])  # fmt: skip
        if area := self._area(metres, 14, flat=True):
            patch = self.room.image[area].copy()
            draw(patch, self.rng)
            np.copyto(self.room.image[area], patch, where=(self.truth[FLOOR][area] > 0)[..., None])

    def hang(self, thing: Image) -> None:
        """Put something where there is no floor, as a switch, a sign or goods on a hook are."""
        size = self.rng.integers(5, 30, 2)
        x, y = self.rng.integers(self.truth.shape[2] - 40), self.rng.integers(self.truth.shape[1] - 50)
        if not self.truth[:, y : y + size[1] + 14, x : x + size[0]].any():
            paste(self.room.image, resize(thing, (int(size[0]), int(size[1]))), int(x), int(y))

    def stand(self, things: list[tuple[Image, float]]) -> None:
        """Stand cut-outs of the given heights in metres on the floor, far ones first."""
        image, rng = self.room.image, self.rng
        placed = [(spot, *thing) for thing in things if (spot := self._spot())]
        for (x, y, scale, squash), cutout, metres in sorted(placed, key=lambda item: item[0][1]):
            tall = float(np.clip(scale * metres, 16, 600))
            wide = max(int(tall * cutout.shape[1] / cutout.shape[0]), 4)
            cutout = resize(cutout, (wide, int(tall * np.sqrt(1 - 0.65 * squash**2))))
            tall, left = cutout.shape[0], x - wide // 2
            if rng.random() < 0.12:  # so near that the frame cuts off its feet
                y = len(image) + int(tall * rng.uniform(0, 0.8))
            shadow = np.zeros((16, 16, 4), np.uint8)
            cv2.circle(shadow, (8, 8), 5, (0, 0, 0, int(rng.integers(0, 150))), -1)
            deep = max(int(wide * squash), 3)
            paste(image, cv2.resize(cv2.blur(shadow, (5, 5)), (wide * 2, deep)), x - wide, y - deep // 2)
            if rng.random() < 0.4:
                paste(image, fade_down(cv2.blur(cutout[::-1], (3, 7)), rng.uniform(0.1, 0.45)), left, y)
            paste(image, cutout, left, y - tall)
            cover = np.zeros_like(image)
            paste(cover, cv2.merge([cutout[..., 3]] * 4), left, y - tall)
            self.truth[:, cover[..., 0] > 127] = 0

    def soil(self, pack: Callable[[], Image]) -> None:
        """Add one hazard."""
        rng, room = self.rng, self.room.image

        def mirroring(patch: Image, rng: Generator) -> Array:
            return hazards.water(patch, rng, room[rng.integers(40, len(room)) :: -1], wrecks.splash(rng))

        # Each row is a brush's share of the hazards, its kind, and its range of widths in metres.
        brushes: list[tuple[float, int, tuple[float, float], Callable[[Image, Generator], Array]]] = [
            (0.12, SPILL, (0.2, 2), hazards.liquid),
            (0.24, SPILL, (0.2, 2.5), wrecks.splashed),
            (0.11, SPILL, (0.6, 3), hazards.water),
            (0.11, SPILL, (0.8, 3.5), mirroring),
            (0.05, SPILL, (0.3, 1.1), hazards.powder),
            (0.11, SPILL, (0.6, 5), lambda patch, rng: wrecks.wreck(patch, rng, pack)),
            (0.08, DEBRIS, (0.4, 1.1), hazards.fragments),
            (0.03, DEBRIS, (0.5, 1.2), hazards.cord),
            (0.02, DEBRIS, (0.19, 0.7), lambda patch, rng: hazards.fallen(patch, rng, hazards.carton(rng), True)),
            (0.04, DEBRIS, (0.15, 0.45), lambda patch, rng: hazards.fallen(patch, rng, hazards.crumpled(rng))),
            (0.09, DEBRIS, (0.18, 0.55), lambda patch, rng: hazards.fallen(patch, rng, pack())),
        ]
        _, kind, metres, brush = brushes[rng.choice(len(brushes), p=[row[0] for row in brushes])]
        least_px = 48 if metres[0] > 0.55 else 22 if kind == SPILL else 16
        area = self._area(metres, least_px, flat=metres[0] >= 0.2)
        if not area or (self.truth[FLOOR][area] == 255).mean() < 0.35:
            return
        patch = room[area].copy()
        on_floor = self.truth[FLOOR][area] > 0
        mask = (brush(patch, rng) > 100) & on_floor
        if mask.any():
            visible = cv2.absdiff(patch, room[area])[mask].mean() >= FAINTEST
            np.copyto(room[area], patch, where=on_floor[..., None])
            self.truth[kind][area][mask] = 255 if visible else UNKNOWN


def fade_down(cutout: Image, share: float) -> Image:
    cutout[..., 3] = cutout[..., 3] * np.linspace(share, 0, len(cutout))[:, None]
    return cutout
