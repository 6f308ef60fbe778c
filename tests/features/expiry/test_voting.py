import numpy as np

from edge_app.features.expiry.voting import pooled
from edge_app.inference.text import ALPHABET


def view(text, **doubts):
    """`at3={"6": 0.4}` gives the fourth character that much of another."""
    rows = np.eye(len(ALPHABET))[[ALPHABET.index(letter) for letter in text]]
    for place, others in doubts.items():
        row = rows[int(place[2:])]
        row *= 1 - sum(others.values())
        row[[ALPHABET.index(letter) for letter in others]] = list(others.values())
    return rows


def test_views_that_each_misread_another_digit_still_agree():
    vote = pooled("15.03.28", [view("150328"), view("160327"), view("150827"), view("150327"), view("150327")], 0)
    assert (vote.text, round(vote.certainty, 2)) == ("15.03.27", 0.8) and "16.03.27" in vote.rivals


def test_doubt_counts_fully_only_where_it_would_give_another_date():
    assert pooled("05.03.2027", [view("05032027", at1={"6": 0.4})], 0).certainty < 0.65
    assert pooled("05.03.2027", [view("05032027", at0={"O": 0.2, "8": 0.2})], 0).certainty > 0.85


def test_a_date_that_may_have_lost_a_digit_needs_every_view():
    assert pooled("08/1/25", [view("08125")] * 4 + [view("081125")], 0).certainty < 0.7
    assert pooled("8/1/25", [view("8125")] * 4 + [view("81125")], 0).certainty > 0.9
    assert pooled("8/1/25", [view("8125")] * 3 + [view("81125")] * 2, 2).certainty < 0.7
