"""Requests that arrive over MQTT. Each gets a reply, and none runs twice."""

import base64
import hashlib
import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic import ValidationError

from edge_app.catalog.library import Library
from edge_app.catalog.sources import Source, checked_item
from edge_app.core import payloads
from edge_app.core.alerts import AlertBook
from edge_app.core.config import explain
from edge_app.core.drawing import draw
from edge_app.core.errors import AisledError
from edge_app.core.images import encode, shrink
from edge_app.core.payloads import COMMANDS, CloseReason, Reply, Request
from edge_app.daemon.engine import Engine
from edge_app.daemon.watcher import Watcher
from edge_app.daemon.workers import Lanes
from edge_app.features.shelf.offers import Offers

log = logging.getLogger(__name__)
MAX_BYTES = 2_000_000
PER_SECOND, BURST = 20, 60
REMEMBERED = 500


class Commands:
    def __init__(
        self,
        engine: Engine,
        lanes: Lanes,
        book: AlertBook,
        watchers: dict[str, Watcher],
        send: Callable[[str, bytes], None],
    ):
        self.engine, self._lanes, self._book, self._watchers, self._send = engine, lanes, book, watchers, send
        self._quick: dict[str, Callable[[Any], None]] = {
            "acknowledge": self._acknowledge,
            "resolve": partial(self._end, "resolved"),
            "dismiss": partial(self._end, "dismissed"),
            "accept_view": self._accept_view,
            "set_zones": self._set_zones,
        }
        self._slow: dict[str, Callable[[Any], Reply | None]] = {
            "frame": self._frame,
            "expect_date": self._expect_date,
            "add_reference": lambda request: self._add(request, request.image),
            "remove_product": lambda request: self._library.remove(request.sku),
            "accept_offer": self._accept_offer,
            "reject_offer": lambda request: self._offers.withdraw(request.offer),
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
            if name not in COMMANDS:
                raise AisledError(f"unknown command; use one of {', '.join(COMMANDS)}")
            lane = self._lanes.urgent if name in self._quick else self._lanes.routine
            try:
                request = COMMANDS[name].model_validate_json(payload)
            except ValidationError as error:
                raise AisledError(explain(error)[:500]) from None
            if not lane.call(partial(self._run, name, request)):
                raise AisledError("too many commands are waiting; send it again later")
        except AisledError as error:
            self._send(f"replies/{name}", Reply(id=_id_in(payload), ok=False, error=str(error)).encode())

    def _run(self, name: str, request: Request) -> None:
        """A request is known again by all of its content, so two senders that count from 1 do not collide."""
        state = self._book.state
        key = hashlib.sha256(repr((name, dict(request))).encode()).hexdigest()[:32]
        if not (reply := state.tables["replies"].get(key)):
            try:
                if answer := (self._quick | self._slow)[name](request):  # it changed nothing, so it may run again
                    self._send(f"replies/{name}", answer.encode())
                    return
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

    def _watcher(self, request: payloads.CameraRequest) -> Watcher:
        if request.camera not in self._watchers:
            raise AisledError(f"no camera is named {request.camera!r}; use one of {', '.join(self._watchers)}")
        return self._watchers[request.camera]

    def _set_zones(self, request: payloads.ZonesRequest) -> None:
        camera = self._watcher(request).camera
        if request.zones and camera.mount == "moving":
            raise AisledError("a moving camera has no zones, only ignore areas")
        self._book.state.put("areas", camera.name, payloads.Areas(zones=request.zones, ignore=request.ignore).encode())
        camera.zones, camera.ignore = request.zones, request.ignore

    def _frame(self, request: payloads.CameraRequest) -> Reply:
        watcher = self._watcher(request)
        if not self._book.snapshots:
            raise AisledError("this device sends no pictures; its config sets snapshots = false")
        if not (frame := watcher.latest):
            raise AisledError(f"{request.camera} gives no frames; see `health` for the cause")
        found = [
            finding for task in watcher.camera.tasks for finding in self.engine.task(task, request.camera)(frame.image)
        ]
        jpeg = encode(shrink(draw(frame.image, found), 1280))
        areas = payloads.Areas(zones=watcher.camera.zones, ignore=watcher.camera.ignore)
        return Reply(id=request.id, ok=True, image=base64.b64encode(jpeg).decode(), areas=areas)

    def _accept_view(self, request: payloads.CameraRequest) -> None:
        if not (watcher := self._watcher(request)).guard:
            raise AisledError(
                f"{request.camera} is not a fixed camera on a floor or shelf, so it has no view to accept"
            )
        with watcher.lock:
            watcher.guard.accept()

    def _expect_date(self, request: payloads.ExpectDateRequest) -> None:
        if "expiry" not in self._watcher(request).camera.tasks:
            raise AisledError(f"{request.camera} does not have the expiry task; add it in the config")
        self._book.state.put("expected dates", request.camera, (request.date or "").encode())

    @property
    def _library(self) -> Library:
        if not self.engine.library:
            raise AisledError("this device uses no catalogue")
        return self.engine.library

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
