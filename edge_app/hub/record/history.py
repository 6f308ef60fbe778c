"""Reading the record of alerts."""

from collections import defaultdict
from datetime import datetime, time, timedelta
from functools import cache
from operator import itemgetter
from typing import Any

import numpy as np
from pydantic_core import from_json
from sqlalchemy import BigInteger, Connection, Text, cast, func, or_, select

from edge_app.core.errors import AisledError
from edge_app.hub.heard import iso
from edge_app.hub.record.filters import Filters, Serial
from edge_app.hub.record.statements import Query, Row, by_index, rows_of
from edge_app.hub.record.tables import actions, alerts, events, pictures, terms
from edge_app.hub.record.terms import SEARCHED, folded

COLUMNS = (
    *("id", "key", "store", "device", "camera", "type", "what", "zone", "sku"),
    *("opened", "acknowledged", "closed", "reason", "clock_synced", "taken_by", "closed_by"),
)
TIMES = ("opened", "acknowledged", "closed")
DEALT_WITH = ("cleaned", "resolved", "restocked")
"""The reasons for a close that count towards the time that it takes to put something right."""
LONGEST_SUMMARY_DAYS = 3700
NEWEST_ROWS = 3000
"""A search reads this many, in a few hundredths of a second, before it turns to the indexes."""
MOST_LISTED = 2000
"""Up to this many matching terms are spelt out in the query. Only then can PostgreSQL tell how common they are."""
NARROW = ("sku", "zone", "device")
NARROWEST_FIRST = (*NARROW, "reason", "camera", "type", "store")
"""The columns that head an index, by how few alerts share a value."""
Place = tuple[float, int]
"""Of an alert in the history: when it opened, and its id."""
_place = itemgetter("opened", "id")


def _filtered(query: Query, filters: Filters, index: str | None = None) -> Query:
    query = query.where(*filters.equal(alerts, *NARROWEST_FIRST))
    if filters.since is not None:
        query = query.where(alerts.c.opened >= filters.since)
    if filters.until is not None:
        query = query.where(alerts.c.opened < filters.until)
    if filters.state == "open":
        query = query.where(alerts.c.reason.is_(None), alerts.c.closed.is_(None))
    elif filters.state == "closed":
        query = query.where(alerts.c.closed.is_not(None))
    return by_index(query, alerts, f"alerts_by_{index or _narrowest(filters)}")


def _narrowest(filters: Filters) -> str:
    given = {name for name in NARROWEST_FIRST if getattr(filters, name)} | {"reason" if filters.state == "open" else ""}
    return next((name for name in NARROWEST_FIRST if name in given), "opened")


def alert_types(connection: Connection, filters: Filters) -> list[str]:
    """The types on record that can meet these filters. Most filters that no alert meets end here."""
    types = None
    for field in ("type", "reason", "camera", "zone", "sku"):
        query = select(terms.c.type).where(terms.c.field == field, *filters.equal(terms, "store")).distinct()
        if (value := getattr(filters, field)) or types is None:
            found = set(connection.scalars(query.where(terms.c.value == value) if value else query))
            types = found if types is None else types & found
    return sorted(types or ())


def _with_the_words(connection: Connection, query: Query, filters: Filters, types: list[str]) -> list[Place]:
    """A common word is among the newest alerts. A rare one is looked up in `terms`, for one column at a time."""
    words, count = folded(filters.q or ""), filters.limit + 1
    newest = _filtered(query.add_columns(*(alerts.c[field] for field in SEARCHED)), filters).limit(NEWEST_ROWS)
    rows, has_them = connection.execute(newest).all(), cache(lambda text: bool(text) and words in folded(text))
    found = [(opened, number) for opened, number, *texts in rows if any(map(has_them, texts))]
    if len(found) >= count or len(rows) < NEWEST_ROWS:
        return found
    for field in SEARCHED:
        values = select(terms.c.value).where(terms.c.field == field, terms.c.type.in_(types))
        values = values.where(terms.c.folded.contains(words, autoescape=True), *filters.equal(terms, "store"))
        if listed := connection.scalars(values.limit(MOST_LISTED + 1)).all():
            index = None if _narrowest(filters) in NARROW or filters.state == "open" else field
            wanted = values if len(listed) > MOST_LISTED else sorted(set(listed))
            older = _filtered(query.where(alerts.c[field].in_(wanted)), filters, index)
            found += [(opened, number) for opened, number in connection.execute(older.limit(count))]
    return found


