"""Each view and filter of the read API, against three years of record."""

import json
import os
import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlencode
from urllib.request import urlopen

from sqlalchemy import Connection, Table, select, text

from edge_app.core.config import Site
from edge_app.hub.record import tables
from edge_app.hub.record.database import FILE, Database
from edge_app.hub.record.expiry import DAY_S
from edge_app.hub.record.statements import Row, rows_of, upsert
from edge_app.hub.record.stock import STOCKED
from edge_app.hub.record.terms import FIELDS, add_terms, folded
from edge_app.hub.server import run_dashboard
from tools.benchmarks.common import Rows
from tools.benchmarks.postgres import postgres
from tools.benchmarks.rig import mosquitto

DEVICES, ALERTS, DAYS, SKUS_A_BAY = 500, 2_000_000, 1095, 40
KINDS = {"gap": 35, "stock": 30, "expiry": 12, "price": 10, "hazard": 10, "blind": 2.5, "moved": 0.5}
"""Of a hundred alerts. That is 180 spills a day, many times what a store has."""
REASONS = {"hazard": ("cleaned", "resolved", "dismissed"), "blind": ("restored",), "moved": ("accepted",)}
WORDS = ("tea", "coffee", "crisps", "biscuits", "juice", "cereal", "soap", "pasta", "rice", "beans", "milk", "jam")
TRIES = 5


def _product(device: int, number: int) -> tuple[str, str]:
    sku = device * SKUS_A_BAY + number
    return str(100_000 + sku), f"Brand{sku % 700} {WORDS[sku % len(WORDS)]} {sku % 97}0 g"


def _names(device: int, camera: str) -> Row:
    return {"store": "s", "device": f"aisle-{device}", "camera": camera}


def _alerts(devices: int, count: int, end: float) -> Iterator[Row]:
    rng = random.Random(1)
    for number, kind in enumerate(rng.choices(list(KINDS), list(KINDS.values()), k=count)):
        device, opened, floor = rng.randrange(devices), end - DAYS * DAY_S * (1 - number / count), kind in REASONS
        sku, name = (None, "spill" if kind == "hazard" else "dark") if floor else _product(device, rng.randrange(40))
        yield _names(device, "floor" if floor else "bay") | {
            **{"key": f"s/aisle-{device}/{rng.getrandbits(64):016x}", "type": kind, "what": name, "sku": sku},
            **{"zone": f"Zone {device}" if kind == "hazard" else None, "clock_synced": True, "seq": number},
            **{"opened": opened, "changed": opened, "closed": opened + rng.expovariate(1 / 600), "stamp": 0},
            "reason": rng.choice(REASONS.get(kind, ("restocked", "resolved"))),
        }


def _periods(devices: int, end: float) -> Iterator[Row]:
    """Each camera is dark every night."""
    for device, camera, half in ((d, c, h) for d in range(devices) for c in ("bay", "floor") for h in range(2 * DAYS)):
        start = end - (2 * DAYS - half) * DAY_S / 2
        yield {
            **{"key": f"s/aisle-{device}/{camera}", "id": f"{half:016x}", "store": "s", "stamp": 0, "mount": "fixed"},
            **{"start": start, "end": start + DAY_S / 2, "ended": True, "state": "seeing" if half % 2 else "dark"},
            **{"floor": camera == "floor", "closed": False, "zones": [f"Zone {device}"], "clock_synced": True},
        }


def _spells(devices: int, end: float) -> Iterator[Row]:
    """Each product runs out about once a month."""
    spells = 2 * DAYS // 30
    for spell, device, number in ((s, d, n) for s in range(spells) for d in range(devices) for n in range(SKUS_A_BAY)):
        (sku, name), start = _product(device, number), end - (spells - spell) * 15 * DAY_S
        yield _names(device, "bay") | {
            **{"key": f"s/aisle-{device}/bay//B{device}", "aisle": "", "bay": f"B{device}", "sku": sku, "name": name},
            **{"state": "out" if spell % 2 else "ok", "planned": 3, "seen": 3, "start": start, "stamp": 0},
            "end": start + 15 * DAY_S if spell + 1 < spells else None,
        }


def _load(connection: Connection, table: Table, rows: Iterator[Row]) -> None:
    """The indexes are made afterwards, which is many times quicker."""
    for index in table.indexes:
        index.drop(connection)
    while some := list(islice(rows, 20_000)):
        connection.execute(table.insert(), some)
    for index in table.indexes:
        index.create(connection)


