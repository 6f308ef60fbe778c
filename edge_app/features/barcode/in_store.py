"""The codes that a store's own scales print: an item number, and the pack's weight or price.

A layout spells the twelve digits before the check digit, such as `21IIIIIPPP.PP`. It starts with the prefix, where
`?` is any digit. Then `I` is the item, `W` the weight in kilograms, `P` the price, `A` an amount that may be either,
and `V` a check digit on the amount. A point in the weight or price takes up no digit.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from edge_app.core.gtin import check_digit

USUAL_LAYOUTS = ("02IIIIIVPP.PP", "2?IIIIIAAAAA")
"""North America's UPC-A that starts with 2, and five item digits everywhere else."""
_LAYOUT = re.compile(r"(?:0[24]|2[0-9?])[0-9?]*I+(?:V?(?P<amount>A+|W+(?:\.W+)?|P+(?:\.P+)?))")


@dataclass(frozen=True)
class ScaleLabel:
    """One in-store code, taken apart."""

    listed_as: str
    """The code under which a catalogue has the item, with zeros for the amount."""
    amount: int | None = None
    weight_kg: float | None = None
    price: str | None = None


def checked_layout(layout: str) -> str:
    found = _LAYOUT.fullmatch(layout)
    if not found or len(layout.replace(".", "")) != 12:
        raise ValueError(
            "spell the 12 digits before the check digit: a prefix that starts with 2, 02 or 04, I for each digit of "
            "the item, then W (kilograms), P (price) or A (either), as in 21IIIIIPPP.PP"
        )
    if "V" in layout and len(found["amount"].replace(".", "")) not in (4, 5):
        raise ValueError("a check digit (V) needs an amount of 4 or 5 digits")
    return layout


def scale_label(gtin: str, layouts: Sequence[str]) -> ScaleLabel | None:
    """By the first layout whose prefix the code has."""
    for layout in layouts if len(gtin) == 13 else ():
        places = list(zip(layout.replace(".", ""), gtin, strict=False))
        if all(role == digit for role, digit in places if role.isdigit()):
            return _taken_apart(layout, places)
    return None


def _taken_apart(layout: str, places: list[tuple[str, str]]) -> ScaleLabel:
    body = "".join("0" if role in "VWPA" else digit for role, digit in places)
    listed_as = body + check_digit(body)
    digits = "".join(digit for role, digit in places if role in "WPA")
    verifier = "".join(digit for role, digit in places if role == "V")
    # Scales that print no check digit leave a zero there, or the first digit of a longer amount.
    if verifier not in ("", "0") and verifier != _amount_check_digit(digits):
        return ScaleLabel(listed_as)
    value = Decimal(digits).scaleb(-len(layout.partition(".")[2]))
    return ScaleLabel(
        listed_as, int(digits), float(value) if "W" in layout else None, str(value) if "P" in layout else None
    )


def _amount_check_digit(digits: str) -> str:
    from biip.checksums import gs1_price_weight_check_digit

    return str(gs1_price_weight_check_digit(digits))
