"""What lamps, night mode and knocks do to a camera's picture."""

import cv2
import numpy as np

from edge_app.core.arrays import Image
from edge_app.render.paint import shade

FLICKER_DEPTH, FLICKER_BANDS, FLICKER_RADIANS_A_SECOND = 0.2, 3.3, 4.3
EXPOSURES, EXPOSURE_STEP_S = (1, 0.55, 1, 1.4), 12


def flickering(image: Image, second: float) -> Image:
    """Bright and dark bands that move down the picture, as a rolling shutter sees a mains lamp."""
    phase = np.linspace(0, 2 * np.pi * FLICKER_BANDS, len(image)) + second * FLICKER_RADIANS_A_SECOND
    return shade(image, 1 + FLICKER_DEPTH * np.sin(phase)[:, None])


def stepping_exposure(image: Image, second: float) -> Image:
    return dimmed(image, EXPOSURES[int(second / EXPOSURE_STEP_S) % len(EXPOSURES)])


def night_mode(image: Image) -> Image:
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


def dimmed(image: Image, gain: float = 0.2) -> Image:
    return cv2.convertScaleAbs(image, alpha=gain)


def turned(image: Image, degrees: float = 0, zoom: float = 1, shift: tuple[float, float] = (0, 0)) -> Image:
    """`shift` is in shares of the frame."""
    size_wh = image.shape[1::-1]
    knock = cv2.getRotationMatrix2D((size_wh[0] / 2, size_wh[1] / 2), degrees, zoom)
    knock[:, 2] += np.multiply(shift, size_wh)
    return cv2.warpAffine(image, knock, size_wh, borderMode=cv2.BORDER_REFLECT)
