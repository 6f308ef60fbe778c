"""Requests that arrive over MQTT. Each gets a reply, and none runs twice."""

import base64
import hashlib
import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import partial

import numpy as np
from pydantic import ValidationError

from edge_app.core.alerts import new_id
from edge_app.core.errors import AisledError
from edge_app.core.message_size import MOST_READ_BYTES
from edge_app.core.requests import Reply, Request
from edge_app.core.sections import explain
from edge_app.core.table import Table
from edge_app.daemon.handlers import Handler, Handlers
from edge_app.daemon.pipeline import Pipeline
from edge_app.features.messages import REQUESTS

log = logging.getLogger(__name__)
PER_SECOND, BURST = 20, 60
"""More than a store's staff can tap, and too few to keep a worker from its frames."""
LONGEST_NAME = 64
"""A command's name is echoed in its reply's topic, so a longer one gets no reply."""
LONGEST_ERROR = 500
"""Characters. An explanation may quote keys of the request, which can be of any length."""
REPLIES = Table[Reply]("replies", Reply, most_rows=500)
"""The replies to the latest successful requests, by the request's hash. A sender retries far sooner than 500 later."""


class Commands:
    """Checks each request on the network thread, and hands it to a worker."""

    def __init__(self, pipeline: Pipeline, send: Callable[[str, bytes], None]):
        self._handlers, self._send = Handlers(pipeline), send
        self._state = pipeline.journal.state
        self._replies = REPLIES.open(self._state)
        self._allowance, self._allowed_at = float(BURST), time.monotonic()
        self.over_the_rate = 0

    def receive(self, name: str, payload: bytes, retained: bool) -> None:
        if not payload or len(name) > LONGEST_NAME:  # an empty payload is somebody clearing a retained command
            return
        try:
            self._spend_allowance()
            request = _parsed(name, payload, retained)
            worker, handler = self._handlers.route(name, request)
            if worker.overloaded:
                raise AisledError("too many commands are waiting; send it again later")
            worker.call(partial(self._answer, name, request, handler))
        except AisledError as error:
            self._send(f"replies/{name}", Reply(id=_id_in(payload), ok=False, error=str(error)).encode())

    def run(self, name: str, /, **fields: object) -> Reply:
        """For a program on this board. It waits for the reply, and any thread but a worker may call it."""
        payload = json.dumps({"id": new_id()} | fields, default=_as_json).encode()
        request = _parsed(name, payload, retained=False)
        worker, handler = self._handlers.route(name, request)
        return worker.result_of(partial(self._run_once, name, request, handler))

    def _spend_allowance(self) -> None:
        now = time.monotonic()
        self._allowance = min(self._allowance + (now - self._allowed_at) * PER_SECOND, BURST)
        self._allowed_at = now
        if self._allowance < 1:
            self.over_the_rate += 1
            raise AisledError(f"over {PER_SECOND} commands a second; send it again later")
        self._allowance -= 1

    def _answer(self, name: str, request: Request, handler: Handler) -> None:
        try:
            reply = self._run_once(name, request, handler)
        except AisledError as error:
            reply = Reply(id=request.id, ok=False, error=str(error))
        except Exception as error:
            log.exception("the command %s failed", name)
            reply = Reply(id=request.id, ok=False, error=f"it failed with {type(error).__name__}; see the log")
        self._send(f"replies/{name}", reply.encode())

    def _run_once(self, name: str, request: Request, handler: Handler) -> Reply:
        """A request is known again by all of its content, so two senders that count from 1 do not collide."""
        content = {key: value for key, value in request if key not in ("by", "expires")}
        key = hashlib.sha256(repr((name, content)).encode()).hexdigest()[:32]
        if reply := self._replies.get(key):
            return reply
        if request.expires and request.expires.has_passed:
            raise AisledError("the command arrived too late; send it again")
        if reply := handler(request):
            return reply
        self._replies.put(key, reply := Reply(id=request.id, ok=True))
        self._state.flush()
        return reply


def _as_json(value: object) -> object:
    """A Python caller has a picture as bytes and a date as a date, where a command has text."""
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise AisledError(f"a command's field cannot be a {type(value).__name__}; use text, numbers, lists or bytes")


def _parsed(name: str, payload: bytes, retained: bool) -> Request:
    if len(payload) > MOST_READ_BYTES:
        raise AisledError(f"the command is over {MOST_READ_BYTES // 10**6} MB; send a smaller picture")
    if retained:
        raise AisledError("a retained command would run at every start; clear it, and send it without retain")
    if name not in REQUESTS:
        raise AisledError(f"unknown command; use one of {', '.join(REQUESTS)}")
    try:
        return REQUESTS[name].model_validate_json(payload)
    except ValidationError as error:
        raise AisledError(explain(error)[:LONGEST_ERROR]) from None


def _id_in(payload: bytes) -> str | int | None:
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        if len(payload) <= MOST_READ_BYTES:
            return Request(id=json.loads(payload)["id"]).id
    return None
