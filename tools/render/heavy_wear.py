"""The worst that a shelf does to a pack's picture. Training uses it; a catalogue's references are worn more lightly."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.catalog.wear import wear
from edge_app.core.arrays import Image
from edge_app.core.images import resize
from edge_app.render.paint import colour, filled, log_uniform, noise, pick, shade, word, write

CARDBOARD_BGR = (95, 135, 170)
FLASH_BGR = ((20, 210, 250), (30, 30, 215), (240, 240, 240), (20, 130, 250))
"""Yellow, red, white and orange: the colours of offers."""


def wear_heavily(cutout: Image, rng: Generator, side: int, clutter: Sequence[Image] = ()) -> Image:
    """One square crop of the pack, with a random few of the faults that make packs hard to name."""
    pack = resize(cutout, (side, side))
    if rng.random() < 0.2:
        pack = _redesigned(pack, rng)
    if rng.random() < 0.25:
        pack = _with_flash(pack, rng)
    pose = rng.random()
    if pose < 0.2:
        pack = _turned_tin(pack, rng)
    elif pose < 0.5:
        pack = _from_the_side(pack, rng)
    if rng.random() < 0.25:
        pack = _cut_off(pack, rng)
    if rng.random() < 0.04:  # lying down
        pack = np.ascontiguousarray(np.rot90(pack, pick(rng, [1, 3])))
    if rng.random() < 0.25:
        pack = _creased(pack, rng)
    view = wear(pack, rng, side, clutter)
    if rng.random() < 0.25:
        view = _in_a_tray(view, cutout, rng)
    if rng.random() < 0.15:  # a robot that does not stop
        view = cv2.blur(view, (max(int(side * rng.uniform(0.03, 0.16)), 1), 1))
    return _far_away(view, rng) if rng.random() < 0.6 else view


def _redesigned(pack: Image, rng: Generator) -> Image:
    """The same logo and picture, at other heights and sizes."""
    side = len(pack)
    steps = np.exp(rng.normal(0, 0.35, 4)).cumsum()
    rows = np.interp(np.arange(side), np.linspace(0, side - 1, 5), np.append(0, steps / steps[-1] * (side - 1)))
    redrawn = pack.copy()
    redrawn[..., :3] = pack[rows.astype(int), :, :3]
    return redrawn


def _with_flash(pack: Image, rng: Generator) -> Image:
    """A round sticker, or a band across the top, that announces an offer."""
    side, print_bgr = len(pack), np.ascontiguousarray(pack[..., :3])
    ground = pick(rng, FLASH_BGR) if rng.random() < 0.7 else colour(rng)
    if rng.random() < 0.5:
        radius = int(side * rng.uniform(0.1, 0.2))
        x, y = (rng.uniform(0.15, 0.85, 2) * side).astype(int).tolist()
        cv2.circle(print_bgr, (x, y), radius, ground, -1, cv2.LINE_AA)
        write(print_bgr, word(rng, 3), (x - 0.7 * radius, y - 0.4 * radius, 1.4 * radius, 0.8 * radius), colour(rng))
    else:
        height = int(side * rng.uniform(0.1, 0.22))
        print_bgr[:height] = ground
        write(print_bgr, word(rng, 8), (0.1 * side, 0.2 * height, 0.8 * side, 0.7 * height), colour(rng))
    return cv2.merge([print_bgr, pack[..., 3]])


def _turned_tin(pack: Image, rng: Generator) -> Image:
    """The label wraps a cylinder that is turned; what comes round from the back is its edge, mirrored."""
    side = len(pack)
    angles = np.arcsin(np.linspace(-1, 1, side)) + rng.normal(0, 0.5)
    columns = (np.sin(angles) * 0.94 + 1) / 2 * (side - 1)
    turned = pack.copy()
    turned[..., :3] = pack[:, columns.astype(int), :3]
    return turned


def _from_the_side(pack: Image, rng: Generator) -> Image:
    """The front is narrowed, and beside or above it shows another face in the pack's own colours."""
    quarter_turns = pick(rng, [0, 0, 2, 2, 1])
    pack = np.rot90(pack, quarter_turns)
    side = len(pack)
    depth = int(side * rng.uniform(0.1, 0.45))
    inner = pack[side // 8 : -side // 8, side // 8 : -side // 8]
    if rng.random() < 0.5:  # the logo again, running along the face
        face = np.rot90(inner[: int(len(inner) * rng.uniform(0.3, 0.8))])
    else:
        face = resize(np.ascontiguousarray(inner[:, : side // 6]), (3, int(rng.integers(3, 16))))
    face = shade(resize(np.ascontiguousarray(face), (depth, side)), np.full((1, 1), rng.uniform(0.45, 1.05)))
    front = resize(np.ascontiguousarray(pack), (side - depth, side))
    return np.ascontiguousarray(np.rot90(np.hstack([face, front]), -quarter_turns))


def _cut_off(pack: Image, rng: Generator) -> Image:
    """Part of it is hidden, most often the bottom. `wear` may hide as much again."""
    kept = int(len(pack) * rng.uniform(0.55, 0.9))
    part = pick(rng, [pack[:kept], pack[:kept], pack[-kept:], pack[:, :kept], pack[:, -kept:]])
    return resize(np.ascontiguousarray(part), pack.shape[1::-1])


def _creased(pack: Image, rng: Generator) -> Image:
    folds = abs(noise(rng, (48, 48), (int(rng.integers(3, 9)), int(rng.integers(3, 9)))))
    return shade(pack, 0.85 + np.exp(-folds * 6) * rng.uniform(0.3, 1))


def _in_a_tray(view: Image, cutout: Image, rng: Generator) -> Image:
    """The tray's lip hides the bottom. It is plain, or printed with a strip of the pack's own artwork."""
    side = len(view)
    height = int(side * rng.uniform(0.12, 0.38))
    if rng.random() < 0.5:
        top = int(len(cutout) * rng.uniform(0.1, 0.5))
        strip = cutout[top : top + max(len(cutout) // 3, 1), :, :3]
        lip = resize(np.ascontiguousarray(strip), (side, height))
    else:
        lip = filled((side, height), pick(rng, [CARDBOARD_BGR, (225, 225, 225), colour(rng)]))
        write(lip, word(rng, 6), (0.15 * side, 0.25 * height, 0.6 * side, 0.5 * height), colour(rng))
    view[-height:] = cv2.convertScaleAbs(lip, alpha=rng.uniform(0.55, 1))
    return view


def _far_away(view: Image, rng: Generator) -> Image:
    """Only 20 to 100 pixels each way, unequal as for a tall or a wide pack, and saved as a JPEG."""
    width, height = (int(log_uniform(rng, 20, 100)) for _ in range(2))
    packed = cv2.imencode(".jpg", resize(view, (width, height)), [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 95))])
    return resize(np.asarray(cv2.imdecode(packed[1], cv2.IMREAD_COLOR)), view.shape[1::-1])
