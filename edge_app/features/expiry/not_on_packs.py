"""Dates that are in the picture but not on a pack: a camera's clock, and the small print of a shelf label."""

import re

import cv2
import numpy as np

from edge_app.core.arrays import Image
from edge_app.features.expiry.reading import Print, strip_beside
from edge_app.inference.regions import Region
from edge_app.inference.text import TextReader

OVERLAY_BAND, OVERLAY_EDGE = 0.15, 0.06
"""Shares of the frame's height, from its top or bottom. A camera's clock is a date with a time within the first, or
any date within the second."""
OVERLAY_HEIGHT, OVERLAY_SLOPE = 0.07, 0.05
"""Its characters are at most this share of the frame's height, and its line is level."""

LABEL_REACH_WH, LABEL_PATCH_WH = (24, 16), (192, 128)
"""How far from a date a price is looked for, in the date's heights, and the pixels of that patch."""
PRICE_HEIGHTS, PRICE_SHAPES = (3, 14), (0.2, 2.2)
"""The least and most of a price's height, in the date's, and of the width over the height of one blot of its ink."""
MOST_BLOTS = 4
"""Only the tallest are read."""
PRICE_STRIP = (-5.5, 3.5)
"""The strip around a blot, in its heights."""
PRICE_CERTAINTY = 0.8
"""Of each digit, since a picture or a logo can be read as a doubtful number."""


def is_camera_clock(reader: TextReader, image: Image, date: Print) -> bool:
    """Small, level, at the top or bottom, and with no cue."""
    region, cue, height = date.region, date.printed.cue, image.shape[0]
    from_edge = min(region.centre[1], height - region.centre[1]) / height
    small = 2 * np.hypot(*region.down) < OVERLAY_HEIGHT * height
    level = abs(region.along[1]) < OVERLAY_SLOPE * region.along[0]
    if (cue and not cue.weak) or from_edge > OVERLAY_BAND or not (small and level):
        return False
    if from_edge < OVERLAY_EDGE:
        return True
    before, after = reader(image, [strip_beside(date, -1), strip_beside(date, 1)])
    beside = before.text[: before.stretch_at(region)[0]], after.text[after.stretch_at(region)[1] :]
    return any(re.search(r"\d: ?\d|\d{5}", text) for text in beside)  # small print may lose its colons


def is_on_shelf_label(reader: TextReader, image: Image, date: Region) -> bool:
    """Beside a number several times its size, a date is when an offer ends or when the label was printed."""
    height = 2 * np.hypot(*date.down)
    across = date.along / np.hypot(*date.along)
    down = np.array([-across[1], across[0]])
    patch = Region(date.centre, across * height * LABEL_REACH_WH[0], down * height * LABEL_REACH_WH[1])
    grey = cv2.cvtColor(patch.cut(image, LABEL_PATCH_WH), cv2.COLOR_BGR2GRAY)
    ink = cv2.adaptiveThreshold(grey, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, len(grey) // 3 | 1, 15)
    date_px = LABEL_PATCH_WH[1] / LABEL_REACH_WH[1] / 2
    blots = [
        (tall, x + wide / 2, y)
        for x, y, wide, tall, _ in cv2.connectedComponentsWithStats(ink)[2][1:].tolist()
        if PRICE_HEIGHTS[0] < tall / date_px < PRICE_HEIGHTS[1] and PRICE_SHAPES[0] < wide / tall < PRICE_SHAPES[1]
    ]
    strips = []
    for tall, middle, top in sorted(blots, reverse=True)[:MOST_BLOTS]:
        left, right = (2 * (middle + end * tall) / LABEL_PATCH_WH[0] - 1 for end in PRICE_STRIP)
        strips.append(patch.part(left, right, 2 * top / len(grey) - 1, 2 * (top + tall) / len(grey) - 1))
    return any(
        line.least_certainty(*number.span()) > PRICE_CERTAINTY
        for line in reader(image, strips)
        for number in re.finditer(r"(?<![A-Z\d])\d[\d.,]{1,5}(?![A-Z\d%])", line.text)
    )
