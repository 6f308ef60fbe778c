"""The expiry task: locate printed dates, read each, and tell expiry from production."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from edge_app.arrays import Image
from edge_app.expiry.dates import Mention, kinds, meanings, mentions, settle
from edge_app.expiry.text import STRIP, Line, levelled
from edge_app.findings import DateKind, DateOrder, PrintedDate
from edge_app.inference.model import Network
from edge_app.regions import Region, locate_regions

MOST_REGIONS = 24
TILE = 1400
MORE_VIEWS = (
    (-1.12, 1.12, -1.15, 1.15),
    (-0.95, 1.05, -0.85, 0.85),
    (-1.05, 0.95, -1.25, 0.85),
    (-1, 1.1, -0.85, 1.25),
)
ONE_STAMP = 3
"""Dates within this many of their own lengths belong to one pack."""


@dataclass(frozen=True)
class Print:
    """A region as read. With no `text` it looked like a date, but gave none."""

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
        return [Line.decode(columns[0]) for columns in self.reader(strips)["columns"]]

    def read(self, image: Image, region: Region) -> Print:
        """Either way up, and then in several framings, whose readings vote."""
        ways = [region, region.part(1, -1, 1, -1)]
        firsts = [_date_in(line) for line in self._lines(image, ways)]
        way = int(np.argmax([certainty for _, certainty in firsts]))
        if not firsts[way][0] and region.score < self.locator.thresholds["sure"]:
            return Print(region)
        tried = ways if not firsts[way][0] else [ways[way]]
        reads = [
            firsts[way],
            *map(_date_in, self._lines(image, [one.part(*view) for one in tried for view in MORE_VIEWS])),
        ]
        votes: dict[tuple[str, ...], list[tuple[Mention, float]]] = defaultdict(list)
        for mention, certainty in reads:
            if mention:
                votes[tuple(meanings(mention.text).values())].append((mention, certainty))
        if not votes:
            return Print(region)
        totals = sorted(sum(certainty for _, certainty in group) for group in votes.values())
        winners = max(votes.values(), key=lambda group: sum(certainty for _, certainty in group))
        cues = [mention.cue for mention, _ in winners if mention.cue]
        cue = cues[0] if len(set(cues)) == 1 and 2 * len(cues) >= len(winners) else None
        certainty = (totals[-1] - sum(totals[:-1]) / 2) / (1 + len(MORE_VIEWS))
        return Print(region, max(winners, key=lambda pair: pair[1])[0].text, cue, float(np.clip(certainty, 0, 1)))

    def __call__(self, image: Image) -> list[PrintedDate]:
        prints: list[Print] = []
        for region in self.locate(image):
            if not any(one.text and abs(one.region.place(region.centre)).max() < 0.9 for one in prints):
                prints.append(self.read(image, region))
        return [date for stamp in _stamps(prints) for date in self._judge(image, stamp)]

    def _judge(self, image: Image, stamp: list[Print]) -> list[PrintedDate]:
        legible = [one for one in stamp if one.certainty >= self.reader.thresholds["certainty"]]
        doubtful = [
            one
            for one in stamp
            if one not in legible and (one.region.score >= self.locator.thresholds["sure"] or one.certainty > 0.1)
        ]
        dates = settle([one.text for one in legible], self.order)
        decided = kinds(dates, [one.cue for one in legible])
        made = [day for day, kind in zip(dates, decided, strict=True) if day and kind == "production"]
        expiries = {day for day, kind in zip(dates, decided, strict=True) if day and kind == "expiry"}
        # A date with no cue, beside one that could not be read, may be the earlier of the two.
        rival = not made and (None in dates or any(one.cue != "production" for one in doubtful))
        found = []
        for one, day, kind in zip(legible, dates, decided, strict=True):
            unsure = (
                kind == "expiry"
                and day
                and ((rival and not one.cue) or len(expiries) > 1 or day < max(made, default="")[: len(day)])
            )
            found.append(
                PrintedDate(one.region.box_in(image), one.text, None if unsure else day, kind, round(one.certainty, 3))
            )
        return found + [
            PrintedDate(
                one.region.box_in(image),
                one.text,
                None,
                one.cue or ("production" if expiries else "expiry"),
                round(one.certainty, 3),
            )
            for one in doubtful
        ]


def _date_in(line: Line) -> tuple[Mention | None, float]:
    """The date that best fills the region, with the certainty of its least certain letter or digit."""

    def filling(mention: Mention) -> float:
        first, last = line.places[[mention.start, mention.start + len(mention.text) - 1]]
        return float((min(last, 1) - max(first, -1)) / (max(last, 1) - min(first, -1)))

    best = max(mentions(line.text), key=filling, default=None)
    if not best or filling(best) < 0.55:
        return None, 0
    return best, min(
        float(line.certainty[best.start + index]) for index, letter in enumerate(best.text) if letter.isalnum()
    )


def _stamps(prints: list[Print]) -> list[list[Print]]:
    groups: list[list[Print]] = []
    for one in prints:
        near = [group for group in groups if any(_together(one.region, other.region) for other in group)]
        groups = [group for group in groups if not any(group is other for other in near)]
        groups.append([*(other for group in near for other in group), one])
    return groups


def _together(one: Region, other: Region) -> bool:
    return bool(np.hypot(*(one.centre - other.centre)) < ONE_STAMP * (np.hypot(*one.along) + np.hypot(*other.along)))
