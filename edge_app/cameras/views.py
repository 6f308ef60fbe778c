"""Comparing two views of a fixed camera by their edges, whatever the light."""

import cv2
import numpy as np

from edge_app.core.arrays import Array, Image
from edge_app.core.frames import Frame
from edge_app.core.images import resize

VIEW_WH = (128, 96)
"""The size at which views are compared and stored. Fixtures show in it, and single packs hardly do."""
BLACK_LEVEL = 16
"""Added before the logarithm, so that noise in the shadows is no edge."""
EDGE_WINDOW = (5, 5)
EDGE_GAIN = 12
"""An edge counts in full from a contrast of about a twelfth."""
_TAPER = cv2.createHanningWindow(VIEW_WH, cv2.CV_32F)


def view_of(frame: Frame) -> Image:
    return resize(frame.small, VIEW_WH)


def contrast_of(grey: Array) -> Array:
    """Each pixel's brightness against its surroundings, as the log of their ratio."""
    levels = np.log(grey.astype(np.float32) + BLACK_LEVEL)
    return levels - cv2.blur(levels, EDGE_WINDOW)  # type: ignore[no-any-return]


def edges_of(grey: Array) -> Array:
    """Local contrast with a ceiling, so that neither exposure nor a few strong edges decide."""
    return np.tanh(contrast_of(grey) * EDGE_GAIN)  # type: ignore[no-any-return]


def likeness(edges: Array, other: Array) -> float:
    """The cosine of two edge maps."""
    return float((edges * other).sum() / (cv2.norm(edges) * cv2.norm(other) + 1e-6))


def shift_between(edges: Array, other: Array) -> tuple[Array, float]:
    """How far `other` shows the scene to the right and down, in shares of the frame, and how sure that is."""
    shift, response = cv2.phaseCorrelate(edges * _TAPER, other * _TAPER)
    return np.divide(shift, VIEW_WH), response


def shifted(picture: Array, shift: Array) -> Array:
    right, down = shift * VIEW_WH
    return cv2.warpAffine(picture, np.array([[1, 0, right], [0, 1, down]]), VIEW_WH, borderMode=cv2.BORDER_REPLICATE)
