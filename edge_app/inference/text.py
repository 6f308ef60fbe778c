"""The short-line text reader: a strip of a frame in, its characters out. It knows nothing of dates or prices."""

import statistics
import unicodedata
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from edge_app.core.arrays import Array, Image
from edge_app.inference.model import Network
from edge_app.inference.regions import Region

ALPHABET = (
    "_0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ ./-:"
    ",%$€£¥₹₽฿₩"
    "年月日期限賞味消費製造加工包装有效至到失使用保质存此前最佳生产產制批号"
    "년월일소비기한유통제조자포장까지부터"
)
"""The first is CTC's blank. Characters are only ever added at the end, so an older model knows the start of it."""
STRIP_HEIGHT = 1.6
"""A strip is this many times as high as the capitals in its middle."""
LEVEL, CONTRAST, NOISE = 120, 40, 4
"""Grey levels: a strip's mean and deviation are set to the first two, and the third keeps a blank strip blank."""
GAP_PITCHES, WIDE_GAP_PITCHES = 2.4, 3.8
"""Characters this many of the line's usual steps apart have a space between them, or a `WIDE_GAP`. The network sees
only a few characters to each side, and so misses a wide space."""
WIDE_GAP = "  "
"""Parts two columns of print."""
EDGE = 0.87
"""A character beyond this place in its strip may have lost its neighbours to the strip's end."""


def as_read(text: str) -> str:
    """What a perfect reading of printed text gives: capitals with no accents, and nothing outside the alphabet."""
    plain = (letter if letter in ALPHABET else unicodedata.normalize("NFD", letter)[0] for letter in text.upper())
    return " ".join("".join(letter for letter in plain if letter in ALPHABET[1:]).split())


def levelled(strip: Image) -> Image:
    """At a set brightness and contrast, whatever the light. The measure is taken right of the middle."""
    height, width = strip.shape[:2]
    mean, deviation = cv2.meanStdDev(strip[height // 6 : -height // 6, width * 3 // 8 : width * 7 // 8])
    gain = CONTRAST / (sum(deviation.ravel().tolist()) / 3 + NOISE)
    blue, green, red = (LEVEL - gain * level for level in mean.ravel().tolist())
    return cv2.transform(strip, np.array(((gain, 0, 0, blue), (0, gain, 0, green), (0, 0, gain, red))))


@dataclass(frozen=True)
class Line:
    """What was read in one strip."""

    strip: Region
    text: str
    places: list[float]
    """Of each character's middle, from -1 to 1 along the strip."""
    certainty: list[float]
    """Of each character against all others."""
    chances: Array
    """For each character, the probability of each in `ALPHABET`, as far as the model knows it."""

    @property
    def cut_at_start(self) -> bool:
        return bool(self.text) and self.places[0] < -EDGE

    @property
    def cut_at_end(self) -> bool:
        return bool(self.text) and self.places[-1] > EDGE

    def span(self, start: int, end: int) -> Region:
        """Where `text[start:end]` lies. It must have two characters or more."""
        first, last = self.places[start], self.places[end - 1]
        half_letter = (last - first) / (end - start - 1) / 2
        return self.strip.part(first - half_letter, last + half_letter)

    def stretch_at(self, region: Region) -> tuple[int, int]:
        """The start and end in `text` of the characters that lie between a region's ends."""
        left, right = self.strip.ends_of(region)
        return bisect(self.places, left), bisect(self.places, right)

    def least_certainty(self, start: int, end: int) -> float:
        """Of the letters and digits in `text[start:end]`."""
        return min((self.certainty[index] for index in range(start, end) if self.text[index].isalnum()), default=0)

    def chances_of(self, start: int, end: int) -> Array:
        """Of the letters and digits in `text[start:end]`."""
        return self.chances[[index for index in range(start, end) if self.text[index].isalnum()]]


class TextReader:
    """Reads strips of 10 to 30 characters. Lower case is given as capitals, and accents are dropped."""

    def __init__(self, network: Network):
        self.network = network

    def __call__(self, image: Image, strips: Sequence[Region]) -> list[Line]:
        """Each strip is as high as its capitals."""
        if not strips:
            return []
        return [_decoded(strip, logits) for strip, logits in zip(strips, self.logits(image, strips), strict=True)]

    def logits(self, image: Image, strips: Sequence[Region]) -> Array:
        """For each strip and each of its columns, the logit of each character that this network knows."""
        size_wh = self.network.size_wh
        cuts = [levelled(strip.part(top=-STRIP_HEIGHT, bottom=STRIP_HEIGHT).cut(image, size_wh)) for strip in strips]
        return self.network(cuts)["columns"][:, 0]


def likelihoods(chances: Array, text: Sequence[int]) -> Array:
    """For each strip, the probability that its columns spell exactly `text`, over all the ways that CTC allows."""
    states = np.zeros(2 * len(text) + 1, int)  # the characters, with a blank before, between and after them
    states[1::2] = text
    steps = np.eye(len(states)) + np.eye(len(states), k=1)
    steps[:-2, 2:] += np.diag(states[:-2] != states[2:])  # a blank may be skipped between unlike characters
    reached = np.zeros((len(chances), len(states)))
    reached[:, 0] = 1
    for column in np.ascontiguousarray(chances[..., states].swapaxes(0, 1), float):
        reached = reached.dot(steps)
        reached *= column
    total: Array = reached[:, -2:].sum(1)
    return total


def _decoded(strip: Region, logits: Array) -> Line:
    """By CTC's rule, a run of columns with one character is that character once, and blanks are dropped."""
    best = logits.argmax(1)
    inked = np.flatnonzero(best)
    odds = np.exp(logits[inked] - logits[inked, best[inked], None])
    odds[:, 0] = 0  # the blank is no rival: a weak character between two columns is no less right
    chances = odds / odds.sum(1, keepdims=True)
    sure, letters = chances.max(1).tolist(), best.tolist()
    rows: list[int] = []  # for each character, the row of `chances` that is surest of it
    columns: list[int] = []
    for row, column in enumerate(inked.tolist()):
        if not column or letters[column] != letters[column - 1]:
            rows.append(row)
            columns.append(column)
        elif sure[row] > sure[rows[-1]]:
            rows[-1] = row
    spaced = _with_spaces([ALPHABET[letters[column]] for column in columns], columns)
    taken = [rows[index] for _, _, index in spaced]
    text = "".join(letter for letter, _, _ in spaced)
    places = [(2 * column + 1) / len(letters) - 1 for _, column, _ in spaced]
    return Line(strip, text, places, [sure[row] for row in taken], chances[taken])


def _with_spaces(letters: list[str], columns: list[int]) -> list[tuple[str, float, int]]:
    """Each character with its column and its index in `letters`, and as many spaces as the gaps call for."""
    marks = [index for index, letter in enumerate(letters) if letter != " "]
    steps = [columns[after] - columns[before] for before, after in pairwise(marks)]
    pitch = max(statistics.median(steps), 2) if steps else 1
    spaced: list[tuple[str, float, int]] = [(letters[index], columns[index], index) for index in marks[:1]]
    for (before, after), step in zip(pairwise(marks), steps, strict=True):
        # Chinese, Japanese and Korean characters are twice as wide as digits.
        gap = step / pitch - sum(letter > "\u3000" for letter in (letters[before], letters[after])) / 2
        spaces = len(WIDE_GAP) if gap > WIDE_GAP_PITCHES else int(gap > GAP_PITCHES or after > before + 1)
        spaced += [(" ", columns[after] - step / 2, after)] * spaces + [(letters[after], columns[after], after)]
    return spaced
