"""A line of print as the date reader sees it."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge_app.arrays import Array, Image

ALPHABET = "_0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ ./-:"
"""The first is CTC's blank."""
STRIP = (-2.3, 1.4, -1.6, 1.6)
"""The strip around a date, in the date's own coordinates: long to the left, where a cue word stands."""


def levelled(strip: Image) -> Image:
    """At a set brightness and contrast, whatever the light."""
    height, width = strip.shape[:2]
    mean, deviation = cv2.meanStdDev(strip[height // 6 : -height // 6, width * 3 // 8 : width * 7 // 8])
    gain = 40 / (float(deviation.mean()) + 4)
    return cv2.transform(strip, np.hstack([np.eye(3) * gain, 120 - gain * mean]))


@dataclass(frozen=True)
class Line:
    text: str
    places: Array
    """Of each character, in the date's own coordinates."""
    certainty: Array

    @classmethod
    def decode(cls, logits: Array) -> "Line":
        """A character's certainty is against other characters; a weak one between two columns is no less right."""
        odds = np.exp(logits - logits.max(1, keepdims=True))
        best = odds.argmax(1)
        starts = np.flatnonzero(np.diff(best, prepend=-1))
        run_odds = np.maximum.reduceat(odds / odds.sum(1, keepdims=True), starts)[best[starts] > 0]
        starts = starts[best[starts] > 0]
        own = run_odds[np.arange(len(starts)), best[starts]]
        places = STRIP[0] + (starts + 0.5) / len(logits) * (STRIP[1] - STRIP[0])
        return cls("".join(ALPHABET[index] for index in best[starts]), places, own / run_odds[:, 1:].sum(1))
