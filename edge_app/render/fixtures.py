"""Things on a shop floor that are no hazard: people, trolleys, furniture, signs, stickers and mats."""

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.core.arrays import Image
from edge_app.core.images import resize
from edge_app.render.packs import artwork
from edge_app.render.paint import Colour, colour, filled, noise, opaque, pick, shade, trim, turn, word, write


def _limb(layer: Image, points: list[tuple[float, float]], tint: Colour, wide: float) -> None:
    cv2.polylines(layer, [np.array(points, np.int32)], False, (*tint, 255), max(int(wide), 1), cv2.LINE_AA)


def _dull(rng: Generator) -> Colour:
    return pick(rng, [colour(rng, (0, 120), (10, 70)), colour(rng, (0, 90)), colour(rng)])


def person(rng: Generator) -> Image:
    layer = np.zeros((200, 120, 4), np.uint8)
    blue, green, red = (np.array([125, 160, 215]) * rng.uniform(0.35, 1.1)).astype(int).tolist()
    skin, trousers, top, shoes = (blue, green, red), _dull(rng), _dull(rng), _dull(rng)
    build, lean, bare = rng.uniform(0.8, 1.3), rng.normal(0, 5), rng.random() < 0.15
    for side in (-1, 1):
        knee = 60 + side * 8 + rng.normal(0, 5), 145
        foot = knee[0] + rng.normal(0, 8), 190 - abs(rng.normal(0, 6))
        _limb(layer, [knee, foot], skin if bare else trousers, 11 * build)
        _limb(layer, [(60 + side * 7, 100), knee], trousers, 16 * build)
        _limb(layer, [(foot[0], foot[1] + 2), (foot[0] + rng.uniform(-14, 14), foot[1] + 4)], shoes, 9)
    _limb(layer, [(60 + lean, 50), (60, rng.uniform(85, 115))], top, 32 * build)
    for side in (-1, 1):
        elbow = 60 + side * 22 * build + rng.normal(0, 3), 72
        hand = elbow[0] + rng.normal(0, 9), rng.uniform(75, 105)
        _limb(layer, [elbow, hand], pick(rng, [skin, top]), 8)
        _limb(layer, [(60 + lean + side * 16 * build, 42), elbow], top, 11)
        if rng.random() < 0.2:
            _limb(layer, [(hand[0], hand[1] + 14), (hand[0], hand[1] + 30)], colour(rng), 22)
    _limb(layer, [(60 + lean, 17), (60 + lean, 23)], skin, 19)
    _limb(
        layer,
        [(60 + lean, 13), (60 + lean + rng.normal(0, 3), rng.uniform(13, 26))],
        colour(rng, (0, 120), (10, 120)),
        19,
    )
    return trim(shade(layer, 1 + noise(rng, (60, 100), (12, 14)) * 0.12 + noise(rng, (60, 100), (3, 3)) * 0.15))


def trolley(rng: Generator) -> Image:
    layer, metal = np.zeros((130, 150, 4), np.uint8), pick(rng, [colour(rng, (0, 20), (90, 230)), colour(rng)])
    if rng.random() < 0.5:
        layer[35:75, 35:115] = opaque(artwork(rng, (80, 40)))
    for share in np.linspace(0, 1, int(rng.integers(8, 20))):
        _limb(layer, [(12 + share * 125, 15 + share * 10), (28 + share * 95, 78)], metal, 1)
    for share in np.linspace(0, 1, 5):
        _limb(layer, [(12 + share * 16, 15 + share * 63), (137 - share * 14, 25 + share * 53)], metal, 2)
    _limb(layer, [(4, 5), (30, 80), (22, 112), (128, 112)], metal, 4)
    for x in (22, 42, 108, 128):
        cv2.circle(layer, (x, 121 - 5 * (x in (42, 108))), 7, (30, 30, 30, 255), -1)
    return layer


def furniture(rng: Generator) -> Image:
    """A table, bench or post on legs, a potted plant, or a warning cone."""
    layer, tint, kind = np.zeros((120, 120, 4), np.uint8), _dull(rng), rng.random()
    if kind < 0.5:
        top = int(rng.integers(15, 60))
        for x, foot in ((10, 116), (110, 116), (28, 98), (94, 98)):
            _limb(layer, [(x, top), (x, foot)], tint, rng.uniform(2, 6))
        cv2.fillPoly(layer, [np.array([(22, 2), (98, 2), (118, top), (2, top)])], (*_dull(rng), 255))
    elif kind < 0.65:
        _limb(layer, [(60, 4), (60, 112)], tint, rng.uniform(3, 22))
        cv2.ellipse(layer, (60, 112), (18, 6), 0, 0, 360, (*tint, 255), -1)
    elif kind < 0.85:
        cv2.fillPoly(layer, [np.array([(40, 75), (80, 75), (74, 118), (46, 118)])], (*tint, 255))
        for x, y in rng.normal((60, 45), 15, (70, 2)):
            _limb(
                layer, [(x, y), (x + rng.normal(0, 6), y + rng.normal(0, 6))], (30, int(rng.integers(50, 160)), 45), 4
            )
    else:
        cv2.fillPoly(
            layer, [np.array([(50, 2), (70, 2), (88, 118), (32, 118)])], (20, int(rng.integers(110, 230)), 240, 255)
        )
        _limb(layer, [(52, 50), (68, 50), (60, 70), (52, 50)], (30, 30, 30), 3)
    return trim(shade(layer, 1 + noise(rng, (30, 30), (4, 4)) * 0.12))


def display(rng: Generator, goods: Image) -> Image:
    """A free-standing stack or bin of goods on a plinth."""
    width = int(rng.integers(60, 150))
    plinth = filled((width, int(rng.integers(8, 60))), _dull(rng))
    stand = np.vstack([resize(goods, (width, 100)), plinth])
    return opaque(shade(stand, np.array([[1, 1, 1, 1, 0.7, 0.7]]) * rng.uniform(0.7, 1.1)))


def sticker(rng: Generator) -> Image:
    """Flat print, from above: a disc, an arrow, a strip of tape, a mat or a drain cover."""
    kind, mask = rng.random(), np.zeros((96, 96), np.uint8)
    face = filled((96, 96), colour(rng, (100, 255), (90, 255)))
    if kind < 0.45:
        cv2.circle(face, (48, 48), 40, (240, 240, 240), 3)
        for y in (24, 50):
            write(face, word(rng, 5), (18, y, 60, 22), (245, 245, 245), weight=3)
        cv2.circle(mask, (48, 48), pick(rng, [47, 47, 80]), (255,), -1)
    elif kind < 0.6:
        cv2.fillPoly(mask, [np.array([(48, 2), (88, 44), (62, 44), (62, 94), (34, 94), (34, 44), (8, 44)])], (255,))
    elif kind < 0.72:
        mask[43:53] = 255
    else:
        face, mask[12:84] = filled((96, 96), colour(rng, (0, 120), (20, 130))), 255
        face[:, :: rng.integers(3, 12)] //= 2
    return turn(cv2.merge([face, mask]), rng.uniform(0, 360))
