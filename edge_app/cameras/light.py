"""Whether a camera that sees has the light to be believed when it says that something is gone."""

import cv2
import numpy as np

from edge_app.core.arrays import Array, Image
from edge_app.core.frames import Frame
from edge_app.core.payloads import Light

SAMPLE_STRIDE = 4
DIM_LEVEL = 56
"""A picture is dim when nine tenths of it is darker than this. Any picture dimmed to a fifth is."""
NIGHT_COLOUR = 6
"""Grey levels. Tint, noise and compression leave a night picture less colour. A store by day has 25 or more."""
WARNINGS: dict[Light, str] = {
    "night": "the picture is grey, as in night mode, so shelves are not read and alerts from colour views stay open",
    "dim": "the picture is dim, so shelves are not read and alerts from brighter views stay open",
    "hazy": "the picture is washed out or unsharp, so shelves are not read and alerts from clearer views stay open",
}


def colourfulness(pixels: Array) -> float:
    """The grey levels by which the most colourful of some BGR pixels stand out, whatever tint they all share."""
    samples = pixels.reshape(-1, 3).astype(np.float32)
    brightness = samples.mean(axis=1)
    # A camera without its infrared filter gives one tint, which is stronger where the picture is brighter.
    tint = brightness @ samples / (brightness @ brightness + 1)
    colour = abs(samples - np.outer(brightness, tint))
    most_colourful = colour.size // 100
    return float(np.partition(colour.ravel(), -1 - most_colourful)[-1 - most_colourful])


def poor_light(frame: Frame) -> Light | None:
    """None in good light."""
    sample: Image = np.ascontiguousarray(frame.small[::SAMPLE_STRIDE, ::SAMPLE_STRIDE])
    grey = cv2.cvtColor(sample, cv2.COLOR_BGR2GRAY)
    if np.count_nonzero(grey >= DIM_LEVEL) < grey.size / 10:
        return "dim"
    return "night" if colourfulness(sample) < NIGHT_COLOUR else None
