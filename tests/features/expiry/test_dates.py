from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.features.expiry.dates import kinds, meanings, mentions, settle
from edge_app.features.expiry.text import ALPHABET


@pytest.mark.parametrize(
    ("text", "order", "meant"),
    [
        ("03.04.27", "dmy", "2027-04-03"), ("03.04.27", "mdy", "2027-03-04"), ("03.04.27", None, None),
        ("030427", "dmy", "2027-04-03"), ("03042027", "dmy", "2027-04-03"), ("04/03/2027", "mdy", "2027-04-03"),
        ("04/03/2027", "ymd", None), ("2027.04.03", "dmy", "2027-04-03"), ("20270403", None, "2027-04-03"),
        ("APR 03 27", "dmy", "2027-04-03"), ("APR0327", None, "2027-04-03"), ("03APR2027", "mdy", "2027-04-03"),
        ("APR/03/27", None, "2027-04-03"), ("04/2027", None, "2027-04"), ("APR-27", None, "2027-04"),
        ("APR/2026", None, "2026-04"), ("APR2026", None, None),
        ("15FEB22", "ymd", "2022-02-15"), ("25/12/2027", "mdy", "2027-12-25"), ("21.12.22", "ymd", "2021-12-22"),
        ("21.12.22", None, None), ("19. 09. 2025", None, "2025-09-19"), ("31.02.2027", "dmy", None),
    ],
)  # fmt: skip
def test_formats_of_the_world(text, order, meant):
    assert settle([text], order) == [meant]
    assert not meanings(text) or next(mentions(text)).text == text


def test_one_date_of_a_stamp_can_settle_the_order_of_the_other():
    assert settle(["25/03/2026", "04/03/2027"], None) == ["2026-03-25", "2027-03-04"]


@pytest.mark.parametrize(
    ("line", "cue"),
    [("EXP:", "expiry"), ("BBE ", "expiry"), ("USE BY ", "expiry"), ("EST BY ", "expiry"), ("MFG.DATE: ", "production"),
     ("PKD", "production"), ("PROD ", "production"), ("10:45 PM ", None), ("", None)],
)  # fmt: skip
def test_cues(line, cue):
    assert [one.cue for one in mentions(f"{line}030427") if one.text == "030427"] == [cue]


@pytest.mark.parametrize("line", ["LOT 030427", "4006381333931", "12:30:27", "3.99"])
def test_other_numbers_are_no_dates(line):
    assert list(mentions(line)) == []


def test_the_later_of_two_is_the_expiry_and_so_is_a_lone_date():
    assert kinds(["2027-04-03", "2026-04-03"], [None, None]) == ["expiry", "production"]
    assert kinds(["2026-04-03"], [None]) + kinds(["2026-04-03"], ["production"]) == ["expiry", "production"]


@given(
    st.dates(date(2010, 1, 1), date(2049, 12, 31)),
    st.sampled_from(["dmy", "mdy", "ymd"]),
    st.sampled_from(["", ".", "/", " "]),
    st.booleans(),
)
def test_a_date_in_the_stores_order_reads_back_and_with_no_order_is_never_wrong(day, order, separator, long_year):
    text = day.strftime(separator.join("%Y" if part == "y" and long_year else f"%{part}" for part in order))
    assert settle([text], order) == [day.isoformat()] and settle([text], None)[0] in (None, day.isoformat())


@given(st.text(ALPHABET[1:11] * 3 + "APR./- ", max_size=24))
def test_no_line_gives_an_impossible_date(line):
    for mention in mentions(line):
        assert all(date.fromisoformat(f"{day}-01"[:10]).year > 2009 for day in meanings(mention.text).values())


@pytest.mark.parametrize("quarter_turns", range(4))
def test_print_at_any_quarter_turn(analyzer, store, quarter_turns):
    (found,) = analyzer.dates(np.rot90(store.back(2, "EXP 15 MAR 2028"), quarter_turns))
    assert (found.date, found.kind) == ("2028-03-15", "expiry")


def test_an_ambiguous_date_keeps_its_text_and_a_production_date_its_kind(analyzer, store):
    assert [(one.text, one.date) for one in analyzer.dates(store.back(2, "EXP 03.04.27"))] == [("03.04.27", None)]
    assert [one.kind for one in analyzer.dates(store.back(2, "MFG 2026.04.03"))] == ["production"]
