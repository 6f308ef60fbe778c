"""Reading one located date: which way up it is, where it starts and ends, what it says, and the words around it."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property

from edge_app.core.arrays import Image
from edge_app.features.expiry.cues import Cue, cue_after, cue_before, word_before
from edge_app.features.expiry.dates import Mention, mentions, needs_cue, readings
from edge_app.features.expiry.headings import heading_of
from edge_app.features.expiry.stamps import Printed
from edge_app.features.expiry.voting import Vote, pooled
from edge_app.inference.regions import Region
from edge_app.inference.text import Line, TextReader

Views = tuple[tuple[float, ...], ...]
STRIP = (-2.3, 1.4)
"""The ends of the strip around a date, in the date's own coordinates: long to the left, where a cue stands."""
WIDE = (-1, 1.9, -1, 1)
"""A view is the left, right, top and bottom of what is taken for the date. The locator knows a date's line better than
its ends, so the first view takes in more of the line."""
RETRIES = ((-1, 1, -1, 1), (-1.2, 1.4, -1.4, 0.6), (-1.2, 1.4, -0.6, 1.4), (-1.6, 2.8, -1.2, 1.2))
VOTERS = (
    (-1, 1, -1, 1), (-1.15, 1.2, -1.15, 1.15), (-1, 1.1, -0.85, 0.85), (-1.1, 1, -1.25, 0.85), (-1, 1.1, -0.85, 1.25),
)  # fmt: skip
FURTHER_ON, LOOK_AHEAD = (0.2, 2.6, -1, 1), 6
"""The view for a date that the strip may have cut short, and the characters that must show after part of a date."""
SECOND_VOTERS = (
    (-1, 1, -1, 1, 0.3), (-1, 1, -1, 1, -0.3), (-0.75, 0.95, -1, 1), (-0.75, 0.95, -1.2, 1.2), (-0.8, 0.95, -0.8, 0.8),
)  # fmt: skip
"""For a date in doubt: tilted, in half-heights at its end, and closer up."""
WORTH_ASKING_AGAIN = 0.3
"""The least certainty at which they are asked."""
SMALL_PRINT_PX, SMALL_PRINT_POWER = 14, 3
"""In lower print than this, every view takes the same 5 for a 6. Any doubt then counts more, and steeply so."""
LONGEST_FRAMED = 12
"""Characters. A longer date takes up some of the cue's room in the strip, so that its letters stay wide enough."""
WORTH_RETRYING = 2.5
"""Digits, each counted by its certainty."""
SURE_AT_ONCE = 0.9
"""A whole date that the first view reads with this certainty needs no retries."""
LEAST_OVERLAP = 0.4
"""Of the region's length of 2, for part of a date in the strip to be the one that was located."""
MOST_SHIFT = 0.35
"""If the voters find a longer date that ends this far from where it was framed, they are asked again."""
LEAST_VOTES, WEAK_CUE_VOTES = 2, 3
"""Of the voters, to believe a longer date, a cue or a word, and to believe a cue of a letter or two."""
MISPRINT_WORTH = 0.8
"""A date that cannot be is worth less than a real one of its length, but more than its own month and year."""
CONTEXT_LETTERS, CONTEXT_OVERLAP = 24, 4
"""The length of a strip in which a long cue or a time is looked for, and how much of that is the date itself, in the
date's characters."""
_LETTER_FOR_ZERO = re.compile(r"O(?=\d{5}(?!\d)|\d[./-]\d)|(?<=\d)O(?=\d)")


@dataclass(frozen=True)
class Print:
    """A date and where it lies."""

    region: Region
    printed: Printed
    cut_off: bool = False
    """Its line goes on to the left of what was read."""
    others: list[Region] = field(default_factory=list)
    """More dates that showed on its line."""


@dataclass(frozen=True)
class _Sighting:
    """A date in one strip."""

    line: Line
    mention: Mention

    @cached_property
    def certainty(self) -> float:
        return self.line.least_certainty(self.mention.start, self.mention.end)

    @cached_property
    def region(self) -> Region:
        return self.line.span(self.mention.start, self.mention.end)

    @property
    def letters(self) -> int:
        return sum(map(str.isalnum, self.mention.text))

    @property
    def whole(self) -> bool:
        found = readings(self.mention.text)
        return bool(found) and found.keys().isdisjoint(("my", "dm", "md"))

    @property
    def at_the_edge(self) -> bool:
        """Whether the strip ends too soon after it to show that it ends there, as in MAY 21 20:12 cut after the 20."""
        return self.line.cut_at_end and len(self.line.text) - self.mention.end < (2 if self.whole else LOOK_AHEAD)

    @property
    def before_a_time(self) -> bool:
        return bool(re.match(r"\W*[0-2]\d(?::|\.\d\d(?![\d.]))", self.line.text[self.mention.end :]))

    @property
    def worth(self) -> float:
        return worth(self.mention.text, self.certainty)


