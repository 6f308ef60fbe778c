"""Requests that arrive over MQTT. Each gets a reply, and none runs twice."""

import hashlib
import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic import ValidationError

from edge_app import payloads
from edge_app.catalog.library import Library
from edge_app.catalog.sources import Source, checked_item
from edge_app.config import Task, explain
from edge_app.daemon.engine import Engine
from edge_app.daemon.watcher import Watcher
from edge_app.errors import AisledError
from edge_app.payloads import CloseReason, Reply, Request
from edge_app.tracking.alerts import AlertBook
from edge_app.tracking.offers import Offers

log = logging.getLogger(__name__)
MAX_BYTES = 2_000_000
PER_SECOND, BURST = 20, 60
REMEMBERED = 500


class Commands:
    def __init__(
        self, engine: Engine, book: AlertBook, watchers: dict[str, Watcher], send: Callable[[str, bytes], None]
    ):
        self._engine, self._book, self._watchers, self._send = engine, book, watchers, send
        self._table: dict[str, tuple[type[Request], Task, Callable[[Any], None]]] = {
            "acknowledge": (payloads.AlertRequest, "hazard", self._acknowledge),
            "resolve": (payloads.AlertRequest, "hazard", partial(self._end, "resolved")),
            "dismiss": (payloads.AlertRequest, "hazard", partial(self._end, "dismissed")),
            "accept_view": (payloads.CameraRequest, "hazard", self._accept_view),
            "add_reference": (payloads.ReferenceRequest, "shelf", lambda request: self._add(request, request.image)),
            "remove_product": (payloads.SkuRequest, "shelf", lambda request: self._library.remove(request.sku)),
            "accept_offer": (payloads.AcceptOfferRequest, "shelf", self._accept_offer),
            "reject_offer": (payloads.OfferRequest, "shelf", lambda request: self._offers.withdraw(request.offer)),
        }
        self._allowance, self._allowed_at = float(BURST), time.monotonic()
        self.refused = 0

    def receive(self, name: str, payload: bytes, retained: bool) -> None:
        """Runs on the network thread, so it only checks the request and hands it to a lane."""
        now = time.monotonic()
        self._allowance, self._allowed_at = min(self._allowance + (now - self._allowed_at) * PER_SECOND, BURST), now
        if not payload or len(name) > 64:  # an empty payload is somebody clearing a retained command
            return
        try:
            if self._allowance < 1:
                self.refused += 1
                raise AisledError(f"over {PER_SECOND} commands a second; send it again later")
            self._allowance -= 1
            if len(payload) > MAX_BYTES:
                raise AisledError(f"the command is over {MAX_BYTES // 10**6} MB; send a smaller picture")
            if retained:
                raise AisledError("a retained command would run at every start; clear it, and send it without retain")
            if name not in self._table:
                raise AisledError(f"unknown command; use one of {', '.join(self._table)}")
            kind, lane, _ = self._table[name]
            try:
                request = kind.model_validate_json(payload)
            except ValidationError as error:
                raise AisledError(explain(error)[:500]) from None
            if not self._engine.lanes[lane].call(partial(self._run, name, request)):
                raise AisledError("too many commands are waiting; send it again later")
        except AisledError as error:
            self._send(f"replies/{name}", Reply(id=_id_in(payload), ok=False, error=str(error)).encode())

    def _run(self, name: str, request: Request) -> None:
        """A request is known again by all of its content, so two senders that count from 1 do not collide."""
        state = self._book.state
        key = hashlib.sha256(repr((name, dict(request))).encode()).hexdigest()[:32]
        if not (reply := state.tables["replies"].get(key)):
            try:
                self._table[name][2](request)
            except AisledError as error:
                reply = Reply(id=request.id, ok=False, error=str(error)).encode()
            except Exception as error:
                log.exception("the command %s failed", name)
                reply = Reply(
                    id=request.id, ok=False, error=f"it failed with {type(error).__name__}; see the log"
                ).encode()
            else:
                state.put("replies", key, reply := Reply(id=request.id, ok=True).encode())
                state.keep_newest("replies", REMEMBERED)
                state.flush()
        self._send(f"replies/{name}", reply)

    def _acknowledge(self, request: payloads.AlertRequest) -> None:
        with self._book.state.lock:
            if not self._book.get(request.alert).acknowledged:
                self._book.update(request.alert, acknowledged=True)

    def _end(self, reason: CloseReason, request: payloads.AlertRequest) -> None:
        with self._book.state.lock:
            event = self._book.get(request.alert)
            if event.type == "moved":
                raise AisledError("aim the camera, then close this alert with the accept_view command")
            if event.type == "blind":
                raise AisledError("this alert closes when the camera sees again; acknowledge it until then")
            if event.type == "hazard" and (floor := self._watchers[event.camera].floor):
                floor.end(request.alert, reason)
            else:
                self._book.close(request.alert, reason)

    def _accept_view(self, request: payloads.CameraRequest) -> None:
        if not (watcher := self._watchers.get(request.camera)) or not watcher.guard:
            raise AisledError(f"no fixed camera is named {request.camera!r}; see `health` for the names")
        with watcher.lock:
            watcher.guard.accept()

    @property
    def _library(self) -> Library:
        if not self._engine.library:
            raise AisledError("no camera of this device has the shelf task")
        return self._engine.library

    @property
    def _offers(self) -> Offers:
        return Offers(self._book, self._library.embedder.name)

    def _add(self, request: payloads.ProductRequest, image: bytes) -> None:
        item = checked_item(request.sku, request.name, request.category, request.gtin)
        self._library.add(Source(item, image), request.replace)

    def _accept_offer(self, request: payloads.AcceptOfferRequest) -> None:
        self._add(request, self._offers.picture(request.offer))
        self._offers.withdraw(request.offer)


def _id_in(payload: bytes) -> str | int | None:
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        return Request(id=json.loads(payload[:MAX_BYTES])["id"]).id
    return None
