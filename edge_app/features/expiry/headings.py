"""The cue on the line above a date."""

import re

import numpy as np

from edge_app.core.arrays import Image
from edge_app.features.expiry.cues import Cue, cues_in
from edge_app.inference.regions import Region
from edge_app.inference.text import WIDE_GAP, Line, TextReader

LINES = ((-3.1, 1), (-4.1, 1.05), (-2.5, 0.75), (-5.3, 1.15))
"""Where a heading may stand: its middle and its half-height, in the date's half-heights."""
STRIP_LETTERS = 20
"""The length of a strip, in the date's characters."""
SHIFT = 0.65
"""A heading that runs off its strip is read again this share of the strip's half-length further on."""
REACH_LETTERS = 3
"""By how much a heading may miss the date to the left or right."""
NOT_AN_END = ("production", "lot", "number")


def heading_of(reader: TextReader, image: Image, date: Region, letters: int) -> Cue | None:
    """`letters` is the date's length in characters."""
    for middle, size in LINES:
        reach = max(STRIP_LETTERS * size / letters, 1.2)
        strip = date.part(-reach, reach, middle - size, middle + size)
        lines = reader(image, [strip])
        if not (cue := _cue_over(lines[0], date, letters)):
            sides = [side for side, cut in ((-1, lines[0].cut_at_start), (1, lines[0].cut_at_end)) if cut]
            further = reader(image, [strip.part(side * SHIFT - 1, side * SHIFT + 1) for side in sides])
            cue = next(filter(None, (_cue_over(line, date, letters) for line in further)), None)
        if cue:
            return cue
    return None


def _cue_over(line: Line, date: Region, letters: int) -> Cue | None:
    left, right = line.strip.ends_of(date)

    def overlap(start: int, end: int) -> float:
        return min(line.places[end - 1], right) - max(line.places[start], left)

    overlaps: dict[Cue, float] = {}
    taken = 0
    for cue, start, end in sorted(cues_in(line.text), key=lambda found: (found[1], -found[2])):
        # The phrase is what stands between wide gaps, such as all of DATE OF MANUFACTURE.
        phrase_start = len(line.text[:start]) - len(line.text[:start].rpartition(WIDE_GAP)[2])
        phrase_end = end + len(line.text[end:].partition(WIDE_GAP)[0])
        near = overlap(phrase_start, phrase_end) > -REACH_LETTERS * (right - left) / letters
        has_its_own_number = re.match(r"\D{0,7}\d\D?\d", line.text[end:])
        if start >= taken and near and not cue.weak and not has_its_own_number:
            overlaps[cue] = max(overlap(start, end), overlaps.get(cue, -np.inf))
        taken = max(taken, end)
    if not overlaps:
        return None
    best = max(overlaps, key=overlaps.__getitem__)
    # MFG/EXP over one date says nothing of it, while a neighbouring column's heading barely reaches over it.
    rivals = [one for cue, one in overlaps.items() if (cue.kind in NOT_AN_END) != (best.kind in NOT_AN_END)]
    return None if any(rival > overlaps[best] / 2 for rival in rivals) else best
