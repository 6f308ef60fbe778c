"""The expiry task: locate printed dates, read each, and tell expiry from production."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from edge_app.core.arrays import Image
from edge_app.features.expiry.dates import Mention, kinds, meanings, mentions, settle
from edge_app.features.expiry.findings import DateKind, DateOrder, PrintedDate
from edge_app.features.expiry.text import STRIP, Line, decode, levelled
from edge_app.inference.model import Network
from edge_app.inference.regions import Region, locate_regions

MOST_REGIONS = 16
TILE = 1400
WIDE = (-1, 1.9, -1, 1)
"""The locator knows a date's line better than its ends, so the first reading takes in more of the line."""
RETRIES = ((-1, 1, -1, 1), (-1.2, 1.4, -1.4, 0.6), (-1.2, 1.4, -0.6, 1.4), (-1.6, 2.8, -1.2, 1.2))
VOTERS = (
    (-1, 1, -1, 1),
    (-1.15, 1.2, -1.15, 1.15),
    (-1, 1.1, -0.85, 0.85),
    (-1.1, 1, -1.25, 0.85),
    (-1, 1.1, -0.85, 1.25),
)
LINE_PITCHES = (-2.7, 2.7, -4, 4)
"""Where the other date of a stamp usually stands, in half-heights above and below."""
BARELY_READ = 0.2
ONE_STAMP = 3
"""Dates within this many of their own lengths belong to one pack."""


@dataclass(frozen=True)
class Print:
    """A region as read. With no `text` it holds no date."""

    region: Region
    text: str = ""
    cue: DateKind | None = None
    certainty: float = 0


class ExpiryTask:
    def __init__(
        self, locator: Network, reader: Network, order: DateOrder | None = None, min_score: float | None = None
    ):
        self.locator, self.reader, self.order = locator, reader, order
        self.min_score = locator.thresholds["score"] if min_score is None else min_score

    def locate(self, image: Image) -> list[Region]:
        return locate_regions(self.locator, image, self.min_score, MOST_REGIONS, TILE)

    def _lines(self, image: Image, regions: list[Region]) -> list[Line]:
        strips = [levelled(region.part(*STRIP).cut(image, self.reader.size_wh)) for region in regions]
        return decode(self.reader(strips)["columns"][:, 0])

    def _framed(self, image: Image, region: Region, retry: bool) -> Region | None:
        """The stretch of the region's line that reads as a date, the right way up."""
        ways = [region, region.part(1, -1, 1, -1)]
        lines = self._lines(image, [way.part(*WIDE) for way in ways])
        digits = [
            sum(sure for letter, sure in zip(line.text, line.certainty, strict=True) if letter.isdigit())
            for line in lines
        ]
        way = int(digits[1] > digits[0])
        tries = [(ways[way].part(*WIDE), lines[way])]
        mention, sure = _date_in(lines[way])
        if (retry and digits[way] > 2.5 and sure < 0.9) or (
            mention and "my" in meanings(mention.text)
        ):  # or part of one
            others = [ways[way].part(*view) for view in RETRIES]
            tries += zip(others, self._lines(image, others), strict=True)
        found = [(view, line, mention, sure) for view, line in tries for mention, sure in [_date_in(line)] if mention]
        if not found:
            return None
        view, line, mention, _ = max(found, key=lambda one: (one[3] + 1) * sum(map(str.isalnum, one[2].text)))
        first, last = line.places[mention.start], line.places[mention.start + len(mention.text) - 1]
        half_letter = (last - first) / (len(mention.text) - 1) / 2
        return view.part(first - half_letter, last + half_letter)

    def read(self, image: Image, region: Region, retry: bool = True) -> Print:
        """Find the date on the region's line, then read it in several framings, whose readings vote."""
        if not (framed := self._framed(image, region, retry)):
            return Print(region)
        votes: dict[tuple[str, ...], list[tuple[Mention, float]]] = defaultdict(list)
        for mention, certainty in map(_date_in, self._lines(image, [framed.part(*view) for view in VOTERS])):
            if mention:
                votes[tuple(meanings(mention.text).values())].append((mention, certainty))
        if not votes:
            return Print(region)
        totals = sorted(sum(certainty for _, certainty in group) for group in votes.values())
        winners = max(votes.values(), key=lambda group: sum(certainty for _, certainty in group))
        cues = [mention.cue for mention, _ in winners if mention.cue]
        cue = cues[0] if len(set(cues)) == 1 and len(cues) > 1 else None
        certainty = (totals[-1] - sum(totals[:-1]) / 2) / len(VOTERS)
        return Print(framed, max(winners, key=lambda pair: pair[1])[0].text, cue, max(certainty, 0.01))

    def prints(self, image: Image) -> list[Print]:
        found: list[Print] = []

        def consider(region: Region, retry: bool) -> None:
            if any(one.certainty > 0.7 and abs(one.region.place(region.centre)).max() < 0.9 for one in found):
                return
            if (new := self.read(image, region, retry)).text:
                twins = [one for one in found if abs(one.region.place(new.region.centre)).max() < 1]
                if all(_worth(new) > _worth(twin) for twin in twins):
                    found[:] = [*(one for one in found if one not in twins), new]

        for region in self.locate(image):
            consider(region, retry=region.score >= self.locator.thresholds["sure"])
        for stamp in _stamps(found):
            if len(stamp) == 1 and stamp[0].cue != "expiry":
                for pitch in LINE_PITCHES:
                    consider(stamp[0].region.part(top=pitch - 1, bottom=pitch + 1), retry=abs(pitch) < 3)
        return found

    def __call__(self, image: Image) -> list[PrintedDate]:
        prints = self.prints(image)
        if any(_length(one) > 4 for one in prints):  # beside a fuller date, a bare 08/37 is a lot code
            prints = [one for one in prints if one.cue or _length(one) > 4]
        return [date for stamp in _stamps(prints) for date in self._judge(image, stamp)]

    def _judge(self, image: Image, stamp: list[Print]) -> list[PrintedDate]:
        # One printer sets a stamp's dates, so digits in another pattern than the surest date's are a lot code.
        leader = max(stamp, key=lambda one: _worth(one) + bool(one.cue) + (not one.text.isdigit()) * one.certainty)
        stamp = [
            one
            for one in stamp
            if one.cue
            or (abs(_length(one) - _length(leader)) <= 1 and one.text.isdigit() == leader.text.isdigit())
            or (one.certainty > 0.7 and not one.text.isdigit())
        ]
        dates = settle([one.text for one in stamp], self.order)
        decided, least = kinds(dates, [one.cue for one in stamp]), self.reader.thresholds["certainty"]
        made = max(
            (
                day
                for day, kind, one in zip(dates, decided, stamp, strict=True)
                if day and kind == "production" and one.certainty >= least
            ),
            default="",
        )
        # With no cue, a date is the expiry only if the other is earlier, and a barely read one cannot show that.
        # Nor can a doubtful one of the same year, since any misread digit could change their order.
        years = [day[:4] for day in dates if day]
        unsettled = any(
            not one.cue and one.certainty < (least if day and years.count(day[:4]) > 1 else BARELY_READ)
            for one, day in zip(stamp, dates, strict=True)
        )
        found = []
        for one, day, kind in zip(stamp, dates, decided, strict=True):
            rivals = {
                other
                for other, its, by in zip(dates, decided, stamp, strict=True)
                if its == "expiry" and (by.cue or not one.cue)
            }
            if (
                one.certainty < least
                or (unsettled and not one.cue)
                or (kind == "expiry" and day and (len(rivals) > 1 or day < made[: len(day)]))
            ):
                day = None
            if one.certainty >= least or one.region.score >= self.locator.thresholds["sure"]:
                found.append(PrintedDate(one.region.box_in(image), one.text, day, kind, round(one.certainty, 3)))
        return found


