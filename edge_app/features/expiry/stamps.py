"""What the dates of one pack mean: the order of their parts, and which is the expiry. No picture is looked at here."""

import re
from dataclasses import dataclass, replace

from edge_app.features.expiry.cues import Cue
from edge_app.features.expiry.dates import Readings, needs_cue, pattern, readings
from edge_app.features.expiry.findings import DateKind, DateOrder

RECENT = "2020"
"""Where the text leaves a choice, an earlier year than this is not taken on the strength of a habit alone."""
BARELY_READ, SURELY_READ = 0.35, 0.9
"""Certainties: below the first a date tells nothing, and from the second it may settle the order of its neighbour."""
RANKS = {"use_by": 3, "expires": 3, "best_before": 2, "sell_by": 1}
"""Of several dates that end a pack's life, the expiry is the one whose cue ranks highest."""
ORDERS = ("dmy", "mdy", "ymd")


@dataclass(frozen=True)
class Printed:
    """A date as it was read."""

    text: str
    certainty: float = 1
    cue: Cue | None = None
    cue_above: bool = False
    """The cue is a heading, which may stand over more than this one date."""
    word_before: str = ""
    """A word before it that is no known cue."""
    rivals: tuple[str, ...] = ()
    """Other dates that its text might be."""


@dataclass(frozen=True)
class Meaning:
    """What a printed date is."""

    kind: DateKind
    readings: tuple[str, ...] = ()
    """The dates that it may be. There are none when it is in doubt."""

    @property
    def date(self) -> str | None:
        return self.readings[0] if len(self.readings) == 1 and self.readings[0][0] != "-" else None


def interpret(stamp: list[Printed], order: DateOrder | None, least_certainty: float) -> list[Meaning | None]:
    """The meaning of each date of a stamp, or None for one that is some other number."""
    stamp = [_without_stray_letter(one, stamp) for one in stamp]
    kept = [index for index, one in enumerate(stamp) if _is_date(one, stamp, least_certainty)]
    dates = [stamp[index] for index in kept]
    choices = [_choices(one, order) for one in dates]
    choices = [_beside_neighbours(one, own, dates, order) for one, own in zip(dates, choices, strict=True)]
    if len(dates) == 1 and any(_half_read_twin(other, dates[0]) for other in stamp):
        choices = [{}]
    meanings = dict(zip(kept, _meanings(dates, choices, order, least_certainty), strict=True))
    return [meanings.get(index) for index in range(len(stamp))]


def _without_stray_letter(one: Printed, stamp: list[Printed]) -> Printed:
    """An E is no cue beside another date's EXP."""
    spelt_out = any(other.cue and not other.cue.weak and other.cue.kind in RANKS for other in stamp)
    return replace(one, cue=None) if spelt_out and one.cue and one.cue.weak and one.cue.kind in RANKS else one


def _length(one: Printed) -> int:
    return sum(map(str.isalnum, pattern(one.text)))


def _is_date(one: Printed, stamp: list[Printed], least_certainty: float) -> bool:
    if one.cue and (one.cue.kind == "number" or (one.cue.kind == "lot" and one.text.isdigit())):
        return False
    if one.text.isdigit() and not readings(one.text) and one.certainty >= SURELY_READ:
        return False
    if one.cue and not (one.cue.weak and (needs_cue(one.text) or not readings(one.text))):
        return True
    if needs_cue(one.text):
        return False
    others = [other for other in stamp if other is not one and readings(other.text) and not needs_cue(other.text)]
    others = [other for other in others if not other.cue or other.cue.kind not in ("number", "lot")]
    alike = [other for other in others if abs(_length(other) - _length(one)) <= 1]
    if not one.text.isdigit():
        return bool(alike) or not others or one.certainty >= least_certainty
    # One printer sets a stamp's dates, so bare digits beside a date in another pattern are a lot code.
    if any(other.text.isdigit() for other in alike):
        return True
    surest_other = max((other.certainty + (not other.text.isdigit()) for other in others), default=0)
    return bool(readings(one.text)) and not one.word_before and one.certainty > surest_other


def _half_read_twin(other: Printed, lone: Printed) -> bool:
    """Whether something that was poorly read, and is no date as it stands, may be the expiry beside a bare date."""
    marks = [set(re.findall("[./-]", one.text)) for one in (other, lone)]
    unsure = other is not lone and other.certainty < SURELY_READ and not re.fullmatch(r"[0-2]\d\.[0-5]\d", other.text)
    return unsure and not (lone.cue or other.cue) and bool(marks[0] & marks[1])


def _choices(one: Printed, order: DateOrder | None) -> Readings:
    """The readings that the text, its cue and the store's order leave."""
    found = readings(one.text)
    if not found.keys() <= set(ORDERS):
        return _partial_choices(one, found, order)
    if re.search("[A-Z]", one.text) and len(found) > 1:
        # A month's name between two numbers is day first nearly everywhere.
        if order == "ymd" and found["ymd"] >= RECENT:
            return {"ymd": found["ymd"]}
        return {"dmy": found["dmy"]} if order == "dmy" or found["dmy"] >= RECENT else found
    if order and order in found:
        return {order: found[order]}
    # 31.02.27 in a day-first store is a misprint, and not a day in 2031.
    short_year = sum(map(str.isdigit, one.text)) <= 6 and not re.search(r"\d{4}\D|\D\d{4}|[^\W\d]", one.text)
    return {} if order and short_year and (one.text.isdigit() or list(found) == ["ymd"]) else found


