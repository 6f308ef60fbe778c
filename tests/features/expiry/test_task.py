"""Dates on drawn labels, through the shipped models."""

import zlib

import cv2
import numpy as np
import pytest

from edge_app.features.expiry.task import ExpiryTask
from edge_app.inference.text import ALPHABET
from tests.counted import Counted
from tests.support import need
from tools.benchmarks.drawn_dates import WITH_EXPIRY, WITHOUT_EXPIRY, outcome
from tools.render.date_labels import EASTERN_FONT, FONT_FOLDER, FONTS, label_photo


@pytest.fixture
def task(analyzer):
    need(all((FONT_FOLDER / name).exists() for name in (*FONTS, EASTERN_FONT)), "the fonts that .ci/run installs")
    return ExpiryTask(analyzer.task("expiry").locator, analyzer.task("expiry").reader)


def photo(text, clock=""):
    return label_photo(np.random.default_rng(zlib.crc32((text + clock).encode())), text.splitlines(), clock)


@pytest.mark.parametrize(
    ("text", "order", "found"),
    [
        ("PACKED ON 14.03.2027", "dmy", {"production": "2027-03-14"}),
        ("PACKED ON\n19/02/2027", "dmy", {"production": "2027-02-19"}),
        ("PRODUCTION DATE 2027-02-15", None, {"production": "2027-02-15"}),
        ("MANUFACTURED 21 JAN 2027", None, {"production": "2027-01-21"}),
        ("LOT 15.03.27", "dmy", {"lot": "2027-03-15"}),
        ("LOT 150127\nEXP 18.06.2028", "dmy", {"expiry": "2028-06-18"}),
        ("USE BY\tPACKED ON\n18.03.27\t13.03.27", "dmy", {"expiry": "2027-03-18", "production": "2027-03-13"}),
        ("SELL BY 03/14/2027\nUSE BY 03/19/2027", "mdy", {"expiry": "2027-03-19", "sell_by": "2027-03-14"}),
        ("USE BY 22.06.27\nDISPLAY UNTIL 20.06.27", "dmy", {"expiry": "2027-06-22", "sell_by": "2027-06-20"}),
        ("SELL BY 08/17/2027", "mdy", {"expiry": "2027-08-17"}),
        ("BEST BY MARCH 12, 2027", "mdy", {"expiry": "2027-03-12"}),
        ("BEST IF USED BY\nJanuary 15, 2028", None, {"expiry": "2028-01-15"}),
        ("BEST BEFORE\n12 SEPTEMBER 2027", None, {"expiry": "2027-09-12"}),
        ("BEST BEFORE END\nMARCH 2028", None, {"expiry": "2028-03"}),
        ("USE BY 21st June 2027", None, {"expiry": "2027-06-21"}),
        ("USE BY 3/7/27", "mdy", {"expiry": "2027-03-07"}),
        ("EXP 15FEB28", "dmy", {"expiry": "2028-02-15"}),
        ("EXP 27 MAR 12", "ymd", {"expiry": "2027-03-12"}),
        ("Mindestens haltbar bis\n12. März 2028", "dmy", {"expiry": "2028-03-12"}),
        ("À consommer avant le\n18 AOÛT 2027", "dmy", {"expiry": "2027-08-18"}),
        ("CAD 21 ENE 2028", "dmy", {"expiry": "2028-01-21"}),
        ("SCAD. 16 GIU 2027", "dmy", {"expiry": "2027-06-16"}),
        ("THT 19 MEI 2027", "dmy", {"expiry": "2027-05-19"}),
        ("VAL 04 OUT 2027", "dmy", {"expiry": "2027-10-04"}),
        ("BB/MA 2027 MR 12", None, {"expiry": "2027-03-12"}),
        ("賞味期限 2027年3月12日", None, {"expiry": "2027-03-12"}),
        ("소비기한 2027년 8월 19일", None, {"expiry": "2027-08-19"}),
        ("生产日期 2027年02月16日", None, {"production": "2027-02-16"}),
        ("EXP 18.09.2027 11.25", "dmy", {"expiry": "2027-09-18"}),
        ("BB 15 06 27 10 42", "dmy", {"expiry": "2027-06-15"}),
        ("2027.11.08 10:24:33", "ymd", {"expiry": "2027-11-08"}),
        ("USE BY\n13 SEP 16.33", "dmy", {"expiry": "--09-13"}),
        ("SELL BY FEB 20", "mdy", {"expiry": "--02-20"}),
        ("EXP 03.04.27", None, {"expiry": "2027-03-04 2027-04-03"}),
        ("EXP 31/02/2027", "dmy", {}),
        ("PLU 120328", "dmy", {}),
        ("Art.-Nr. 20271114", "ymd", {}),
    ],
)
def test_what_packs_carry(task, text, order, found):
    task.order = order
    dates = task(photo(text))
    assert sorted((one.kind, " ".join(one.readings)) for one in dates if one.readings) == sorted(found.items())
    assert {one.date for one in dates} - {None} == {day for day in found.values() if len(day) <= 10 and day[0] != "-"}


