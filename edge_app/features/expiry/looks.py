"""Telling one product from the next by the colours around its date, for a camera that reads no code or name on it."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge_app.core.arrays import Box, Image
from edge_app.core.boxes import crop
from edge_app.core.images import resize

REACH = 1.4
"""The colours are taken this many of the date's lengths to each side of its middle."""
PATCH_PX, LEVELS = 32, 5
"""Each of the two colour axes has this many bins, an odd number so that grey lies in the middle of one."""
MOST_TINT = 0.6
"""The logarithm of red or blue over green at the outermost bins."""
DARK_LEVELS = 16
"""Added to each channel, so that the noise of a dark pixel is no colour."""
OTHER_PRODUCT = 0.15
"""The share of the surroundings that must have changed colour. Moving the pack or dimming the light changes less."""


def look_around(image: Image, date_box: Box) -> list[float]:
    """The share of each colour, which stays the same as the pack moves, turns or is lit more brightly."""
    x0, y0, x1, y1 = date_box
    x, y, reach = (x0 + x1) / 2, (y0 + y1) / 2, REACH * max(x1 - x0, y1 - y0)
    patch = resize(crop(image, (x - reach, y - reach, x + reach, y + reach)), (PATCH_PX, PATCH_PX))
    blue, green, red = cv2.log(patch.reshape(-1, 3).T.astype(np.float32) + DARK_LEVELS)
    # A pixel is shared between neighbouring bins, so that a slight change of tint moves little.
    places = (np.stack([red - green, blue - green]) / MOST_TINT).clip(-1, 1) * (LEVELS // 2) + LEVELS // 2
    by_red, by_blue = np.maximum(1 - abs(places[..., None] - np.arange(LEVELS)), 0)
    return [round(float(share), 3) for share in (by_red.T @ by_blue).ravel() / PATCH_PX**2]


def differ(one: Sequence[float] | None, other: Sequence[float] | None) -> bool:
    """A look that is not known differs from none."""
    if not one or not other or len(one) != len(other):
        return False
    return float(abs(np.subtract(one, other)).sum()) / 2 > OTHER_PRODUCT
