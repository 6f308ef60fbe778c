"""Whether a place looks as it did, whatever the exposure."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import cv2
import numpy as np

from edge_app.core.arrays import Array, Image
from edge_app.core.boxes import crop
from edge_app.core.frames import Frame
from edge_app.core.images import resize

T = TypeVar("T")
SIDE = 12
IDLE_S = 4
"""A lens that comes into focus changes too little to notice, so even a still scene is looked at this often."""


def look_of(small: Image, share_xyxy: Sequence[float] | Array, margin: float = 0) -> Array:
    """A tiny patch for a box given in shares of the frame, as many bytes whatever its size."""
    return resize(crop(small, np.multiply(share_xyxy, small.shape[1::-1] * 2), margin), (SIDE, SIDE)).ravel()


def difference(one: Array, other: Array, gain: Array | None = None) -> Array:
    """How far the most changed eighth of two looks, or of two stacks of them, differ, as a share of their brightness.

    Brightness is matched by `gain`, per channel; with none, by the looks' own medians.
    """
    a, b = (np.reshape(look, (*np.shape(look)[:-1], SIDE * SIDE, 3)).astype(np.float32) + 12 for look in (one, other))
    b = b * (np.median(a / b, axis=-2, keepdims=True).clip(0.4, 2.5) if gain is None else gain)
    apart = abs(a - b).max(-1) / ((a + b).mean((-1, -2))[..., None] / 2 + 20)
    return np.partition(apart, -SIDE * SIDE // 8, axis=-1)[..., -SIDE * SIDE // 8]


def changed_pixels(now: Image, before: Image) -> Array:
    """A mask of 0 and 1, after matching the two pictures' overall exposure and colour."""
    ratios = (before[::8, ::8].reshape(-1, 3) + 8.0) / (now[::8, ::8].reshape(-1, 3) + 8.0)
    matched = cv2.transform(now, np.diag(np.median(ratios, axis=0)))
    allowed = cv2.addWeighted(cv2.max(matched, before), 0.12, before, 0, 12)
    excess = cv2.transform(cv2.subtract(cv2.absdiff(matched, before), allowed), np.ones((1, 3)))
    return cv2.min(excess, np.ones_like(excess))


def share_within(mask: Array, share_xyxy: Array) -> Array:
    """The mean of a mask in each box."""
    total = cv2.integral(mask)
    limits = mask.shape[::-1] * 2
    x0, y0, x1, y1 = np.rint(share_xyxy * limits).clip(0, limits).astype(int).T
    inside = total[y1, x1] - total[y0, x1] - total[y1, x0] + total[y0, x0]
    return inside / np.maximum((x1 - x0) * (y1 - y0), 1)  # type: ignore[no-any-return]


class Idling(Generic[T]):
    """A task that is spared the frames of a still scene in which it has just found nothing."""

    def __init__(self, task: Callable[[Image], list[T]]):
        self._task = task
        self._blank: tuple[float, Image] | None = None

    def __call__(self, frame: Frame) -> list[T]:
        if self._blank and frame.clock - self._blank[0] < IDLE_S and self._blank[1].shape == frame.small.shape:
            if not changed_pixels(frame.small, self._blank[1]).any():
                return []
        found = self._task(frame.image)
        self._blank = None if found else (frame.clock, frame.small)
        return found
