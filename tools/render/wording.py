"""What is printed on packs and labels: dates in many spellings, their cues, and the words and numbers around them."""

from datetime import date, timedelta
from typing import NamedTuple

from numpy.random import Generator

from edge_app.features.expiry.cue_words import CUE_WORDS, TRAILING_WORDS, CueKind
from edge_app.features.expiry.months import CANADIAN, CODER_NAMES, NAMES
from edge_app.render.paint import pick
from tools.render.lettering import FOREIGN
from tools.render.symbologies import digits

CAPITALS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
LETTERS = CAPITALS.lower() + "aaaeeeeiiioounnrrsstlcdmäéèûçñü"
"""Every letter, with the common ones more often."""
CURRENCIES = "$$$€€€££¥₹₽฿₩"
# d, m and y are padded or two-digit numbers; D and M are unpadded, Y is the full year, b a month name, c Canada's.
NUMBER_FORMS = (
    *["{d}{s}{m}{s}{y}"] * 7, *["{d}{s}{m}{s}{Y}"] * 5, *["{Y}{s}{m}{s}{d}"] * 4, "{y}{s}{m}{s}{d}", "{m}{s}{d}{s}{y}",
    "{m}{s}{d}{s}{Y}", "{m}{t}{Y}", "{m}{t}{Y}", "{m}{t}{y}", "{Y}{t}{m}", "{D}{t}{M}{t}{y}", "{M}{t}{D}{t}{Y}",
    "{M}/{D}/{y}", "{d}{t}{m}", "{m}.{d}.",
)  # fmt: skip
NAME_FORMS = (
    *["{d}{s}{b}{s}{y}"] * 2, "{d}{s}{b}{s}{Y}", "{d}{b}{y}", "{D} {b} {Y}", "{D}. {b} {Y}", "{D}{th} {b} {Y}",
    "{b}{s}{d}{s}{y}", "{b}{s}{d}{s}{Y}", "{b} {D}, {Y}", "{b}. {D}, {Y}", "{Y}{s}{b}{s}{d}", "{b}{s}{Y}", "{b}{t}{y}",
    "{b} {d}", "{d} {b}", "{Y} {c} {d}", "{y} {c} {d}", "{D} de {b} de {Y}",
)  # fmt: skip
EASTERN_FORMS = (
    "{Y}年{m}月{d}日", "{Y}年{M}月{D}日", "{y}年{m}月{d}日", "{Y}年 {M}月", "{Y}년 {M}월 {D}일", "{Y}년{m}월{d}일",
)  # fmt: skip
ENGLISH = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
COMMON_CUES: dict[CueKind, tuple[str, ...]] = {
    "expires": ("EXP", "EXP", "EXP", "EXP DATE", "Exp. Date", "E", "VAL", "CAD"),
    "use_by": ("Use by",),
    "best_before": ("BB", "BBE", "BBF", "BBD", "Best before", "Best by", "MHD"),
    "production": ("MFG", "MFG", "MFD", "MFD", "PROD", "PKD", "P", "MFG DATE", "Packed on"),
}
EARLIER_KINDS: tuple[CueKind, ...] = (
    "production",
    "production",
    "production",
    "production",
    "sell_by",
    "lot",
    "number",
)
LATER_KINDS: tuple[CueKind, ...] = ("use_by", "expires", "expires", "best_before", "best_before")


class Wording(NamedTuple):
    """A line of print, as what comes before its date, the date (or nothing), and what follows."""

    before: str
    date: str = ""
    after: str = ""


def cased(rng: Generator, text: str) -> str:
    return pick(rng, [text.upper(), text.upper(), text.upper(), text, text.title(), text.lower()])


def latin_word(rng: Generator) -> str:
    return "".join(pick(rng, LETTERS) for _ in range(rng.integers(2, 9)))


def foreign_word(rng: Generator) -> str:
    letters = pick(rng, list(FOREIGN.values()))
    return "".join(pick(rng, letters) for _ in range(rng.integers(2, 7)))


def price(rng: Generator) -> str:
    amount = digits(rng, int(rng.integers(1, 4))) + pick(rng, [".", ","]) + digits(rng, 2)
    sign = pick(rng, CURRENCIES)
    return pick(rng, [sign + amount, f"{sign} {amount}", f"{amount} {sign}", f"{amount}{sign}/kg", amount])


def filler(rng: Generator) -> str:
    """Print that stands near dates and is none: lot codes, times, prices, weights and words."""
    letters = "".join(pick(rng, CAPITALS) for _ in range(rng.integers(1, 4)))
    match rng.integers(9):
        case 0 | 1:
            seconds = pick(rng, ["", "", f":{rng.integers(60):02}"])
            return f"{rng.integers(24):02}{pick(rng, '::::::. ')}{rng.integers(60):02}{seconds}"
        case 2:
            cue = pick(rng, ["L", "LOT ", "LOT:", "L:", "B.NO.", "Lot "])
            return cue + digits(rng, int(rng.integers(3, 7))) + pick(rng, ["", letters])
        case 3:
            return letters + digits(rng, int(rng.integers(0, 4)))
        case 4:
            return "".join(pick(rng, CAPITALS + "0123456789" * 4) for _ in range(rng.integers(2, 12)))
        case 5:
            return f"{rng.uniform(0, 300):.{rng.integers(3)}f}" + pick(rng, ["g", " ml", " kcal", "mg", "%", ""])
        case 6:
            return digits(rng, pick(rng, [1, 2, 3, 4, 5, 10, 13]))
        case 7:
            return price(rng)
        case _:
            return cased(rng, latin_word(rng))