def worth(text: str, certainty: float) -> float:
    """Of two readings of one place, a whole date beats a sure part of it, and a real date beats a misreading."""
    return (certainty + 1) * min(sum(map(str.isalnum, text)), 10) * (1 if readings(text) else MISPRINT_WORTH)


class PrintReader:
    """Reads the dates of one frame."""

    def __init__(self, reader: TextReader, image: Image):
        self._reader, self._image = reader, image

    def read(self, region: Region, retry: bool = True) -> Print | None:
        """Find the date on the region's line, then read it in several framings, whose readings vote."""
        if not (first := self._find(region, retry)):
            return None
        lines, seen = self._ask_voters(first)
        if better := _corrected(first, seen):
            first = better
            lines, seen = self._ask_voters(first)
        vote, template, stretches = _counted(first, lines, seen)
        if WORTH_ASKING_AGAIN < vote.certainty < SURE_AT_ONCE:
            more_lines, more_seen = self._ask_voters(template, SECOND_VOTERS)
            lines += more_lines
            vote, template, stretches = _counted(template, lines, seen + more_seen)
        if not vote.certainty:
            return None
        befores = [line.text[:start] for line, (start, _) in zip(lines, stretches, strict=True)]
        word, votes = Counter(map(word_before, befores)).most_common(1)[0]
        cue = _agreed([_cue_beside(line, *stretch) for line, stretch in zip(lines, stretches, strict=True)])
        height_px = 2 * math.hypot(*template.region.down)
        certainty = vote.certainty ** max((SMALL_PRINT_PX / height_px) ** SMALL_PRINT_POWER, 1)
        printed = Printed(vote.text, certainty, cue, False, word if votes >= LEAST_VOTES else "", vote.rivals)
        beside = [one for one in _sightings(first.line) if one.mention != first.mention]
        others = [one.region for one in beside if readings(one.mention.text) and not needs_cue(one.mention.text)]
        return Print(template.region, printed, any(line.cut_at_start for line in lines), others)

    def with_far_cue(self, date: Print, heading: bool) -> Print:
        """Look for a cue beyond the voters' strips: further to the left and, with `heading`, on the line above."""
        printed = date.printed
        if date.cut_off or not printed.cue:
            (line,) = self._reader(self._image, [strip_beside(date, -1)])
            cue = cue_before(line.text[: line.stretch_at(date.region)[0]])
            if cue and not cue.weak and (not printed.cue or len(cue.words) > len(printed.cue.words)):
                printed = replace(printed, cue=cue)
        if heading and (not printed.cue or printed.cue.weak):
            cue = heading_of(self._reader, self._image, date.region, len(printed.text))
            if cue and (cue.kind != "number" or printed.text.isdigit()):
                printed = replace(printed, cue=cue, cue_above=True)
        return replace(date, printed=printed)

    def _views(self, region: Region, views: Views) -> list[Line]:
        return self._reader(self._image, [_tilted(region.part(*view[:4]), *view[4:]).part(*STRIP) for view in views])

    def _find(self, region: Region, retry: bool) -> _Sighting | None:
        """The stretch of the region's line that reads as a date, the right way up."""
        ways = [region, region.part(1, -1, 1, -1)]
        lines = self._reader(self._image, [way.part(*WIDE).part(*STRIP) for way in ways])
        digits = [_digits(line) for line in lines]
        way = int(digits[1] > digits[0])
        found = [first := _located(lines[way], ways[way])]
        unsure = not first or first.certainty < SURE_AT_ONCE
        cut = lines[way].cut_at_start or lines[way].cut_at_end
        if (first and not first.whole) or ((retry or cut) and unsure and digits[way] > WORTH_RETRYING):
            found += [_located(line, ways[way]) for line in self._views(ways[way], RETRIES)]
        best = max(_short_of_any_time([one for one in found if one]), key=lambda one: one.worth, default=None)
        if best and best.at_the_edge:
            (line,) = self._views(best.region, (FURTHER_ON,))
            return _located(line, best.region) or best
        return best

    def _ask_voters(self, first: _Sighting, views: Views = VOTERS) -> tuple[list[Line], list[_Sighting]]:
        framed = first.region.part(1 - 2 * min(LONGEST_FRAMED / len(first.mention.text), 1), 1)
        lines = self._views(framed, views)
        return lines, [one for line in lines if (one := _located(line, first.region))]


