"""A line of print as the date reader sees it."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge_app.core.arrays import Array, Image

ALPHABET = "_0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ ./-:"
"""The first is CTC's blank."""
STRIP = (-2.3, 1.4, -1.6, 1.6)
"""The strip around a date, in the date's own coordinates: long to the left, where a cue word stands."""
_ONES = np.ones(len(ALPHABET) - 1, np.float32)


def levelled(strip: Image) -> Image:
    """At a set brightness and contrast, whatever the light."""
    height, width = strip.shape[:2]
    mean, deviation = cv2.meanStdDev(strip[height // 6 : -height // 6, width * 3 // 8 : width * 7 // 8])
    gain = 40 / (sum(deviation.ravel().tolist()) / 3 + 4)
    blue, green, red = (120 - gain * level for level in mean.ravel().tolist())
    return cv2.transform(strip, np.array(((gain, 0, 0, blue), (0, gain, 0, green), (0, 0, gain, red))))


@dataclass(frozen=True)
class Line:
    text: str
    places: list[float]
    """Of each character, in the date's own coordinates."""
    certainty: list[float]


def decode(logits: Array) -> list[Line]:
    """From strips x columns x letters. A character's certainty is against other characters, in the column that is
    surest of it: a weak one between two columns is no less right."""
    best = logits.argmax(2)
    odds = np.exp(logits - np.take_along_axis(logits, best[..., None], 2))
    certainties = 1 / np.maximum(odds[..., 1:] @ _ONES, 1)
    step, lines = (STRIP[1] - STRIP[0]) / best.shape[1], []
    for letters, sure in zip(best.tolist(), certainties.tolist(), strict=True):
        text, places, certainty, before = "", [], list[float](), 0
        for column, letter in enumerate(letters):
            if letter and letter == before:
                certainty[-1] = max(certainty[-1], sure[column])
            elif letter:
                text += ALPHABET[letter]
                places.append(STRIP[0] + (column + 0.5) * step)
                certainty.append(sure[column])
            before = letter
        lines.append(Line(text, places, certainty))
    return lines
