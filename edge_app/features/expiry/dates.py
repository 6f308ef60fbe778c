"""The dates in a line of text, and every way in which each can be read. Nothing here reads today's date."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from edge_app.features.expiry.months import CANADIAN, MONTHS

FIRST_YEAR, LAST_YEAR = 2010, 2049
LEAP_YEAR = 2028
"""Checks a day and month that have no year."""

Readings = Mapping[str, str]
"""Dates by the order of parts that gives them. `dmy`, `mdy` and `ymd` give YYYY-MM-DD, `my` gives YYYY-MM, and `dm`
and `md`, which have no year, give --MM-DD."""

_PARTS = {
    "name": "(?:" + "|".join(sorted(MONTHS, key=len, reverse=True)) + ")",
    "canadian": "(?:" + "|".join(CANADIAN) + ")",
    "day": r"\d{1,2}(?:ST|ND|RD|TH|ER)?",
    "gap": r"(?: ?[.,/-] ?| )",
    "mark": r" ?[./-] ?",
    "of": r"(?: DEL? | OF | ?[.,/-] ?| )?",
    # Two digits are an hour, and no year, when minutes follow: 16:33, or after a space 16.33 and a last 16 33.
    "year": r"(?:\d{4}|(?!\d\d:)(?!(?<= )(?:[01]\d|2[0-3])(?:[.H][0-5]\d| [0-5]\d$))\d\d)",
}
_SHAPES = [
    re.compile(rf"(?:{shape.format(**_PARTS)})(?!\d)")
    for shape in (
        r"\d{{2,4}} ?[年년] ?\d{{1,2}} ?[月월](?: ?\d{{1,2}} ?[日일]?)?",
        r"\d{{1,2}} ?[月월] ?\d{{1,2}} ?[日일]",
        r"\d{{4}}{gap}?{name}{gap}?\d{{1,2}}",
        r"{day}{of}{name}{of}{year}",
        r"{name}{gap}?{day}{gap}{year}",
        r"(?:\d{{4}}|\d\d){gap}?{canadian}{gap}?\d\d",
        r"{name}{of}(?:\d{{6}}|\d{{4}})",
        r"\d{{4}}(?:{mark}\d{{1,2}}{mark}| \d\d )\d{{1,2}}(?!:\d)",
        r"\d{{1,2}}{mark}\d{{1,2}}{mark}{year}",
        r"\d\d \d\d {year}",
        r"\d{{8}}|\d{{6}}",
        r"\d{{4}}{gap}?{name}(?![A-Z])",
        r"{day}{of}{name}(?![A-Z]|[/-]\d)",
        r"{name}{gap}?{day}(?!:\d)",
        r"\d{{1,2}}{gap}20\d\d|20\d\d{mark}\d\d",
        r"\d{{1,2}}{mark}\d{{1,2}}(?!:\d)",
    )
]
"""The first that fits at a place is taken, so fuller shapes come before their parts."""
_START = re.compile(rf"(?<!\d)\d|(?<![A-Z]){_PARTS['name']}|(?<=EXP|MFG|MFD|BBE){_PARTS['name']}")
_TIME = re.compile(r"\d\d?: ?\d\d(?::\d\d)?")
_TOKEN = re.compile(rf"\d+|{_PARTS['name']}|(?<![A-Z]){_PARTS['canadian']}(?=\W*\d\d$)(?<!^..)")
_ORDINAL = re.compile(r"(?<=\d)(?:ST|ND|RD|TH|ER)|(?<= )(?:DEL?|OF)(?= [A-Z])|(?<=[A-Z] )DEL?(?= )")


@dataclass(frozen=True)
class Mention:
    """Something shaped like a date within a line. A misprint such as 31/02/2027 is one too, with no readings."""

    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@lru_cache(256)  # the views of one date mostly read the same
def mentions(line: str) -> tuple[Mention, ...]:
    """From left to right. What one has taken is part of no other, so that a time after a date makes no second date."""
    found, position = [], 0
    while start := _START.search(line, position):
        position = start.start()
        fits = (shape.match(line, position) for shape in _SHAPES)
        shape = next((fit for fit in fits if fit and not _mixes_marks(fit[0])), None)
        if time := _TIME.match(line, position):
            position = time.end()
        elif shape and (readings(shape[0]) or _misprint(shape[0])):
            if not _within_a_number(line, shape):
                found.append(Mention(shape[0], position))
            position = shape.end()
        else:
            position += 1
    return tuple(found)


def _mixes_marks(text: str) -> bool:
    """AUG-24/FEB-26 is two dates, and 24/FEB-26 is none."""
    return "/" in text and bool(re.search(r"-|\d\.", text))


def _misprint(text: str) -> bool:
    """With no reading, three groups are still a date if marks or a month join them. Spaced digits may be anything."""
    parts = _parts(text)
    return text.isdigit() or (len(parts) == 3 and not text.replace(" ", "").isdigit())


def _within_a_number(line: str, shape: re.Match[str]) -> bool:
    """Whether more digits go on in the same pattern, as in a phone number or after the decimal point of a price."""
    before, text, after = line[: shape.start()], shape[0], line[shape.end() :]
    if text.isdigit():
        return bool(re.search(r"\d[.,]$", before))
    marks = set(re.findall(r"\D", text))
    if any(mark.isalpha() for mark in marks):
        return False
    if len(_parts(text)) == 2:
        return bool(re.search(r"\d[.,/-]$|(?<![\d:])\d\d? $", before) or re.match(r"[./-]\d", after))
    if len(marks) > 1 or re.search(r"\d{4}", text):
        return False
    mark = re.escape(marks.pop())
    if mark == r"\ ":
        return bool(re.search(r"(?<![\dA-Z:])\d\d $", before) or re.match(r"(?: \d\d){4}", after))
    return bool(re.search(rf"\d{mark}$", before) or re.match(rf"{mark}\d\d(?![\d:])", after))


def _parts(text: str) -> list[str]:
    return _TOKEN.findall(_ORDINAL.sub(" ", text))


@lru_cache(256)
def readings(text: str) -> Readings:
    """Every real date that a mention's text can mean."""
    parts = _parts(text)
    if text.isdigit():
        splits = {
            "dmy": (text[4:], text[2:4], text[:2]),
            "mdy": (text[4:], text[:2], text[2:4]),
            "ymd": (text[:-4], text[-4:-2], text[-2:]),
        }
    elif len(parts) == 3:
        first, second, third = parts
        splits = {"ymd": (first, second, third)}
        if second not in CANADIAN and not re.search("[年년]", text):
            splits |= {"dmy": (third, second, first), "mdy": (third, first, second)}
    else:
        splits = _two_parts(text, *parts) if len(parts) == 2 else {}
    return {order: day for order, split in splits.items() if (day := _iso(*split))}


