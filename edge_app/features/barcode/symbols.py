"""How EAN-13 is written, and how the reader network describes it."""

import cv2
import numpy as np

from edge_app.core.arrays import Array, Image

PLACES, SYMBOLS = 12, 20
"""Symbol d is digit d with its four run lengths in the odd-parity order; symbol 10 + d has them reversed."""
KINDS = ("EAN13", "EAN8", "UPCE", "other", "none")
"""What the reader can take a strip for. `other` is any other barcode."""
CHANNELS = SYMBOLS + PLACES + len(KINDS)
RUNS = ("3211", "2221", "2122", "1411", "1132", "1231", "1114", "1312", "1213", "3112")
"""The widths of each digit's two spaces and two bars, in modules."""
PARITIES = ("000000", "001011", "001101", "001110", "010011", "011001", "011100", "010101", "010110", "011010")
"""Which symbols of the left half are reversed, for each first digit."""
MIDDLES = 6.5 + 7 * np.arange(PLACES) + 5 * (np.arange(PLACES) > 5)
"""Of each place, in modules from the first bar."""
STRIP_REACH = 1.3
"""A strip is this many times as long as the bars."""
LEVEL, CONTRAST, NOISE = 118, 42, 1.5
"""Grey levels: the bars' mean and deviation are set to the first two, and the third keeps a blank strip blank."""


def symbols_of(gtin: str) -> Array:
    """The twelve symbols of an EAN-13, whose first digit is written only in their parities."""
    parities = PARITIES[int(gtin[0])] + "0" * 6
    return np.array([int(digit) + 10 * int(parity) for digit, parity in zip(gtin[1:], parities, strict=True)])


def turned_over(symbols: Array) -> Array:
    return (symbols[::-1] + 10) % SYMBOLS


def levelled(strip: Image) -> Image:
    """A grey strip as the reader takes it, with the bars at a set brightness and contrast."""
    margin = strip.shape[1] // 5
    mean, deviation = (float(value[0, 0]) for value in cv2.meanStdDev(strip[:, margin:-margin]))
    gain = CONTRAST / (deviation + NOISE)
    return cv2.addWeighted(strip, gain, strip, 0, LEVEL - gain * mean, dtype=cv2.CV_8U)
