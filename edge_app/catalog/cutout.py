"""Separate a studio photo's product from its background."""

import cv2
import numpy as np

from edge_app.core.arrays import Image
from edge_app.core.images import shrink
from edge_app.render.paint import opaque, trim

LONGEST_SIDE = 192
"""Pixels. A pack on a shelf is seldom seen larger, and 25,000 cut-outs must fit on an SD card."""
BACKDROP_TOLERANCE = 14
"""Levels by which a pixel may differ from the backdrop and still be part of it, which allows for JPEG noise."""
BACKDROP_TINT, BACKDROP_BRIGHTNESS = 25, 170
"""Levels. A corner that is more coloured or darker is more often the pack itself, cropped tightly, than a backdrop."""
PLAIN_CORNERS = 3
"""A pack or its shadow may reach into the fourth."""
HOLLOW = 0.75
"""An outline that fills less than this share of its convex hull is a white pack that has merged with the backdrop."""
CORNERS = [0, 0, -1, -1], [0, -1, 0, -1]


def cut_out(image: Image) -> Image:
    """A tight BGRA cut-out of at most `LONGEST_SIDE`. A photo with no plain backdrop is kept whole."""
    image = shrink(image, 4 * LONGEST_SIDE)
    if image.shape[2] == 3 or image[..., 3].min() == 255:
        image = _remove_backdrop(np.ascontiguousarray(image[..., :3]))
    return np.ascontiguousarray(shrink(trim(image), LONGEST_SIDE))


def _remove_backdrop(image: Image) -> Image:
    backdrop = np.median(image[CORNERS].astype(int), axis=0)
    plain = cv2.inRange(image, backdrop - BACKDROP_TOLERANCE, backdrop + BACKDROP_TOLERANCE)
    light_and_grey = np.ptp(backdrop) <= BACKDROP_TINT and backdrop.mean() >= BACKDROP_BRIGHTNESS
    if np.count_nonzero(plain[CORNERS]) < PLAIN_CORNERS or not light_and_grey:
        return opaque(image)
    product = cv2.medianBlur(255 - plain, 3) > 0
    # White print joins a white backdrop, so fill whatever lies between product pixels both across and down.
    inside = np.ones_like(product)
    for axis in (0, 1):
        inside &= np.maximum.accumulate(product, axis)
        inside &= np.flip(np.maximum.accumulate(np.flip(product, axis), axis), axis)
    if not inside.any():
        return opaque(image)
    mask = inside.astype(np.uint8) * 255
    hull = np.zeros_like(mask)
    cv2.fillConvexPoly(hull, cv2.convexHull(np.asarray(cv2.findNonZero(mask))), (255,))
    if mask.sum() < HOLLOW * hull.sum():
        mask = hull
    # The outermost pixel is partly backdrop, and would show as a white rim.
    alpha = cv2.blur(cv2.erode(mask, np.ones((3, 3), np.uint8)), (2, 2))
    return cv2.merge([image, alpha])