def strip_beside(date: Print, side: int) -> Region:
    """The strip to the left (-1) or right (1) of a date."""
    letter = 2 / len(date.printed.text)
    inner, outer = side * (1 - CONTEXT_OVERLAP * letter), side * (1 + (CONTEXT_LETTERS - CONTEXT_OVERLAP) * letter)
    return date.region.part(min(inner, outer), max(inner, outer))


def _tilted(region: Region, tilt: float = 0) -> Region:
    return replace(region, along=region.along + tilt * region.down) if tilt else region


def _counted(
    first: _Sighting, lines: list[Line], seen: list[_Sighting]
) -> tuple[Vote, _Sighting, list[tuple[int, int]]]:
    """The vote, the sighting that gave its separators, and where the date starts and ends in each line."""
    dated = [one for one in seen if readings(one.mention.text) and not _shifted(one, first)]
    lengths = Counter(one.letters for one in dated)
    template = max([*dated, first], key=lambda one: (lengths[one.letters], one.worth))
    stretches = [line.stretch_at(template.region) for line in lines]
    views = [line.chances_of(*stretch) for line, stretch in zip(lines, stretches, strict=True)]
    dissenters = [
        one for one in dated
        if one.letters != template.letters and readings(one.mention.text) != readings(template.mention.text)
    ]  # fmt: skip
    return pooled(template.mention.text, views, len(dissenters)), template, stretches


def _digits(line: Line) -> float:
    return sum(sure for letter, sure in zip(line.text, line.certainty, strict=True) if letter.isdigit())


def _shifted(one: _Sighting, other: _Sighting) -> bool:
    left, right = other.region.ends_of(one.region)
    return max(abs(left + 1), abs(right - 1)) > MOST_SHIFT


def _short_of_any_time(sightings: list[_Sighting]) -> list[_Sighting]:
    """Without those that run on into what another view read as a time, as when MAY 21 20:12 loses its colon."""
    closed = [one.region for one in sightings if one.before_a_time]
    return [one for one in sightings if all(date.ends_of(one.region)[1] < 1 + MOST_SHIFT for date in closed)]


def _corrected(first: _Sighting, seen: list[_Sighting]) -> _Sighting | None:
    """What the voters saw, if they show that the first sighting was only part of the date, or took in its time."""
    possible = _short_of_any_time([first, *seen])
    if not any(one is first for one in possible):
        return max(possible, key=lambda one: one.worth, default=None)
    longer = [one for one in possible if one.letters > first.letters and _shifted(one, first) and not one.at_the_edge]
    longer = [one for one in longer if one.whole or not (first.whole or readings(one.mention.text))]
    return max(longer, key=lambda one: one.worth) if len(longer) >= LEAST_VOTES else None


def _sightings(line: Line) -> list[_Sighting]:
    return [_Sighting(line, mention) for mention in mentions(_LETTER_FOR_ZERO.sub("0", line.text))]


def _located(line: Line, region: Region) -> _Sighting | None:
    """The date that best fills the region. The locator may have taken a date's time for it, so a date that only
    touches the region comes before something that may be no date at all."""
    near = []
    for one in _sightings(line):
        left, right = region.ends_of(one.region)
        overlap, doubtful = min(right, 1) - max(left, -1), needs_cue(one.mention.text)
        if overlap > (LEAST_OVERLAP if doubtful else -LEAST_OVERLAP):
            near.append(((not doubtful, overlap), one))
    return max(near, key=lambda pair: pair[0])[1] if near else None


def _cue_beside(line: Line, start: int, end: int) -> Cue | None:
    cue, after = cue_before(line.text[:start]), cue_after(line.text[end:])
    # A word that the strip's edge cuts must not pass for a shorter cue, as EXP would for P.
    if cue and cue.weak and line.cut_at_start and len(line.text[:start].strip(" .:")) <= len(cue.words):
        cue = None
    return after if after and (not cue or cue.weak) else cue


def _agreed(votes: list[Cue | None]) -> Cue | None:
    """The fullest cue of the kind that most voters saw, if enough more saw that kind than any other."""
    cues = [cue for cue in votes if cue]
    kinds = Counter(cue.kind for cue in cues)
    best = max(cues, key=lambda cue: (kinds[cue.kind], len(cue.words)), default=None)
    if best and 2 * kinds[best.kind] - len(cues) >= (WEAK_CUE_VOTES if best.weak else LEAST_VOTES):
        return best
    return None