def _partial_choices(one: Printed, found: Readings, order: DateOrder | None) -> Readings:
    """Two numbers, or a month and a number, may be a month and year, or a day with no year."""
    days = {key: day for key, day in found.items() if key != "my"}
    if len(days) > 1 and order:
        days = {key: day for key, day in days.items() if (key == "dm") == (order == "dmy")}
    month = {"my": found["my"]} if "my" in found else {}
    kind, words = (one.cue.kind, one.cue.words) if one.cue else (None, "")
    if not days or not month:
        return days or month
    if "mdy" not in days and (kind in ("use_by", "sell_by") or month["my"] < RECENT):
        return days
    names_month = words == "BBE" or words.endswith(("END", "ENDE", "FIN", "FINE"))
    by_habit = re.fullmatch(r"[A-Z]+[/-]\d\d", one.text) or (kind != "best_before" and one.text[0].isdigit())
    return month if names_month or by_habit or order == "dmy" else days | month


def _beside_neighbours(one: Printed, own: Readings, dates: list[Printed], order: DateOrder | None) -> Readings:
    """Dates in one pattern share their order. A neighbour can cast doubt on the store's order, but never change it."""
    for other in dates:
        theirs = readings(other.text)
        telling = theirs and other.certainty >= SURELY_READ and not (other.cue and other.cue.kind == "lot")
        if telling and pattern(other.text) == pattern(one.text) and len(set(readings(one.text).values())) > 1:
            own = {key: day for key, day in own.items() if key in theirs} or ({} if order else own)
    return own


def _meanings(
    dates: list[Printed], choices: list[Readings], store_order: DateOrder | None, least_certainty: float
) -> list[Meaning]:
    """Which date is the later can hang on the order, so the kinds are worked out under each order that is left."""
    orders = [order for order in ORDERS if any(order in own and len(own) > 1 for own in choices)] or [ORDERS[0]]
    outcomes = []
    for order in orders:
        days = [own.get(order) or (next(iter(own.values())) if len(own) == 1 else None) for own in choices]
        outcomes.append((days, _kinds(dates, days)))
    days, kinds = outcomes[0]
    meanings = []
    for index, (one, own, kind) in enumerate(zip(dates, choices, kinds, strict=True)):
        possible = set(own.values())
        if kind == "expiry":
            for other_days, other_kinds in outcomes:
                if other_kinds[index] != "expiry":
                    possible |= {
                        day for day, its in zip(other_days, other_kinds, strict=True) if day and its == "expiry"
                    }
        doubted = one.certainty < least_certainty or _in_doubt(index, dates, days, kinds, store_order, least_certainty)
        meanings.append(Meaning(kind, () if doubted else tuple(sorted(possible))))
    return meanings


def _later(one: str | None, other: str | None) -> bool:
    """A month is not later than a day in it, and a day with no year is not later than one with a year."""
    return bool(one and other and (one[0] == "-") == (other[0] == "-") and one[: len(other)] > other[: len(one)])


def _kinds(dates: list[Printed], days: list[str | None]) -> list[DateKind]:
    """By the cue; failing that the later of two dates is the expiry, and so is a lone date."""
    dates = [_without_shared_cue(one, day, dates, days) for one, day in zip(dates, days, strict=True)]
    ranks = [RANKS.get(one.cue.kind, 0) if one.cue else 0 for one in dates]
    uncued = [day for one, day in zip(dates, days, strict=True) if not one.cue]
    kinds: list[DateKind] = []
    for one, day, rank in zip(dates, days, ranks, strict=True):
        outlived = any(_later(other, day) for other in uncued)
        if not one.cue:
            ends = [(its, other) for its, other in zip(ranks, days, strict=True) if its and other != day]
            beaten = any(its > RANKS["sell_by"] or not _later(day, other) for its, other in ends)
            kinds.append("production" if outlived or beaten else "expiry")
        elif not rank:
            kinds.append("lot" if one.cue.kind == "lot" else "production")
        elif one.cue.kind == "sell_by":
            kinds.append("sell_by" if rank < max(ranks) or outlived else "expiry")
        else:
            kinds.append("best_before" if rank < max(ranks) else "expiry")
    return kinds


def _without_shared_cue(one: Printed, day: str | None, dates: list[Printed], days: list[str | None]) -> Printed:
    """BEST BEFORE may stand over or between both lines of a stamp, or a slanted strip may take one line's cue for
    the other's. The earlier date is then the day of packing."""
    for other, its in zip(dates, days, strict=True):
        twin = other.cue in (None, one.cue) and pattern(other.text) == pattern(one.text)
        beyond_doubt = min(one.certainty, other.certainty) >= SURELY_READ and not one.text.isdigit()
        ends_life = one.cue and one.cue.kind in RANKS and one.cue.kind != "sell_by"
        if ends_life and twin and _later(its, day) and (one.cue_above or beyond_doubt):
            return replace(one, cue=None)
    return one


def _in_doubt(
    index: int,
    dates: list[Printed],
    days: list[str | None],
    kinds: list[DateKind],
    order: DateOrder | None,
    least: float,
) -> bool:
    """Whether the stamp's other dates leave this one's kind unsure."""
    one, day = dates[index], days[index]
    for other, its, kind in zip(dates, days, kinds, strict=True):
        if other is one:
            continue
        if not other.cue and (not one.cue or one.cue_above):
            # It is the expiry only if the other is earlier, however that may have been misread.
            alike = pattern(other.text) == pattern(one.text)
            if not readings(other.text) or other.certainty < (BARELY_READ if alike else SURELY_READ):
                return True
            rivals = [rival for text in other.rivals for rival in _choices(Printed(text), order).values()]
            if other.certainty < SURELY_READ and any(_later(rival, day) != _later(its, day) for rival in rivals):
                return True
        if kinds[index] == "expiry":
            if kind == "expiry" and its != day and (other.cue or not one.cue) and other.certainty >= BARELY_READ:
                return True
            if kind == "production" and other.certainty >= least and _later(its, day):
                return True
    return False
