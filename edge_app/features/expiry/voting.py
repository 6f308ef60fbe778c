"""Pooling several readings of one date, character by character."""

from dataclasses import dataclass

import numpy as np

from edge_app.core.arrays import Array
from edge_app.features.expiry.dates import oddly_padded, readings
from edge_app.inference.text import ALPHABET

DIGITS = slice(ALPHABET.index("0"), ALPHABET.index("9") + 1)
POSSIBLE, PLAUSIBLE = 0.02, 0.08
"""Probabilities of another character: from the first it counts against a reading, and from the second it is listed."""
NO_DATE_WEIGHT = 0.2
"""A character that would make no date counts this much against a reading. It shows poor print, but misleads nobody."""
ABSTENTION_WEIGHT = 0.3
"""A view that saw another number of characters counts this much against a reading, or 1 if it saw another date."""
LEAST_WEIGHT = 0.05
"""Of a view that is sure of nothing, where one that is sure of everything has 1 more."""
ODD_PADDING_POWER = 6
"""The certainty of a date that may have lost a digit is raised to this power, so that only a flawless read stands."""


@dataclass(frozen=True)
class Vote:
    """The text that the views agree on."""

    text: str
    certainty: float
    rivals: tuple[str, ...] = ()
    """Other dates that it might be, each one character away."""


def pooled(template: str, views: list[Array], dissenters: int) -> Vote:
    """`template` gives the separators, and where digits stand. Each view has a row of probabilities for each letter or
    digit that it saw. `dissenters` are views that saw a date of another length."""
    places = [index for index, letter in enumerate(template) if letter.isalnum()]
    fitting = [view for view in views if len(view) == len(places)]
    if not fitting:
        return Vote(template, 0)
    # A view that is framed well is sure of all its characters, and counts for more.
    weights = [view.max(1).prod() ** 2 + LEAST_WEIGHT for view in fitting]
    chances, letters = np.average(fitting, axis=0, weights=weights), list(template)
    for place, row in zip(places, chances, strict=True):
        if template[place].isdigit():
            letters[place] = str(row[DIGITS].argmax())
    text, least, rivals = "".join(letters), 1.0, []
    for place, row in zip(places, chances, strict=True):
        own, against = float(row[ALPHABET.index(text[place])]), 0.0
        for other in np.flatnonzero(row > POSSIBLE).tolist():
            if ALPHABET[other] == text[place]:
                continue
            rival = text[:place] + ALPHABET[other] + text[place + 1 :]
            misleading = ALPHABET[other].isdigit() == text[place].isdigit() and _another_date(rival, text)
            against += float(row[other]) * (1 if misleading else NO_DATE_WEIGHT)
            if misleading and row[other] > PLAUSIBLE:
                rivals.append(rival)
        least = min(least, own / max(own + against, POSSIBLE))
    absent = ABSTENTION_WEIGHT * (len(views) - len(fitting)) + dissenters
    certainty = least * len(fitting) / (len(fitting) + absent)
    return Vote(text, certainty**ODD_PADDING_POWER if oddly_padded(text) else certainty, tuple(rivals))


def _another_date(rival: str, text: str) -> bool:
    """In an order that the text allows too. A misprint has no order, so any date is another."""
    own, other = readings(text), readings(rival)
    return any(day != own[order] for order, day in other.items() if order in own) if own else bool(other)