def _fill(connection: Connection, size: float) -> None:
    devices, end = round(DEVICES * size), time.time()
    _load(connection, tables.alerts, _alerts(devices, round(ALERTS * size), end))
    _load(connection, tables.periods, _periods(devices, end))
    _load(connection, tables.stock, _spells(devices, end))
    for field in FIELDS:
        alert = tables.alerts.c
        add_terms(connection, rows_of(connection, select(*{alert[field], alert.store, alert.type}).distinct()), [field])
    for device in range(devices):
        upsert(connection, tables.devices, [{"key": f"s/aisle-{device}", "store": "s"}])
        for camera in ("bay", "floor"):
            item = _names(device, camera) | {"zones": [f"Zone {device}"], "floor": camera == "floor", "mount": "fixed"}
            item |= {"state": "offline", "seeing": False, "partly": False, "since": end, "closed": False, "tasks": []}
            upsert(
                connection,
                tables.cameras,
                [_names(device, camera) | {"key": f"s/aisle-{device}/{camera}", "item": item}],
            )
        products = [_product(device, number) for number in range(SKUS_A_BAY)]
        place = _names(device, "bay") | {"aisle": "", "bay": f"B{device}", "time": end}
        report = json.dumps({"stock": [{"sku": sku, "name": name, "state": "ok"} for sku, name in products]})
        upsert(
            connection, tables.bays, [place | {"key": f"s/aisle-{device}/bay//B{device}", "seq": 1, "payload": report}]
        )
        labels = [
            {"key": f"s/aisle-{device}/bay/{sku}", "sku": sku, "name": name, "folded": folded(name)}
            for sku, name in products
        ]
        upsert(connection, tables.prices, [place | label | {"state": "right", "stamp": 0} for label in labels])
        words = [
            {"field": STOCKED, "value": sku, "store": "s", "type": "", "folded": folded(name)} for sku, name in products
        ]
        upsert(connection, tables.terms, words)


def _settle(connection: Connection) -> None:
    """What PostgreSQL has long done by itself to a record of this age, and would otherwise do during the timing."""
    connection.execution_options(isolation_level="AUTOCOMMIT").execute(text("VACUUM ANALYZE"))


def _questions() -> Iterator[tuple[str, dict[str, Any]]]:
    def ago(days: float) -> str:
        return datetime.fromtimestamp(time.time() - days * DAY_S, UTC).isoformat(timespec="minutes")

    long_ago: dict[str, Any] = {"since": ago(1000), "until": ago(970)}
    filters: list[dict[str, Any]] = [
        *({}, long_ago, {"type": "hazard"}, {"type": "moved"} | long_ago, {"device": "aisle-7"}, {"camera": "floor"}),
        *({"zone": "Zone 7"}, {"sku": "100300"}, {"reason": "dismissed"}, {"state": "open"}, {"state": "closed"}),
        *(
            {"type": "gap", "reason": "cleaned"},
            {"camera": "bay", "type": "hazard"},
            {"device": "aisle-7", "type": "moved"},
        ),
        *({"camera": "bay", "reason": "cleaned"}, {"type": "gap", "zone": "Zone 7"}, {"type": "gap", "state": "open"}),
        *({"q": "tea"}, {"q": "brand30 "}, {"q": "aisle 7"}, {"q": "spill"}, {"q": "a"}, {"q": "nowhere"}),
        *({"q": "tea", "type": "hazard"}, {"q": "spill", "type": "gap"}, {"q": "tea", "device": "aisle-7"} | long_ago),
    ]
    yield from (("api/alerts", one) for one in filters)
    yield from (("api/summary", {"days": days}) for days in (30, 365, DAYS))
    yield from (("api/coverage", one) for one in ({}, long_ago, {"zone": "Zone 7", "days": DAYS}, {"days": DAYS}))
    yield from (
        (path, {"place": "aisle 7", "at": ago(days)}) for path in ("api/incident", "incident") for days in (1, 1000)
    )
    yield from (
        ("api/availability", one)
        for one in ({}, long_ago, {"q": "tea"}, {"sku": "100300", "days": DAYS}, {"days": DAYS})
    )
    yield from (("api/stock", one) for one in ({}, {"sku": "100300"}, {"state": "low"}, {"bay": "B7"}))
    yield from (("api/prices", one) for one in ({}, {"state": "wrong"}, {"q": "nowhere"}))
    yield from ((f"api/{name}", {}) for name in ("bays", "refill", "places", "stores", "incidents"))
    yield "metrics", {}


def _timed(url: str) -> Rows:
    yield "view", "filters", "first ms", "median ms"
    worst = [0.0, 0.0]
    for path, query in _questions():
        times = []
        for _ in range(TRIES):
            start = time.perf_counter()
            with urlopen(f"{url}{path}?{urlencode(query)}") as response:
                response.read()
            times.append(1000 * (time.perf_counter() - start))
        worst = [max(worst[0], times[0]), max(worst[1], median(times))]
        yield path, " ".join(f"{name}={str(value)[:10]}" for name, value in query.items()), times[0], median(times)
    yield "slowest", "", *worst


def _run(folder: Path, size: float, url: str | None) -> Rows:
    if url or not (folder / FILE).exists():
        with closing(Database(url, folder)) as db:
            db.write_now(_fill, size)
            if url:
                db.read_now(_settle)
    with tempfile.TemporaryDirectory() as scratch, mosquitto(Path(scratch)) as broker:
        settings = {"store": "s", "state_dir": folder, "mqtt": broker, "dashboard": {"port": 0, "database": url}}
        with run_dashboard(Site.model_validate(settings)) as address:
            yield from _timed(address)


def on_sqlite(data: Path, models: Path | None, percent: int = 100) -> Rows:
    """500 devices and 2 million alerts. A record in the folder $AISLED_BENCHMARK_RECORD is made once and used again."""
    with ExitStack() as stack:
        folder = os.environ.get("AISLED_BENCHMARK_RECORD") or stack.enter_context(tempfile.TemporaryDirectory())
        yield from _run(Path(folder), percent / 100, None)


def on_postgresql(data: Path, models: Path | None, percent: int = 100) -> Rows:
    with tempfile.TemporaryDirectory() as folder, postgres() as server:
        yield from _run(Path(folder), percent / 100, server.new_database())
