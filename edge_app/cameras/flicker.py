"""Taking lamp flicker out of a fixed camera's frames."""

from dataclasses import replace

import cv2
import numpy as np

from edge_app.core.appearance import NOISE_LEVELS
from edge_app.core.arrays import Array
from edge_app.core.frames import Frame

SAMPLES_A_ROW, AGREEING_SAMPLES, AGREEMENT = 15, 9, 0.06
"""A row is measured in 15 stretches. It shows the light's gain if 9 agree this closely; the rest may show shoppers."""
LEAST_CLEAR_ROWS, NEW_SCENE_FRAMES = 0.5, 6
"""With a smaller share of such rows for this many frames, the camera shows something else, and starts afresh."""
MEMORY_FRAMES = 40
"""Moving bands average out over this many frames."""
LEAST_BANDS = 0.015
"""The standard deviation of the rows' gains from which bands are worth taking out."""
STRONGEST_BAND = 0.45
"""The log of the largest gain that is put down to flicker."""
GAIN_STEPS = 128
"""The gains are applied as bytes, with this many steps to 1."""


class Deflicker:
    """A rolling shutter sees a flickering lamp as bright and dark bands that move along the sensor's rows."""

    def __init__(self, sideways: bool):
        """`sideways` says that the picture is turned a quarter, so that the bands stand upright."""
        self._sideways = sideways
        self._usual: Array | None = None
        self._count = self._misses = 0
        self.flickering = False

    def __call__(self, frame: Frame) -> Frame:
        gains = self._band_gains(frame)
        self.flickering = gains is not None
        if gains is None:
            return frame
        steps = np.rint(GAIN_STEPS / gains).astype(np.uint8)
        height, width = frame.image.shape[:2]
        lines, line_px = (width, height) if self._sideways else (height, width)
        along_lines = cv2.resize(steps[None], (lines, 1))[0]
        factors = np.tile(along_lines.repeat(3), line_px) if self._sideways else along_lines.repeat(3 * line_px)
        steady = cv2.multiply(frame.image, factors.reshape(height, width, 3), scale=1 / GAIN_STEPS)
        return replace(frame, image=steady)

    def _band_gains(self, frame: Frame) -> Array | None:
        grey = cv2.cvtColor(frame.medium, cv2.COLOR_BGR2GRAY)
        grey = cv2.transpose(grey) if self._sideways else grey
        stretches = cv2.resize(grey, (SAMPLES_A_ROW, len(grey)), interpolation=cv2.INTER_AREA)
        levels = np.log(stretches + np.float32(NOISE_LEVELS / 4))
        if self._usual is None or self._usual.shape != levels.shape:
            self._usual, self._count = levels, 1
            return None
        change = levels - self._usual
        ordered = np.sort(change, axis=1)
        lows, highs = ordered[:, : 1 - AGREEING_SAMPLES], ordered[:, AGREEING_SAMPLES - 1 :]
        rows, tightest = np.arange(len(change)), (highs - lows).argmin(axis=1)
        clear = (highs - lows)[rows, tightest] < AGREEMENT
        same_scene = clear.mean() >= LEAST_CLEAR_ROWS
        self._misses = 0 if same_scene else self._misses + 1
        self._count = min(self._count + 1, MEMORY_FRAMES) if self._misses < NEW_SCENE_FRAMES else 1
        if same_scene or self._count == 1:
            self._usual = self._usual + change / self._count
        if not same_scene:
            return None
        bands = np.interp(rows, rows[clear], ordered[rows, tightest + AGREEING_SAMPLES // 2][clear])
        if bands.std() < LEAST_BANDS:
            return None
        return np.exp((bands - bands.mean()).clip(-STRONGEST_BAND, STRONGEST_BAND))  # type: ignore[no-any-return]
