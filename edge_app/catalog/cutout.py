"""Separate a studio photo's product from its background."""

import cv2
import numpy as np

from edge_app.core.arrays import Image
from edge_app.core.images import shrink
from edge_app.render.paint import opaque, trim

LONGEST_SIDE = 192
BACKDROP_TOLERANCE = 14


def cut_out(image: Image) -> Image:
    """A tight BGRA cut-out of at most `LONGEST_SIDE`. A photo with no plain backdrop is kept whole."""
    image = shrink(image, 4 * LONGEST_SIDE)
    if image.shape[2] == 3 or image[..., 3].min() == 255:
        image = _remove_backdrop(np.ascontiguousarray(image[..., :3]))
    return np.ascontiguousarray(shrink(trim(image), LONGEST_SIDE))


def _remove_backdrop(image: Image) -> Image:
    corners = image[[0, 0, -1, -1], [0, -1, 0, -1]].astype(int)
    backdrop = np.median(corners, axis=0)
    plain = cv2.inRange(image, backdrop - BACKDROP_TOLERANCE, backdrop + BACKDROP_TOLERANCE)
    # A plain coloured edge is more often the pack itself, cropped tightly, than a backdrop.
    if plain[[0, 0, -1, -1], [0, -1, 0, -1]].mean() < 190 or np.ptp(backdrop) > 25 or backdrop.mean() < 170:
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
    if mask.sum() < 0.75 * hull.sum():  # a mostly white pack
        mask = hull
    return cv2.merge([image, cv2.blur(cv2.erode(mask, np.ones((3, 3), np.uint8)), (2, 2))])
