"""Whether a place looks as it did, whatever the exposure."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge_app.core.arrays import Array, Image
from edge_app.core.boxes import crop
from edge_app.core.images import resize

PATCH_SIDE = 12
"""Pixels. A patch is stored with each hazard alert, so it is as small as still tells one mark from another."""
PATCH_PIXELS = PATCH_SIDE * PATCH_SIDE
MOST_CHANGED_PIXELS = PATCH_PIXELS // 8
"""Two patches are judged by their most changed eighth: a small spill fills that much, and noise does not."""
NOISE_LEVELS = 12
"""Grey levels of sensor noise. Adding them keeps a ratio of two dark pixels near 1."""
EXPOSURE_GAINS = (0.4, 2.5)
"""The change of brightness that is put down to the light. Beyond it, the place itself has changed."""
DARK_PATCH_LEVELS = 20
"""Added to a patch's brightness before dividing by it, so that noise in a dark patch is no great change."""
EXPOSURE_STRIDE = 8
"""Every eighth pixel each way is enough to match two pictures' exposure."""
EXPOSURE_NOISE_LEVELS = 8.0
"""As `NOISE_LEVELS`, for that match. The median of many ratios needs less."""
UNCHANGED_SHARE = 0.12
"""A pixel may differ by this share of its brightness, plus noise: soft shadows and lamp drift do."""


def patch_of(small: Image, share_xyxy: Sequence[float] | Array, margin: float = 0) -> Array:
    """A flat thumbnail of a box that is given in shares of the frame. It has as many values whatever the box's size."""
    box = np.multiply(share_xyxy, small.shape[1::-1] * 2)
    return resize(crop(small, box, margin), (PATCH_SIDE, PATCH_SIDE)).ravel()


def middle(values: Array) -> Array:
    """The median along the first axis, or the value just above it. NumPy's own takes several times as long on few."""
    return np.sort(values, axis=0)[len(values) // 2]  # type: ignore[no-any-return]


def difference(one: Sequence[int] | Array, other: Sequence[int] | Array, pixels: int = MOST_CHANGED_PIXELS) -> float:
    """How far the most changed `pixels` of two patches differ, exposure aside, as a share of their brightness."""
    first, second = (np.reshape(patch, (PATCH_PIXELS, 3)).astype(np.float32) + NOISE_LEVELS for patch in (one, other))
    second = second * middle(first / second).clip(*EXPOSURE_GAINS)
    brightness = (first + second).mean() / 2 + DARK_PATCH_LEVELS
    apart = abs(first - second).max(1) / brightness
    return float(np.partition(apart, -pixels)[-pixels])


def changed_pixels(now: Image, before: Image) -> Array:
    """A mask of 0 and 1, after matching the two pictures' overall exposure and colour."""
    old, new = (
        image[::EXPOSURE_STRIDE, ::EXPOSURE_STRIDE].reshape(-1, 3) + EXPOSURE_NOISE_LEVELS for image in (before, now)
    )
    matched = cv2.transform(now, np.diag(np.median(old / new, axis=0)))
    allowed = cv2.addWeighted(cv2.max(matched, before), UNCHANGED_SHARE, before, 0, NOISE_LEVELS)
    excess = cv2.subtract(cv2.absdiff(matched, before), allowed)
    in_any_channel = cv2.transform(excess, np.ones((1, 3)))
    return cv2.min(in_any_channel, np.ones_like(in_any_channel))


def share_within(mask: Array, share_xyxy: Array) -> Array:
    """The mean of a mask in each box."""
    total = cv2.integral(mask)
    limits = mask.shape[::-1] * 2
    x0, y0, x1, y1 = np.rint(share_xyxy * limits).clip(0, limits).astype(int).T
    inside = total[y1, x1] - total[y0, x1] - total[y1, x0] + total[y0, x0]
    return inside / np.maximum((x1 - x0) * (y1 - y0), 1)  # type: ignore[no-any-return]
