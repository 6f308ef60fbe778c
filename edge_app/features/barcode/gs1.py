"""The GTIN, batch and expiry date in a GS1 element string or Digital Link."""

import re
from dataclasses import dataclass
from datetime import date
from urllib.parse import parse_qsl, unquote, urlsplit

from edge_app.core.gtin import normal_gtin

SEPARATOR = "\x1d"
FIXED_LENGTHS = {"00": 20, "01": 16, "02": 16, "03": 16, "04": 18, "20": 4, "41": 16}
FIXED_LENGTHS |= {str(prefix): 8 for prefix in range(11, 20)} | {str(prefix): 10 for prefix in range(31, 37)}
"""Of a whole element, by its first two digits. Any other runs to a separator."""


@dataclass(frozen=True)
class Contents:
    gtin: str
    batch: str | None = None
    expiry: str | None = None


def from_elements(text: str) -> Contents | None:
    fields: dict[str, str] = {}
    for run in text.split(SEPARATOR):
        while run:
            length = FIXED_LENGTHS.get(run[:2], len(run))
            fields.setdefault(run[:2], run[2:length])
            run = run[length:]
    return _contents(fields)


def from_link(text: str) -> Contents | None:
    """The address is only parsed, never fetched."""
    try:
        url = urlsplit(text)
    except ValueError:
        return None
    if url.scheme not in ("http", "https") or not (path := re.search(r"/(01/\d{8,14}(/.*)?)$", url.path)):
        return None
    parts = [unquote(part) for part in path[1].split("/")]
    return _contents(dict(parse_qsl(url.query)) | dict(zip(parts[::2], parts[1::2], strict=False)))


def _contents(fields: dict[str, str]) -> Contents | None:
    gtin = normal_gtin(fields.get("01", ""))
    # 17 is "use by" and 15 "best before".
    return (
        Contents(gtin, fields.get("10", "")[:20] or None, _date(fields.get("17") or fields.get("15", "")))
        if gtin
        else None
    )


def _date(text: str) -> str | None:
    if not re.fullmatch(r"[0-9]{6}", text):
        return None
    try:
        day = date(2000 + int(text[:2]), int(text[2:4]), int(text[4:]) or 1).isoformat()
    except ValueError:
        return None
    return day[:7] if text.endswith("00") else day
