"""The parser, on text alone."""

from datetime import date
from importlib.util import find_spec

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.features.expiry.cue_words import CUE_WORDS
from edge_app.features.expiry.cues import cue_after, cue_before, word_before
from edge_app.features.expiry.dates import mentions, readings
from edge_app.features.expiry.months import NAMES
from edge_app.features.expiry.stamps import Printed, interpret
from edge_app.inference.text import ALPHABET, as_read
from tests.support import need
from tools.months import month_names


def meanings(*lines, order=None, certainties=(1, 1, 1, 1)):
    """Of the dates of one stamp, each with the cue on its own line."""
    found = [(line, one) for line in map(as_read, lines) for one in mentions(line)]
    stamp = [
        Printed(one.text, sure, cue_after(line[one.end :]) or cue_before(line[: one.start]), False, word_before(line[: one.start]))
        for (line, one), sure in zip(found, certainties, strict=False)
    ]  # fmt: skip
    return [(one.kind, " ".join(one.readings)) for one in interpret(stamp, order, 0.7) if one]


@pytest.mark.parametrize(
    ("text", "order", "meant"),
    [
        ("03.04.27", "dmy", "2027-04-03"), ("03.04.27", "mdy", "2027-03-04"), ("03.04.27", None, "2027-03-04 2027-04-03"),
        ("030427", "dmy", "2027-04-03"), ("03042027", "dmy", "2027-04-03"), ("04/03/2027", "mdy", "2027-04-03"),
        ("04/03/2027", "ymd", "2027-03-04 2027-04-03"), ("2027.04.03", "dmy", "2027-04-03"), ("20270403", None, "2027-04-03"),
        ("APR 03 27", "dmy", "2027-04-03"), ("APR0327", None, "2027-04-03"), ("03APR2027", "mdy", "2027-04-03"),
        ("APR/03/27", None, "2027-04-03"), ("04/2027", None, "2027-04"), ("APR-27", None, "2027-04"),
        ("APR/2026", None, "2026-04"), ("APR2026", None, "2026-04 2026-04-20"), ("25/12/2027", "mdy", "2027-12-25"),
        ("21.12.22", "ymd", "2021-12-22"), ("21.12.22", None, "2021-12-22 2022-12-21"), ("19. 09. 2025", None, "2025-09-19"),
        ("3/7/27", "mdy", "2027-03-07"), ("15FEB28", None, "2028-02-15"), ("15FEB22", "ymd", "2022-02-15"),
        ("27 MAR 12", "ymd", "2027-03-12"), ("28JUN25", "ymd", "2028-06-25"), ("27 MAR 12", None, "2012-03-27 2027-03-12"),
        ("MARCH 12, 2027", "dmy", "2027-03-12"), ("Sept. 8, 2027", None, "2027-09-08"), ("June 1st, 2028", None, "2028-06-01"),
        ("21st June 2027", "mdy", "2027-06-21"), ("2nd August 2027", None, "2027-08-02"), ("MARCH 2028", None, "2028-03"),
        ("12. März 2028", None, "2028-03-12"), ("1er août 2027", None, "2027-08-01"), ("5 de dezembro de 2027", None, "2027-12-05"),
        ("16 GIU 27", "dmy", "2027-06-16"), ("3 mrt. 2028", None, "2028-03-03"), ("21 ENE 2028", None, "2028-01-21"),
        ("2027 MR 12", "dmy", "2027-03-12"), ("2027 DE 05", None, "2027-12-05"), ("BB/MA 27 OC 15", None, "2027-10-15"),
        ("2027MA09", None, "2027-05-09"), ("2027 MAR 09", None, "2027-03-09"), ("EXPMAR2028", "dmy", "2028-03"),
        ("2027年3月12日", "dmy", "2027-03-12"), ("27년 08월 19일", "dmy", "2027-08-19"), ("2028年 5月", None, "2028-05"),
        ("BB 15 06 27 10 42", "dmy", "2027-06-15"), ("EXP 18.09.2027 11.25", "dmy", "2027-09-18"),
        ("BEST BY 04/16/27 09 31", "mdy", "2027-04-16"), ("14 05 2028 08 19", "dmy", "2028-05-14"),
        ("10:24 2027.11.08 10:24:33", None, "2027-11-08"), ("MAR 22 21 06:53", None, "2021-03-22"), ("15 SEP 27 10 42", None, "2027-09-15"),
        ("EXP 03/28", "mdy", "2028-03"), ("BBE FEB 28", None, "2028-02"), ("BEST BY 03/28", "mdy", "--03-28 2028-03"),
        ("USE BY 03/14", "mdy", "--03-14"), ("USE BY 03/24", None, "--03-24"), ("USE BY 03/04", "dmy", "--04-03"),
        ("SELL BY FEB 20", "mdy", "--02-20"), ("SELL BY MAY 21 20:12", "mdy", "--05-21"), ("USE BY 13 SEP 16.33", "dmy", "--09-13"),
        ("USE BY 13 SEP 21 33", "dmy", "--09-13"), ("USE BY 14.03. 21.40", "dmy", "--03-14"), ("消費期限 3月12日", None, "--03-12"),
        ("EXP 31/02/2027", "dmy", ""), ("EXP 31.02.27", "dmy", ""), ("EXP 31 APR 2027", "dmy", ""), ("EXP FEB 30, 2027", None, ""),
    ],
)  # fmt: skip
def test_spellings_of_the_world(text, order, meant):
    assert meanings(text, order=order) == [("expiry", meant)]