def find_alerts(connection: Connection, filters: Filters) -> Row:
    """One page, newest first."""
    if filters.state not in (None, "open", "closed"):
        raise AisledError("state must be open or closed")
    after, types = filters.after(tuple[float, Serial]), alert_types(connection, filters)
    if not types:
        return {"alerts": [], "next": None}
    # Most indexes have the type before the time, and are read in order for each type that is named.
    query = select(alerts.c.opened, alerts.c.id).where(alerts.c.type.in_(types))
    query = query.order_by(alerts.c.opened.desc(), alerts.c.id.desc())
    if after:
        query = query.where(alerts.c.opened <= after[0], or_(alerts.c.opened < after[0], alerts.c.id < after[1]))
    if filters.q:
        found = sorted(set(_with_the_words(connection, query, filters, types)), reverse=True)
        numbers = [number for _, number in found[: filters.limit + 1]]
    else:
        numbers = [row.id for row in connection.execute(_filtered(query, filters).limit(filters.limit + 1))]
    rows = rows_of(connection, select(*(alerts.c[name] for name in COLUMNS)).where(alerts.c.id.in_(numbers)))
    rows, cursor = filters.page_of(sorted(rows, key=_place, reverse=True), _place)
    return {"alerts": as_read(connection, rows), "next": cursor}


def as_read(connection: Connection, rows: list[Row]) -> list[Row]:
    """Rows of `alerts` as the read API gives them."""
    roles = defaultdict[str, list[str]](list)
    query = select(pictures.c.key, pictures.c.role).where(pictures.c.key.in_([row["key"] for row in rows]))
    for key, role in connection.execute(query.order_by(pictures.c.time, pictures.c.role)):
        roles[key].append(role)
    return [
        {name: iso(row[name]) if name in TIMES else row[name] for name in COLUMNS if name != "id"}
        | {"alert": row["key"].rpartition("/")[2], "pictures": roles[row["key"]]}
        for row in rows
    ]


def whole_alert(connection: Connection, key: str) -> Row | None:
    """With each of its events, what was done about it at the hub, and who was told."""
    if not (rows := rows_of(connection, select(alerts).where(alerts.c.key == key))):
        return None
    its_events = select(events.c.time, events.c.payload).where(events.c.key == key)
    done = select(*(actions.c[name] for name in ("time", "who", "action", "detail", "outcome")))
    done = done.where(actions.c.alert == key).order_by(actions.c.id)
    return as_read(connection, rows)[0] | {
        "events": [
            from_json(payload) | {"time": iso(moment)}
            for moment, payload in connection.execute(its_events.order_by(events.c.time, events.c.seq))
        ],
        "actions": [row | {"time": iso(row["time"])} for row in rows_of(connection, done)],
    }


def summary(connection: Connection, filters: Filters) -> Row:
    """How many alerts there were and how long they took, in all and for each of the store's days. Needs both times."""
    assert filters.since is not None and filters.until is not None
    first, last = (datetime.fromtimestamp(one, filters.time_zone).date() for one in (filters.since, filters.until - 1))
    if (last - first).days > LONGEST_SUMMARY_DAYS:
        raise AisledError("a summary covers ten years at most; give a later `since`")
    days = [first + timedelta(number) for number in range((last - first).days + 1)]
    reason = alerts.c.reason
    # Three years are 200,000 rows, which come several times sooner as two lists of tenths of a second.
    tenths = (cast(cast(one * 10, BigInteger), Text) for one in (alerts.c.opened, alerts.c.closed - alerts.c.opened))
    query = _filtered(
        select(*(func.aggregate_strings(one, " ") for one in tenths)).where(reason.in_(DEALT_WITH)), filters
    )
    opened, seconds = (np.fromstring(one or "", np.int64, sep=" ") / 10 for one in connection.execute(query).one())
    opened, seconds = opened[order := np.argsort(opened)], seconds[order]
    others = _filtered(select(reason, func.count()).where(func.coalesce(reason, "").not_in(DEALT_WITH)), filters)
    counts = {row[0]: row[1] for row in connection.execute(others.group_by(reason))}
    counts.pop("undone", None)
    midnights = [datetime.combine(day, time(), filters.time_zone).timestamp() for day in days[1:]]
    by_day = np.split(seconds, np.searchsorted(opened, midnights))
    return {
        "count": len(seconds) + sum(counts.values()),
        "dismissed": counts.get("dismissed", 0),
        "open": counts.get(None, 0),
        "median_s": _median(seconds),
        "longest_s": round(float(seconds.max()), 1) if len(seconds) else None,
        "days": [
            {"day": day.isoformat(), "count": len(its), "median_s": _median(its)}
            for day, its in zip(days, by_day, strict=False)
        ],
    }


def _median(seconds: Any) -> float | None:
    return round(float(np.median(seconds)), 1) if len(seconds) else None
