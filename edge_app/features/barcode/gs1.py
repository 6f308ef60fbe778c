"""What a GS1 element string or Digital Link says of a pack. biip is imported on first use, since it takes 20 MB."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from edge_app.core.gtin import normal_gtin

if TYPE_CHECKING:
    from biip.gs1_element_strings import GS1ElementString

SEPARATOR = "\x1d"
GTIN_IDENTIFIERS = ("01", "02")
"""Of the item itself, or else of the items in a case or on a pallet."""
EXPIRY_IDENTIFIERS = ("17", "7003", "15", "16")
"""Use by, use by with a time, best before and sell by. The first that a code has is its expiry."""
BATCH, NET_WEIGHT_KG, PRICE = "10", "310", "392"
"""The last two are followed by a digit that places the decimal point."""


@dataclass(frozen=True)
class Contents:
    """The fields of one code. The second code of a two-part label has no GTIN."""

    gtin: str | None = None
    batch: str | None = None
    expiry: str | None = None
    weight_kg: float | None = None
    price: str | None = None


def from_elements(text: str) -> Contents:
    """An element that does not parse is lost with the rest of its run, and the others are kept."""
    from biip import ParseError
    from biip.gs1_element_strings import GS1ElementString

    elements = []
    for run in text.split(SEPARATOR):
        with suppress(ParseError):
            while run:
                elements.append(GS1ElementString.extract(run))
                run = run[len(elements[-1]) :]
    return _contents(elements)


def from_link(text: str) -> Contents:
    """The address is only parsed, never fetched."""
    if "/01/" not in text:
        return Contents()
    from biip import ParseError
    from biip.gs1_digital_link_uris import GS1DigitalLinkURI

    try:
        return _contents(GS1DigitalLinkURI.parse(text).element_strings)
    except (ParseError, ValueError):
        return Contents()


def _contents(elements: Iterable["GS1ElementString"]) -> Contents:
    fields = {element.ai.ai: element for element in elements}
    gtin = next((fields[ai].value for ai in GTIN_IDENTIFIERS if ai in fields), "")
    day = next((fields[ai].value for ai in EXPIRY_IDENTIFIERS if ai in fields), None)
    amounts = {ai[:3]: element.decimal for ai, element in fields.items() if element.decimal is not None}
    return Contents(
        normal_gtin(gtin),
        fields[BATCH].value if BATCH in fields else None,
        _iso_date(day) if day else None,
        float(amounts[NET_WEIGHT_KG]) if NET_WEIGHT_KG in amounts else None,
        str(amounts[PRICE]) if PRICE in amounts else None,
    )


def _iso_date(yymmdd: str) -> str:
    """biip has checked the date. Its own takes the century from the clock, which on a board may be unset."""
    year, month, day = yymmdd[:2], yymmdd[2:4], yymmdd[4:6]
    return f"20{year}-{month}" if day == "00" else f"20{year}-{month}-{day}"