def _length(one: Print) -> int:
    return sum(map(str.isalnum, one.text))


def _worth(one: Print) -> float:
    """Of two readings of one place, a whole date beats a sure part of it."""
    return (one.certainty + 0.5) * _length(one) / 8


def _date_in(line: Line) -> tuple[Mention | None, float]:
    """The date that best fills the region, with the certainty of its least certain letter or digit."""
    # A word that the strip's edge cuts must not pass for a shorter cue, as EXP would for P.
    cut = bool(line.text) and line.places[0] < STRIP[0] + 0.25

    def filling(mention: Mention) -> float:
        first, last = line.places[mention.start], line.places[mention.start + len(mention.text) - 1]
        return min(last, 0.9) - max(first, -1.1)

    best = max(mentions(line.text), key=filling, default=None)
    if not best or filling(best) < 0.4:
        return None, 0
    if cut and len(line.text[: best.start].strip(" .:")) < 2:
        best = replace(best, cue=None)
    return best, min(line.certainty[best.start + index] for index, letter in enumerate(best.text) if letter.isalnum())


def _stamps(prints: list[Print]) -> list[list[Print]]:
    groups: list[list[Print]] = []
    for one in prints:
        near = [group for group in groups if any(_together(one.region, other.region) for other in group)]
        groups = [group for group in groups if not any(group is other for other in near)]
        groups.append([*(other for group in near for other in group), one])
    return groups


def _together(one: Region, other: Region) -> bool:
    return bool(np.hypot(*(one.centre - other.centre)) < ONE_STAMP * (np.hypot(*one.along) + np.hypot(*other.along)))