def test_a_finding_names_its_cue_from_beside_or_above(task):
    assert [one.cue for text in ("Use by 2027-05-08", "BEST BEFORE\n2027-05-08") for one in task(photo(text))] == [
        "USE BY",
        "BEST BEFORE",
    ]


@pytest.mark.parametrize("clock", ["2027-03-14 09:41:07", "02-19-2027 Fri 16:22:48", "23/04/2027 11:05"])
def test_a_cameras_clock_is_not_on_the_pack(task, clock):
    assert task(photo("", clock)) == []
    assert [(one.date, one.kind) for one in task(photo("26.08.2026", clock))] == [("2026-08-26", "expiry")]


@pytest.mark.parametrize(("words", "found"), [("", []), ("USE BY ", ["2027-05-21"])])
def test_a_date_under_a_large_price_is_an_offers_end_unless_it_has_a_cue(task, words, found):
    label = np.full((400, 640, 3), 235, np.uint8)
    cv2.putText(label, "249", (150, 200), cv2.FONT_HERSHEY_SIMPLEX, 5, (30, 30, 30), 12, cv2.LINE_AA)
    cv2.putText(label, f"{words}21.05.2027", (230, 260), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (30, 30, 30), 2, cv2.LINE_AA)
    assert [one.date for one in task(cv2.GaussianBlur(label, (0, 0), 0.7))] == found


@pytest.mark.parametrize("quarter_turns", range(4))
def test_print_at_any_quarter_turn(analyzer, store, quarter_turns):
    (found,) = analyzer.dates(np.rot90(store.back(2, "EXP 15 MAR 2028"), quarter_turns))
    assert (found.date, found.kind) == ("2028-03-15", "expiry")


def test_two_packs_side_by_side_each_keep_their_date(task):
    image = cv2.hconcat([photo(f"EXP 2027-05-{day}")[:, 110:530] for day in (12, 24)])
    assert sorted(one.date for one in task(image)) == ["2027-05-12", "2027-05-24"]


def test_a_reader_from_an_older_bundle_knows_only_the_start_of_the_alphabet(task):
    class Older:
        size_wh, thresholds = task.reader.size_wh, {"certainty": 0.7}

        def __call__(self, images, reader=task.reader):
            return {"columns": reader(images)["columns"][..., :42]}

    assert ALPHABET[:42] == "_0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ ./-:"
    assert [one.date for one in ExpiryTask(task.locator, Older())(photo("EXP 2027-05-08"))] == ["2027-05-08"]


@pytest.mark.parametrize("seed", [1019, 1036], ids=["LOT NO. read as one word", "a heading far above"])
def test_a_lot_number_is_no_expiry_date(task, seed):
    assert outcome(task, "lot like a date", seed) == "right"


@pytest.mark.long
@pytest.mark.parametrize("kind", [*WITH_EXPIRY, *WITHOUT_EXPIRY])
def test_other_labels_of_each_kind(task, kind):
    outcomes = [outcome(task, kind, seed) for seed in range(1000, 1040)]
    assert "wrong" not in outcomes and outcomes.count("right") >= 36


def test_a_large_photo_of_one_pack_gets_no_tiles(task):
    task.locator = Counted(task.locator)
    found = task(cv2.resize(photo("USE BY 21.06.2027"), None, fx=5, fy=5))
    assert [one.date for one in found] == ["2027-06-21"]
    assert task.locator.looks == 1


def test_a_large_photo_of_many_packs_gives_every_date(task):
    photos = [cv2.resize(photo(f"USE BY {day}.06.2027"), (800, 600)) for day in range(13, 22)]
    found = task(np.vstack([np.hstack(photos[start : start + 3]) for start in (0, 3, 6)]))
    assert sorted(one.date for one in found) == [f"2027-06-{day}" for day in range(13, 22)]