@pytest.mark.parametrize(
    "line",
    ["LOT 030427", "4006381333931", "12:30:27", "3.99", "PLU 120328", "Art.-Nr. 20271114", "CUSTOMER 120328", "EM 120328", "24/7",
     "Tel. 03-12-27", "01 23 05 27 11", "01.12.05.27.11", "$12.05", "0.120328", "SET 12", "2027.04", "1.5.27", "10/24"],
)  # fmt: skip
def test_other_numbers_are_no_dates(line):
    assert meanings(line, order="dmy") == []


@pytest.mark.parametrize(
    ("lines", "kinds"),
    [
        (["PACKED ON 14.03.2027"], ["production"]), (["Date of manufacture: 14.03.2027"], ["production"]),
        (["MANUFACTUREO 14.03.2027"], ["production"]), (["Abgepackt am 14.03.2027"], ["production"]),
        (["生产日期 2027年02月16日"], ["production"]), (["2027.02.16 제조"], ["production"]), (["LOT NO. 15.03.27"], ["lot"]),
        (["CONTEZIOMATO IL 12.03.2027"], ["production"]),
        (["CHARG: 12.03.2027"], ["lot"]),
        (["PACKED ON FRI 12.03.2027"], ["production"]), (["PKD 10:42 12.03.2027"], ["production"]),
        (["SELL BY 17.08.2027"], ["expiry"]), (["10:45 PM 17.08.2027"], ["expiry"]),
        (["SELL BY 14.03.2027", "USE BY 19.03.2027"], ["sell_by", "expiry"]),
        (["USE BY 22.06.27", "DISPLAY UNTIL 20.06.27"], ["expiry", "sell_by"]),
        (["BEST BEFORE 20.06.27", "USE BY 22.06.27"], ["best_before", "expiry"]),
        (["03.04.2027", "03.04.2026"], ["expiry", "production"]), (["AUG-24/FEB-26"], ["production", "expiry"]),
        (["150127", "18.06.2026"], ["expiry"]), (["LOT 15.03.29", "18.06.27"], ["lot", "expiry"]),
    ],
)  # fmt: skip
def test_the_cue_gives_the_kind_and_failing_that_the_later_date_is_the_expiry(lines, kinds):
    found = meanings(*lines, order="dmy")
    assert [kind for kind, _ in found] == kinds and all(days for _, days in found)


def test_every_cue_is_known_as_the_reader_gives_it():
    for kind, phrases in CUE_WORDS.items():
        assert {words: cue_before(as_read(f"12 {words}: ")).kind for words in phrases} == dict.fromkeys(phrases, kind)


def test_a_sure_date_settles_the_order_of_its_neighbour_and_a_doubtful_one_does_not():
    lines = "MFG 25/03/2026", "EXP 04/03/2027"
    assert meanings(*lines)[1] == ("expiry", "2027-03-04")
    assert meanings(*lines, certainties=(0.8, 1))[1] == ("expiry", "2027-03-04 2027-04-03")


@pytest.mark.parametrize(("certainty", "meant"), [(0.6, "2027-04-03"), (1, "")])
def test_a_neighbour_never_turns_the_stores_order(certainty, meant):
    assert meanings("MFG 25/03/2026", "EXP 04/03/2027", order="mdy", certainties=(certainty, 1))[1] == ("expiry", meant)


def test_where_the_order_decides_which_date_is_later_the_expiry_lists_both():
    assert ("expiry", "2018-05-26 2019-05-25 2026-05-18") in meanings("19 05 25", "18 05 26")


@pytest.mark.parametrize(
    ("lines", "certainties"),
    [(["12.03.26", "12.03.27"], (1, 0.1)), (["12.03.26", "12.33.27"], (1, 1)), (["MFG 12.03.28", "EXP 12.03.27"], (1, 1)),
     (["EXP 12.03.26", "EXP 12.03.27"], (1, 0.8))],
)  # fmt: skip
def test_no_expiry_where_the_other_date_casts_doubt(lines, certainties):
    found = meanings(*lines, order="dmy", certainties=certainties)
    assert found and not [days for kind, days in found if kind == "expiry" and days]


@given(
    st.dates(date(2010, 1, 1), date(2049, 12, 31)),
    st.sampled_from(["dmy", "mdy", "ymd"]),
    st.sampled_from(["", ".", "/", " "]),
    st.booleans(),
    st.sampled_from(["", " 10:42", " 11.25", " L4"]),
)
def test_a_date_in_the_stores_order_reads_back_and_with_no_order_is_among_the_readings(day, order, gap, long, after):
    text = day.strftime(gap.join("%Y" if part == "y" and long else f"%{part}" for part in order))
    assert meanings(f"EXP {text}{after}", order=order) == [("expiry", day.isoformat())]
    assert day.isoformat() in meanings(f"EXP {text}{after}")[0][1]


@given(
    st.lists(st.sampled_from([*ALPHABET[1:11] * 4, *" ./-:,年月日", "APR", "MR", "DE", "ST", "EXP", "20"]), max_size=18)
)
def test_no_line_gives_an_impossible_date(pieces):
    line = as_read("".join(pieces))
    for mention in mentions(line):
        for day in readings(mention.text).values():
            assert date.fromisoformat(f"{day.replace('--', '2028-')}-01"[:10]).year > 2009
    assert len(meanings(line)) <= len(mentions(line))


def test_the_table_of_months_is_babels():
    need(find_spec("babel"), "the `tools` extra")
    assert month_names() == NAMES
