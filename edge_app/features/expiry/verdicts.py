"""A pack's date against today's. This is the only place where a date's meaning hangs on the clock."""

import calendar
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Literal

from edge_app.features.expiry.findings import PrintedDate


def last_day(text: str) -> date:
    """A month alone lasts to its end."""
    year, month, *day = map(int, text.split("-"))
    return date(year, month, day[0] if day else calendar.monthrange(year, month)[1])


def with_year_assumed(printed: PrintedDate, today: date | None) -> PrintedDate:
    """Each reading with no year becomes the nearest such day, before or after today."""
    if not today or not any(reading.startswith("--") for reading in printed.readings):
        return printed
    days = with_years(printed.readings, today)
    return replace(printed, date=days[0] if len(days) == 1 else None, readings=days, assumed=True)


def with_years(readings: Sequence[str], today: date) -> tuple[str, ...]:
    return tuple(sorted({_nearest(reading, today) if reading.startswith("--") else reading for reading in readings}))


def _nearest(month_day: str, today: date) -> str:
    days = []
    for year in range(today.year - 2, today.year + 3):  # wide enough to hold a 29 February
        with suppress(ValueError):
            days.append(date.fromisoformat(f"{year}{month_day[1:]}"))
    return min(days, key=lambda day: abs(day - today)).isoformat()


def freshness(readings: Sequence[str], today: date, expiring_days: int) -> Literal["expired", "expiring"] | None:
    """What holds under every reading, and so under the latest."""
    days_left = (max(map(last_day, readings)) - today).days
    if days_left < 0:
        return "expired"
    return "expiring" if days_left <= expiring_days else None
