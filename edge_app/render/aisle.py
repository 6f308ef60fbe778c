"""An aisle in perspective, from any camera height between a robot's and a ceiling's."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.core.arrays import Array, Image
from edge_app.core.images import resize
from edge_app.render.paint import blend, colour, filled, log_uniform, noise, pick, shade

CEILING_M = 4.5


@dataclass
class Room:
    """A picture of a room, with what it takes to put things on its floor at the right size."""

    image: Image
    floor: Array
    """True where a pixel shows floor."""
    pixels_a_metre: Array
    squash: Array
    """How much lower than wide a circle on the floor looks at each pixel."""


def floor_texture(rng: Generator, side: int = 384) -> Image:
    """Tiles, planks, terrazzo or polished concrete, with the scuffs of a clean floor."""
    ground = np.array(colour(rng, (0, 60), (110, 245)) if rng.random() < 0.8 else colour(rng, (30, 150), (60, 220)))
    texture = filled((side, side), ground.tolist())
    if rng.random() < 0.7:
        columns = int(rng.integers(3, 12))
        rows = columns if rng.random() < 0.75 else 2
        tones = rng.normal(1, rng.uniform(0, 0.06), (rows, columns, 1)) * ground
        if rng.random() < 0.3:
            accent = (
                np.indices((rows, columns)).sum(0) % 2 == 0
                if rng.random() < 0.4
                else rng.random((rows, columns)) < 0.12
            )
            tones[accent] = colour(rng, (0, 180), (40, 220))
        texture = cv2.resize(tones.clip(0, 255).astype(np.uint8), (side, side), interpolation=cv2.INTER_NEAREST)
        grout, wide = (ground * rng.uniform(0.35, 1.15)).tolist(), int(rng.integers(1, 3))
        for x in np.linspace(0, side, columns + 1).astype(int).tolist():
            cv2.line(texture, (x, 0), (x, side), grout, wide)
        for y in np.linspace(0, side, rows + 1).astype(int).tolist():
            cv2.line(texture, (0, y), (side, y), grout, wide)
    gain = 1 + noise(rng, (side, side), (9, 9)) * rng.uniform(0, 0.05)
    gain += noise(rng, (side, side), pick(rng, [(190, 190), (120, 120), (90, 8), (40, 40)])) * log_uniform(
        rng, 0.01, 0.14
    )
    for _ in range(rng.poisson(5)):
        start = rng.random(2) * side
        end = start + rng.normal(0, 10, 2)
        cv2.line(gain, start.astype(int).tolist(), end.astype(int).tolist(), (rng.uniform(0.65, 0.9),), 1)
    return shade(texture, gain)


def plain_wall(rng: Generator, side: int = 256) -> Image:
    """Paint or panels, with doors and a skirting board."""
    wall = filled((side, side), colour(rng, (0, 120), (70, 250)))
    for _ in range(rng.integers(4)):
        x, top = int(rng.integers(side)), int(rng.integers(side // 2))
        paint = (255, 255, 255) if rng.random() < 0.2 else colour(rng)
        cv2.rectangle(wall, (x, top), (x + int(rng.integers(4, 70)), pick(rng, [side, side, top + 70])), paint, -1)
    return shade(wall, 1 + noise(rng, (32, 32), (9, 3)) * 0.07)


def _sample(texture: Image, u: Array, v: Array) -> Image:
    """`u` and `v` are in whole textures, which repeat mirrored."""
    x, y = (abs(value - 2 * np.rint(value / 2)) for value in (u, v))
    return cv2.remap(texture, x * (texture.shape[1] - 1), y * (texture.shape[0] - 1), cv2.INTER_LINEAR)


def draw_aisle(
    rng: Generator,
    size_wh: tuple[int, int],
    ground: Image,
    walls: list[Image],
    camera_m: float,
    pitch: float,
    zoom: float = 1,
) -> Room:
    """`walls` are the left, right and far textures; `pitch` is how far the camera looks down, in radians.

    A `zoom` above 1 gives a tile out of a larger frame.
    """
    focal, yaw = size_wh[0] * rng.uniform(0.55, 1.1) * zoom, rng.normal(0, 0.35)
    x, y = np.meshgrid(*[(np.arange(n, dtype=np.float32) - n / 2 + 0.5) / float(focal) for n in size_wh])
    sin, cos, sin_yaw, cos_yaw = (float(f(angle)) for angle in (pitch, yaw) for f in (np.sin, np.cos))
    up, ahead = -y * cos - sin + 1e-6, cos - y * sin
    right, ahead = x * cos_yaw + ahead * sin_yaw + 1e-6, ahead * cos_yaw - x * sin_yaw
    left_m, right_m = (log_uniform(rng, 0.6, 2.5) + camera_m * rng.uniform(0, 0.5) for _ in range(2))
    to_side = np.where(right < 0, -left_m / right, right_m / right)
    to_far = rng.uniform(2, 12) / np.maximum(ahead, 1e-4) * (1 + camera_m / 3)
    reach = np.minimum(to_side, to_far)
    level = camera_m + reach * up
    floor = level < 0

    # Below the floor lies the mirror image of the room, which is what a glossy floor reflects.
    tall, skirting = rng.uniform(1.7, 2.4) if rng.random() < 0.5 else CEILING_M, rng.uniform(0.03, 0.18)
    which = np.where(to_far < to_side, 2, right > 0).astype(np.float32)
    along = np.where(which == 2, right, ahead) * reach / rng.uniform(1.5, 3)
    atlas = np.vstack([resize(wall, (256, 256)) for wall in walls])
    room = _sample(atlas, along, (which + 0.01 + 0.98 * abs(1 - abs(level) / 2 % 2)) / 3)
    room = blend(room, filled(size_wh, colour(rng, (0, 90), (15, 200))), (abs(level) < skirting) * np.uint8(255))
    to_ceiling = (np.sign(up) * CEILING_M - camera_m) / up
    ceiling = filled((64, 64), colour(rng, (0, 30), (60, 190)))
    ceiling[: rng.integers(8, 64), : rng.integers(3, 14)] = 255
    spacing = rng.uniform(1, 2.5)
    above = _sample(ceiling, right * to_ceiling / spacing + rng.random(), ahead * to_ceiling / spacing)
    room = blend(room, above, (abs(level) > tall) * np.uint8(255))

    distance, span = camera_m / np.maximum(-up, 1e-3), rng.uniform(1.2, 4)
    surface = _sample(ground, right * distance / span + rng.random(), ahead * distance / span + rng.random())
    squash = np.clip(-up / np.sqrt(1 + x * x + y * y), 0.05, 1)
    too_fine = np.clip(distance / focal / squash * ground.shape[0] / span / 5 - 0.3, 0, 1)
    surface = blend(surface, cv2.blur(surface, (9, 5)), (too_fine * 255).astype(np.uint8))
    mirror = cv2.blur(room, (int(rng.integers(2, 12)), int(rng.integers(4, 30))))
    gloss = rng.uniform(0, 0.75) * (0.25 + 0.75 * (1 - squash) ** 2)
    surface = blend(surface, mirror, (gloss * 255).astype(np.uint8))
    lamps = cv2.blur(
        (cv2.extractChannel(room, 0) > 250) * np.uint8(255), (int(rng.integers(3, 14)), int(rng.integers(3, 30)))
    )
    surface = cv2.addWeighted(surface, 1, cv2.merge([lamps] * 3), rng.uniform(0, 0.6) * (rng.random() < 0.6), 0)
    surface = shade(surface, 1 - rng.uniform(0, 0.5) * np.exp(-abs(level) * 5))
    return Room(blend(room, surface, floor * np.uint8(255)), floor, focal / distance, squash)