def cue(rng: Generator, kind: CueKind, eastern: bool = False) -> str:
    if not eastern and kind in COMMON_CUES and rng.random() < 0.45:
        return cased(rng, pick(rng, COMMON_CUES[kind]))
    words = [word for word in CUE_WORDS[kind] if (max(word) > "\u3000") == eastern] or CUE_WORDS[kind]
    return cased(rng, pick(rng, words) + ("" if eastern else pick(rng, [""] * 8 + [" date", " on", " No."])))


def prose(rng: Generator) -> str:
    """Two words or so that are no date."""
    words = [foreign_word(rng) if rng.random() < 0.3 else cased(rng, latin_word(rng)) for _ in range(2)]
    return pick(rng, [words[0], " ".join(words), " ".join(words), cue(rng, pick(rng, list(CUE_WORDS))), filler(rng)])


def spelt(rng: Generator, days: list[date], eastern: bool) -> list[str]:
    """The days as one printer would spell them."""
    forms = NAME_FORMS if rng.random() < 0.28 else NUMBER_FORMS
    form = pick(rng, EASTERN_FORMS if eastern and rng.random() < 0.55 else forms)
    separators = {"s": pick(rng, [*"...///-  ", "", "", "", ". "]), "t": pick(rng, "///..- ")}
    english, case = rng.random() < 0.45, pick(rng, [str.upper, str.upper, str.upper, str.title, str.title, str.lower])
    texts = []
    for day in days:
        names = NAMES[str(day.month)] + [name for name, month in CODER_NAMES.items() if month == day.month]
        text = form.format(
            d=f"{day.day:02}", m=f"{day.month:02}", y=f"{day.year % 100:02}", D=day.day, M=day.month, Y=day.year,
            b=case(ENGLISH[day.month - 1] if english else pick(rng, names)), c=CANADIAN[day.month - 1],
            th={1: "st", 2: "nd", 3: "rd"}.get(day.day % 20, "th"), **separators,
        )  # fmt: skip
        # Any digit may stand anywhere, so that the reader reports a misprint and does not mend it.
        if rng.random() < 0.25:
            text = "".join(pick(rng, "01234556678899") if x.isdigit() and rng.random() < 0.5 else x for x in text)
        texts.append(text)
    return texts


def wording(rng: Generator) -> list[Wording]:
    """The lines of one stamp or label."""
    eastern = rng.random() < 0.22
    made = date(2015, 1, 1) + timedelta(int(rng.integers(8000)))
    days = [made, made + timedelta(int(rng.integers(3, 1200)))]
    first, second = pick(rng, EARLIER_KINDS), pick(rng, LATER_KINDS)
    dated = list(zip(spelt(rng, days, eastern), [cue(rng, first, eastern), cue(rng, second, eastern)], strict=True))
    if rng.random() < 0.4:
        dated = [pick(rng, dated)]
    layout = pick(
        rng, ["beside"] * 9 + ["above"] * (9 if eastern else 4) + ["bare"] * (4 if eastern else 7) + ["columns"]
    )
    joint = pick(rng, [" ", " ", " ", ":", ": ", ".", ". ", "", " : ", "  "])
    lines = []
    for text, words in dated:
        before = words + joint if layout == "beside" else ""
        if not before and rng.random() < 0.15:
            before = foreign_word(rng) + " "
        if rng.random() < 0.13:
            before = f"{filler(rng)} {before}"
        after = pick(rng, [""] * 10 + [pick(rng, CAPITALS)] + [pick(rng, [" ", " ", "  ", "/"]) + filler(rng)] * 7)
        if eastern and rng.random() < (0.1 if layout == "beside" else 0.6):
            after = pick(rng, ["", " "]) + pick(rng, ["까지", *TRAILING_WORDS]) + after
        if rng.random() < 0.04:
            before, after = before + pick(rng, "<("), pick(rng, ">)") + after
        if layout == "above":
            lines.append(Wording(words + pick(rng, ["", "", ":"])))
        lines.append(Wording(before, text, after))
    if layout == "columns":
        gap = " " * int(rng.integers(3, 7))
        lines.insert(0, Wording(gap.join(words for _, words in dated)))
    for _ in range(pick(rng, [0, 0, 1, 1, 2])):
        other = " ".join(pick(rng, [filler, filler, prose])(rng) for _ in range(rng.integers(1, 4)))
        lines.insert(int(rng.integers(len(lines) + 1)), Wording(other))
    return lines
