"""What the store's devices have said, as the page shows it."""

import sqlite3
import time
import zlib
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic_core import to_json

from edge_app.core.payloads import Event, Health, Reply, details_of
from edge_app.features.messages import FullEvent, FullHealth
from edge_app.features.shelf.events import ShelfDetails
from edge_app.features.shelf.offers import Offer
from edge_app.hub.history import History, subject

MAX_BYTES = 2_000_000
"""As large as a command may be, and far above any event or picture."""
MOST_ITEMS = 20_000
"""Of each table, so that a flood of topics cannot exhaust the memory."""
MOST_PASSING_PRODUCTS = 600
"""The latest facings of a robot that the page shows: a few bays."""
LATEST_TIME = 2**36
"""Unix seconds, in about the year 4100. A browser and the history can both hold any earlier time."""
Item = dict[str, Any]


class Board:
    """Items are keyed by `store/device`, with `/name` added for an alert, a shelf or an offer."""

    def __init__(
        self,
        history: History,
        show_pictures: bool,
        on_reply: Callable[[str, Reply], None],
        on_health: Callable[[str, Health], None],
    ):
        self.history, self._show_pictures = history, show_pictures
        self._on_reply, self._on_health = on_reply, on_health
        self.tables: dict[str, dict[str, Item]] = {
            name: {} for name in ("link", "devices", "alerts", "shelves", "offers", "pictures")
        }
        self.pictures: dict[str, bytes] = {}
        self.changed: set[tuple[str, str]] = set()
        self.counts = Counter[str]()
        self._unconfirmed: set[tuple[str, str]] = set()

    def put(self, table: str, key: str, item: Item | None) -> None:
        self._unconfirmed.discard((table, key))
        if item is None:
            self.tables[table].pop(key, None)
            if table == "pictures":
                self.pictures.pop(key, None)
        elif key in self.tables[table] or len(self.tables[table]) < MOST_ITEMS:
            self.tables[table][key] = item
        self.changed.add((table, key))

    def reconnected(self) -> None:
        """Whatever the broker does not send again was cleared while we were away."""
        self._unconfirmed = {(table, key) for table in ("alerts", "offers", "pictures") for key in self.tables[table]}

    def drop_unconfirmed(self) -> None:
        for table, key in list(self._unconfirmed):
            self.put(table, key, None)

    def receive(self, topic: str, payload: bytes, retained: bool) -> None:
        try:
            _, store, device, *rest = topic.split("/")
            if len(payload) > MAX_BYTES:
                raise ValueError("too large")
            self._receive(f"{store}/{device}", rest, payload, retained)
        except (ValueError, OverflowError):
            self.counts["malformed"] += 1

    def _receive(self, device: str, path: list[str], payload: bytes, retained: bool) -> None:
        known = self.tables["devices"].get(device, {})
        match path:
            case ["status"] if not payload:
                self.put("devices", device, None)
            case ["status"]:
                self.put("devices", device, {"heard": time.time()} | known | {"online": payload == b"online"})
            case ["health"] if payload:
                health = FullHealth.model_validate_json(payload)
                report = {"health": health.model_dump(mode="json"), "heard": time.time()}
                self.put("devices", device, {"online": False} | known | report)
                if not retained and device in self.tables["devices"]:
                    self._on_health(device, health)
            case ["alerts" | "shelves" | "offers" as table, name] if not payload:
                self.put(table, f"{device}/{name}", None)
            case ["alerts", name]:
                event = self._event(device, payload)
                if event.alert != name:
                    raise ValueError("it is another alert")
                if self._record(f"{device}/{name}", event):
                    shown = event.model_dump(mode="json", exclude_none=True)
                    self.put("alerts", f"{device}/{name}", shown | {"subject": subject(event)})
            case ["alerts" | "offers" as table, name, "snapshot" | "image"] if self._show_pictures:
                self._picture(f"{device}/{name}", payload, keep=table == "alerts")
            case ["offers", name]:
                self.put("offers", f"{device}/{name}", Offer.model_validate_json(payload).model_dump(mode="json"))
            case ["shelves", camera]:
                self.put(
                    "shelves",
                    f"{device}/{camera}",
                    self._event(device, payload).model_dump(mode="json", exclude_none=True),
                )
            case ["events", camera, _]:
                event = self._event(device, payload)
                self.counts[event.type] += 1
                if event.alert and not self._record(f"{device}/{event.alert}", event):
                    self.put("alerts", f"{device}/{event.alert}", None)
                elif event.type == "shelf":
                    self._passing(f"{device}/{camera}", event)
            case ["replies", _] if not retained:
                self._on_reply(device, Reply.model_validate_json(payload))

    @staticmethod
    def _event(device: str, payload: bytes) -> Event:
        event = FullEvent.model_validate_json(payload)
        if f"{event.store}/{event.device}" != device or not 0 < event.time.timestamp() < LATEST_TIME:
            raise ValueError("it speaks for another device")
        return event

    def _record(self, key: str, event: Event) -> bool:
        """Whether the alert is still open. A full disk must not hide it."""
        try:
            self.history.record(key, event)
            return not self.history.is_closed(key)
        except sqlite3.Error:
            self.counts["unrecorded"] += 1
            return event.state != "close"

    def _picture(self, key: str, jpeg: bytes, keep: bool) -> None:
        if jpeg and not jpeg.startswith(b"\xff\xd8"):
            raise ValueError("it is no JPEG")
        self.put("pictures", key, {"version": zlib.crc32(jpeg)} if jpeg else None)
        if key in self.tables["pictures"]:
            self.pictures[key] = jpeg
            if keep:
                with suppress(sqlite3.Error):
                    self.history.keep_picture(key, jpeg)

    def _passing(self, key: str, event: Event) -> None:
        """A robot reports each facing once, so its events add up, each product with the place that it was seen from."""
        shelf = self.tables["shelves"].get(key, {"passing": True, "products": []})
        if shelf.get("passing"):
            place = {"at": [event.pose.x, event.pose.y]} if event.pose else {}
            products = shelf["products"] + [
                product.model_dump() | place for product in details_of(event, ShelfDetails).products or []
            ]
            self.put(
                "shelves",
                key,
                {"passing": True, "time": event.time.isoformat(), "products": products[-MOST_PASSING_PRODUCTS:]},
            )

    def message(self, everything: bool) -> bytes:
        """A server-sent event with all items, or with those changed since the last."""
        tables: dict[str, dict[str, Item | None]] = {
            name: dict(items) if everything else {} for name, items in self.tables.items()
        }
        if not everything:
            for table, key in self.changed:
                tables[table][key] = self.tables[table].get(key)
            self.changed.clear()
        return (
            b"data: "
            + to_json({"now": time.time(), "whole": everything, "tables": tables}, inf_nan_mode="null")
            + b"\n\n"
        )