def _two_parts(text: str, first: str, second: str) -> dict[str, tuple[str, str, str]]:
    """Year, month and day, of which one is empty."""
    if len(first) == 4 or re.search("[年년]", text):
        return {"my": (first, second, "")}
    if re.search("[日일]", text):
        return {"md": ("", first, second)}
    if second in MONTHS:
        return {"dm": ("", second, first)}
    splits = {"my": (second, first, ""), "md": ("", first, second), "dm": ("", second, first)}
    if first in MONTHS and len(second) > 2 and (text.isalnum() or not _iso(second, first, "")):  # APR0327
        splits["mdy"] = second[2:], first, second[:2]
    return splits


def _iso(year: str, month: str, day: str) -> str | None:
    if len(year) not in (0, 2, 4) or len(day) > 2 or not (year + day).isdigit() or (month.isdigit() and len(month) > 2):
        return None
    number = CANADIAN.index(month) + 1 if month in CANADIAN else MONTHS.get(month) or int(month)
    full_year = int(year) + (2000 if len(year) == 2 else 0) if year else LEAP_YEAR
    try:
        whole = date(full_year, number, int(day or 1)).isoformat()
    except ValueError:
        return None
    if not FIRST_YEAR <= full_year <= LAST_YEAR:
        return None
    return whole if year and day else whole[:7] if year else f"-{whole[4:]}"


def needs_cue(text: str) -> bool:
    """Whether a mention is as likely a price, a fraction or a word and a count, unless a cue says that it is a date."""
    parts = _parts(text)
    if len(parts) == 3:
        unpadded = text[0].isdigit() and "/" not in text and min(map(len, parts)) == 1 and parts[1].isdigit()
        return max(map(len, parts)) < 4 and (parts[1] in CANADIAN or (unpadded and not re.search("[年년]", text)))
    if len(parts) != 2 or re.search("[月월]", text):
        return False
    return not re.fullmatch(r"[A-Z]+(?:[/-]\d\d|\D*\d{4,6})|\d\d ?[./-] ?\d{4}|\d{4}[/-]\d\d", text)


def oddly_padded(text: str) -> bool:
    """A printer pads both day and month with a zero or neither, so 08/1/25 has probably lost a digit."""
    parts = _parts(text)
    return all(map(str.isdigit, parts)) and any(len(part) == 1 for part in parts) and any(p[0] == "0" for p in parts)


def pattern(text: str) -> str:
    """What two dates from one printer have in common. Spaces are left out, since their reading is unsure."""
    return re.sub(r"\d", "0", re.sub("[A-Z]+", "A", text.replace(" ", "")))
