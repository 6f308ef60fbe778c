"""Keeping people out of the pictures that leave a device."""

import cv2
import numpy as np

from edge_app.core.arrays import Array, Image
from edge_app.core.images import resize

BLUR_CELLS = 12
"""A blurred picture keeps this many colours along its longer side. A face that fills half of it keeps six."""


def blurred_except(picture: Image, sharp: Array) -> Image:
    """`sharp` is a mask of any size, stretched over the picture. Detail elsewhere is thrown away, not just smoothed."""
    height, width = picture.shape[:2]
    cell_px = max(height, width) / BLUR_CELLS
    cells_wh = max(round(width / cell_px), 1), max(round(height / cell_px), 1)
    coarse = resize(picture, cells_wh)
    blurred = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
    # The weights overshoot 0 and 1, so that no faint copy of a face shows beside the floor.
    weight = cv2.resize(np.where(sharp > 0, np.float32(2), np.float32(-1)), (width, height)).clip(0, 1)
    return cv2.blendLinear(picture, blurred, weight, 1 - weight)
