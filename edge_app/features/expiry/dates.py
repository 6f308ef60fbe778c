"""What a printed date means. Nothing here guesses, and nothing reads today's date."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from edge_app.features.expiry.findings import DateKind, DateOrder

FIRST_YEAR, LAST_YEAR = 2010, 2049
MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_NAME, _GAP = f"(?:{'|'.join(MONTHS)})", r"(?: ?[./-] ?| )"
DATE = re.compile(
    rf"(?<![0-9])(?:(?:[0-9]{{4}}|[0-9]{{1,2}}){_GAP}?{_NAME}{_GAP}?(?:[0-9]{{4}}|[0-9]{{2}})"
    rf"|{_NAME}{_GAP}?[0-9]{{1,2}}{_GAP}(?:[0-9]{{4}}|[0-9]{{2}})|{_NAME}{_GAP}?(?:[0-9]{{6}}|[0-9]{{4}}|[0-9]{{2}})"
    rf"|[0-9]{{4}}{_GAP}[0-9]{{1,2}}{_GAP}[0-9]{{1,2}}|[0-9]{{1,2}}{_GAP}[0-9]{{1,2}}{_GAP}(?:[0-9]{{4}}|[0-9]{{2}})"
    rf"|[0-9]{{8}}|[0-9]{{6}}|[0-9]{{1,2}}{_GAP}20[0-9]{{2}}|20[0-9]{{2}}{_GAP}[0-9]{{2}}|[0-9]{{2}}[/-][0-9]{{2}})(?![0-9]|:[0-9])"
)
_END = r"[ .:/-]*(?:DATE|DT|ON|END)?[ .:/-]*$"
CUES: tuple[tuple[DateKind | None, re.Pattern[str]], ...] = (
    ("production", re.compile(rf"(?:MFG|MFD|MF|PROD|PKD|PACKED|MADE|FAB|(?<![A-Z0-9])(?:PRO|PRD|PD|P|M)){_END}")),
    ("expiry", re.compile(rf"(?:EXP|EXPIRY|EXPIRES|BB[EFD]?|BY|FORE|MHD|VAL|CAD|(?<![A-Z0-9])(?:EX|ED|E)){_END}")),
    (None, re.compile(r"(?:LOT|LOTE|BATCH|NO|(?<![A-Z0-9])(?:L|BN))[ .:]*$")),
)


@dataclass(frozen=True)
class Mention:
    """A date within a line of print."""

    text: str
    start: int
    cue: DateKind | None


def mentions(line: str) -> Iterator[Mention]:
    """Every stretch of a line that could be a date. Part of a longer date is none, nor are digits after a lot's cue."""
    start, reach = -1, 0
    while found := DATE.search(line, start + 1):
        start = found.start()
        if found.end() > reach:
            if re.search(_NAME, found[0]) and len(set(re.findall("[./-]", found[0]))) > 1:  # AUG-24/FEB-26 is two dates
                continue
            reach = found.end()
            if not meanings(found[0]):
                continue
            cued = [kind for kind, cue in CUES if cue.search(line[:start])]
            if cued != [None] or not found[0].isdigit():
                yield Mention(found[0], start, cued[0] if cued else None)


def _iso(year: str, month: str, day: str | None) -> str | None:
    if len(year) not in (2, 4) or len(day or "") > 2 or (month not in MONTHS and len(month) > 2):
        return None
    try:
        made = date(
            int(year) + 2000 * (len(year) == 2),
            MONTHS.index(month) + 1 if month in MONTHS else int(month),
            int(day or 1),
        )
    except ValueError:
        return None
    return made.isoformat()[: 10 if day else 7] if FIRST_YEAR <= made.year <= LAST_YEAR else None


@lru_cache(256)  # each view of a date asks again
def meanings(text: str) -> Mapping[str, str]:
    """Each possible date by the order that gives it: dmy, mdy, ymd, or my for a month and year alone."""
    parts = re.findall(r"[0-9]+|[A-Z]+", text.upper())
    splits: dict[str, tuple[str, str, str | None]] = {}
    if len(parts) == 3:
        a, b, c = parts
        splits = {"dmy": (c, b, a), "mdy": (c, a, b), "ymd": (a, b, c)}
        if b in MONTHS and len(a) <= 2 and _iso(c, b, a):  # 15FEB22 is day first
            del splits["ymd"]
    elif len(parts) == 2:
        a, b = parts
        splits = {"my": (a, b, None) if len(a) == 4 else (b, a, None)}
        if a in MONTHS and len(b) > 2 and (text.isalnum() or not _iso(b, a, None)):
            splits["mdy"] = b[2:], a, b[:2]
    elif len(parts) == 1 and len(a := parts[0]) in (6, 8):
        splits = {"dmy": (a[4:], a[2:4], a[:2]), "mdy": (a[4:], a[:2], a[2:4]), "ymd": (a[:-4], a[-4:-2], a[-2:])}
    return {order: day for order, split in splits.items() if (day := _iso(*split))}


def settle(texts: list[str], order: DateOrder | None) -> list[str | None]:
    """The date of each text on one pack. Texts of one pattern came from one printer, and so share their order."""
    options = [meanings(text) for text in texts]
    patterns = [re.sub("[0-9]", "0", re.sub("[A-Z]", "A", text)) for text in texts]
    settled: list[str | None] = []
    for own, pattern in zip(options, patterns, strict=True):
        shared = set(own).intersection(*(other for other, its in zip(options, patterns, strict=True) if its == pattern))
        dates = {own[key] for key in shared}
        settled.append(
            dates.pop() if len(dates) == 1 else own[order] if order in shared and "my" not in shared and order else None
        )
    return settled


def kinds(dates: list[str | None], cues: list[DateKind | None]) -> list[DateKind]:
    """By the cue; failing that the later of two dates is the expiry, and so is a lone date."""
    known = [(day, cue) for day, cue in zip(dates, cues, strict=True) if day]
    decided: list[DateKind] = []
    for day, cue in zip(dates, cues, strict=True):
        outlived = day and any(other[: len(day)] > day[: len(other)] and its != "production" for other, its in known)
        beside_expiry = any(its == "expiry" and other != day for other, its in zip(dates, cues, strict=True))
        decided.append(cue or ("production" if outlived or beside_expiry else "expiry"))
    return decided
