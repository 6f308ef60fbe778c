"""Drawn labels of each kind that packs carry, with other dates, words, fonts and layouts each time."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from numpy.random import Generator

from edge_app.core.arrays import Image
from edge_app.features.expiry.findings import DateOrder
from edge_app.features.expiry.months import CANADIAN, NAMES
from edge_app.features.expiry.task import ExpiryTask
from edge_app.render.paint import pick
from tools.benchmarks.common import Rows, one_thread, photos
from tools.render.date_labels import label_photo

EACH, FIRST_SEED = 50, 4000
"""Lower seeds were looked at while the reading rules were written."""
UNDATED_SETS = (
    "shelf/rimi-snacks", "shelf/sku110k", "hazard/robot-corridor", "barcode/negatives", "price/us-mock-store",
    "price/norway-esl", "price/russia-promo", "price/lenta-robot",
)  # fmt: skip
"""Real photos with no expiry date. The Russian labels carry the dates of their offers."""
EXPIRES = ("EXP", "USE BY", "BEST BEFORE", "Best by", "BB", "Exp. date:", "BEST IF USED BY", "Expires", "Use by:")
MADE = ("PACKED ON", "Pack date:", "PRODUCTION DATE", "MANUFACTURED", "PKD", "MFG", "Baked on", "Date of manufacture",
        "Abgepackt am", "Emballé le", "Fecha de envasado", "Confezionato il", "Verpakt op", "Fabricado em")  # fmt: skip
EUROPEAN = ("MHD", "Mindestens haltbar bis", "Zu verbrauchen bis:", "À consommer avant le", "DLC", "CAD", "Scad.",
            "Consumir preferentemente antes del", "Da consumarsi entro il", "THT", "Validade:")  # fmt: skip
NUMBERS = ("PLU", "Art.-Nr.", "Item #", "REF", "SKU", "Tel.", "EST.", "Order no.", "CUSTOMER", "Till")
FORMS: dict[DateOrder, tuple[str, ...]] = {
    "dmy": ("%d.%m.%Y", "%d/%m/%y", "%d.%m.%y", "%d-%m-%Y", "%d %b %Y", "%d/%m/%Y"),
    "mdy": ("%m/%d/%Y", "%m/%d/%y", "%m-%d-%y", "%b %d %Y"),
    "ymd": ("%Y-%m-%d", "%Y.%m.%d", "%y.%m.%d", "%Y/%m/%d"),
}


@dataclass
class Draw:
    """The random choices for one label."""

    rng: Generator
    order: DateOrder
    form: str
    day: date

    def spelt(self, days_earlier: int = 0) -> str:
        return (self.day - timedelta(days_earlier)).strftime(self.form)

    def cued(self, cues: tuple[str, ...], text: str) -> list[str]:
        """With the cue beside the date or above it."""
        cue = pick(self.rng, cues)
        return [cue, text] if len(cue) > 22 or self.rng.random() < 0.4 else [f"{cue} {text}"]

    def one_of(self, *forms: str) -> str:
        text = self.day.strftime(pick(self.rng, forms))
        return text.upper() if self.rng.random() < 0.6 else text

    def turned(self, parts: list[str]) -> list[str]:
        return parts[:: pick(self.rng, [1, -1])]


def _columns(draw: Draw) -> list[str]:
    way = pick(draw.rng, [1, -1])
    cues, days = [pick(draw.rng, EXPIRES[:4]), pick(draw.rng, MADE[:2])], [draw.spelt(), draw.spelt(6)]
    return ["\t".join(cues[::way]), "\t".join(days[::way])]


def _european(draw: Draw) -> list[str]:
    name = pick(draw.rng, [str.upper, str.title, str.lower])(pick(draw.rng, NAMES[str(draw.day.month)]))
    return draw.cued(EUROPEAN, f"{draw.day.day}{pick(draw.rng, ['', '.'])} {name} {draw.day.year}")


def _eastern(draw: Draw, cues: tuple[str, ...]) -> list[str]:
    cue = pick(draw.rng, cues)
    forms = ("%Y년 %-m월 %-d일", "%Y년 %m월 %d일") if cue > "\uac00" else ("%Y年%-m月%-d日", "%Y年%m月%d日")
    return draw.cued((cue,), draw.one_of(*forms))


def _short(draw: Draw) -> str:
    return draw.one_of({"dmy": "%-d/%-m/%y", "mdy": "%-m/%-d/%y", "ymd": "%y%b%d"}[draw.order])


def _no_year(draw: Draw) -> list[str]:
    text = draw.one_of(*(("%d %b", "%d/%m") if draw.order == "dmy" else ("%b %d", "%m/%d")))
    return draw.cued(("USE BY", "SELL BY"), text + pick(draw.rng, ["", "", " 20:12", " 16.33", " 21:47"]))


WITH_EXPIRY: dict[str, Callable[[Draw], list[str]]] = {
    "plain": lambda draw: pick(draw.rng, [[draw.spelt()], draw.cued(EXPIRES, draw.spelt())]),
    "beside a packing date": lambda draw: draw.cued(MADE, draw.spelt(200)) + draw.cued(EXPIRES, draw.spelt()),
    "beside a sell-by date": lambda draw: draw.turned(
        [f"{pick(draw.rng, ['SELL BY', 'Display until'])} {draw.spelt(3)}", f"USE BY {draw.spelt()}"]
    ),
    "in columns": _columns,
    "month first, by name": lambda draw: draw.cued(EXPIRES, draw.one_of("%B %-d, %Y", "%b %-d, %Y", "%b. %d, %Y")),
    "short or run together": lambda draw: draw.cued(EXPIRES, pick(draw.rng, [_short(draw), draw.one_of("%d%b%Y")])),
    "European month": _european,
    "Canadian": lambda draw: draw.cued(("BB/MA",), draw.one_of(f"%Y {CANADIAN[draw.day.month - 1]} %d")),
    "Chinese, Japanese or Korean": lambda draw: _eastern(draw, ("賞味期限", "消費期限", "保质期至", "유통기한")),
    "before a time": lambda draw: draw.cued(
        EXPIRES, draw.spelt() + pick(draw.rng, [" 10:42", " 11.25", " 09 31", " 12:08:27"])
    ),
}
WITHOUT_EXPIRY: dict[str, Callable[[Draw], list[str]]] = {
    "packing date alone": lambda draw: draw.cued(MADE, draw.spelt()),
    "eastern production date": lambda draw: _eastern(draw, ("生产日期", "製造日", "製造年月日", "제조일자")),
    "lot like a date": lambda draw: draw.cued(("LOT", "Batch", "Lot no.", "LOTE", "Charge:"), draw.spelt()),
    "other number": lambda draw: [f"{pick(draw.rng, NUMBERS)} {draw.one_of('%d%m%y', '%Y%m%d', '%m%d%y')}"],
    "no year": _no_year,
    "camera clock": lambda _: [],
}


def drawn(kind: str, seed: int) -> tuple[Image, list[str], DateOrder, str | None]:
    """A photo, its lines, the store's order, and the expiry date that it should give."""
    rng = np.random.default_rng([[*WITH_EXPIRY, *WITHOUT_EXPIRY].index(kind), seed])
    order = pick(rng, list(FORMS))
    draw = Draw(rng, order, pick(rng, FORMS[order]), date(2027, 1, 1) + timedelta(int(rng.integers(1000))))
    lines = (WITH_EXPIRY | WITHOUT_EXPIRY)[kind](draw)
    clock = draw.spelt(40) + pick(rng, [" 09:41:07", " Fri 16:22:48", " 03:15 PM"]) if kind == "camera clock" else ""
    return label_photo(rng, lines, clock), lines, order, draw.day.isoformat() if kind in WITH_EXPIRY else None


def outcome(task: ExpiryTask, kind: str, seed: int) -> str:
    image, _, task.order, expiry = drawn(kind, seed)
    given = {one.date for one in task(image) if one.kind == "expiry" and one.date}
    return "wrong" if given - {expiry} else "missed" if expiry and not given else "right"


def every_kind(data: Path, models: Path | None) -> Rows:
    task = one_thread(models).task("expiry")
    yield f"label, {EACH} of each", "right", "missed", "wrong"
    for kind in (*WITH_EXPIRY, *WITHOUT_EXPIRY):
        counts = Counter(outcome(task, kind, seed) for seed in range(FIRST_SEED, FIRST_SEED + EACH))
        yield kind, counts["right"], counts["missed"], counts["wrong"]
    yield ()
    yield "photos with no expiry date", "photos", "given a date"
    task.order = "dmy"
    for name in UNDATED_SETS:
        images = photos(data / name, EACH)
        yield name, len(images), sum(any(one.date for one in task(image)) for image in images)
