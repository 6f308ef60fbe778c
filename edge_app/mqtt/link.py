"""The connection to the broker.

Each connection gets a new paho client. paho would otherwise resend from a queue of its own, which is unbounded and
can put an old retained value over a newer one; the outbox alone decides what is sent.
"""

import json
import logging
import socket
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import paho.mqtt.client as paho

from edge_app.core.config import Mqtt
from edge_app.core.errors import AisledError
from edge_app.core.message_size import MOST_BYTES, fitted
from edge_app.core.outbox import SEQ_BLOCK, Outbox
from edge_app.core.requests import Reply
from edge_app.features.messages import RETAINED_ROOTS
from edge_app.mqtt.client import KEEPALIVE_S, Client, new_client

log = logging.getLogger(__name__)
MOST_EVENTS_IN_FLIGHT = 16
"""Enough to hide a slow network's round trips, and few to send again after a break."""
MOST_RETAINED_IN_FLIGHT, MOST_REPLIES_IN_FLIGHT = 32, 48
"""These count all that is in flight, so that events cannot shut out retained topics, nor either of them replies."""
MOST_WAITING_REPLIES = 200
"""As many as commands can wait."""
MOST_FOUND_RETAINED = 10_000
"""Topics remembered for the clearing of orphans. Any beyond are met again at the next connection."""
WAKE_S = 0.5
"""With nothing to send, the link looks this often whether the broker has gone silent."""
GOODBYE_S, GOODBYE_POLL_S = 1.5, 0.005
"""How long a stop waits for the broker to confirm `offline`, and how often it looks."""
SILENCE_S = 10
"""A connection that confirms nothing for this long is dead."""
FIRST_RETRY_S, LONGEST_RETRY_S = 0.2, 5
"""The wait before connecting again doubles from the one to the other."""
TWIN_S = 35
"""Over three health reports: long enough to have heard another device of the same name."""


@dataclass
class Session:
    """One connection, and what has been sent on it but not confirmed."""

    client: Client
    prefix: str
    heard: float = field(default_factory=time.monotonic)
    started: float = field(default_factory=time.monotonic)
    accepted: bool = False
    failure: str | None = None
    in_flight: dict[int, Callable[[], None] | None] = field(default_factory=dict)
    confirmed: deque[int] = field(default_factory=deque)
    sent_events: set[str] = field(default_factory=set)
    sent_health: bytes = b""
    says_online: bool = False
    found_retained: deque[str] = field(default_factory=lambda: deque(maxlen=MOST_FOUND_RETAINED))

    def publish(self, topic: str, payload: bytes, retain: bool, then: Callable[[], None] | None = None) -> None:
        try:
            payload = fitted(payload)
        except (ValueError, TypeError, AisledError):  # sent as it is, it could end every connection for ever
            log.error("a message to %s is too large and cannot be shortened, so it is left out", topic)
            if then:
                then()
            return
        if not self.in_flight:
            self.heard = time.monotonic()
        address = topic.removeprefix("/") if topic.startswith("/") else self.prefix + topic
        message = self.client.publish(address, payload, qos=1, retain=retain)
        self.in_flight[message.mid] = then

    def settle(self) -> None:
        while self.confirmed:
            self.heard = time.monotonic()
            if then := self.in_flight.pop(self.confirmed.popleft(), None):
                then()
        if (self.in_flight or not self.accepted) and time.monotonic() - self.heard > SILENCE_S:
            self.failure = "it does not answer"


class Link(threading.Thread):
    """Empties the outbox to the broker, and connects again for ever."""

    _on_message: Callable[[str, bytes, bool], None]

    def __init__(self, settings: Mqtt, prefix: str, outbox: Outbox):
        super().__init__(name="mqtt", daemon=True)
        self._settings, self._prefix, self._outbox = settings, prefix, outbox
        self.instance = uuid.uuid4().hex[:12]
        self._health = b""
        self.error: str | None = None
        self.heartbeat = time.monotonic()
        self._twin_heard = -float("inf")
        self._replies: deque[tuple[str, bytes]] = deque(maxlen=MOST_WAITING_REPLIES)
        self._session: Session | None = None
        self._stopping = threading.Event()

    @property
    def has_twin(self) -> bool:
        return time.monotonic() - self._twin_heard < TWIN_S

    @property
    def is_connected(self) -> bool:
        return self._session is not None

    @property
    def drained(self) -> bool:
        with self._outbox.lock:
            session = self._session
            return bool(session and session.says_online and self._outbox.idle and not session.in_flight)

    def connect(self, on_message: Callable[[str, bytes, bool], None]) -> None:
        """`on_message` gets each topic, its payload and whether it was retained, on the network thread."""
        self._on_message = on_message
        self.start()

    def send_health(self, payload: bytes) -> None:
        """Only the newest is sent."""
        self._health = payload
        self._outbox.changed.set()

    def reply(self, topic: str, payload: bytes) -> None:
        if len(payload) > MOST_BYTES:  # a part of an answer would pass for the whole
            error = f"the answer is over {MOST_BYTES // 1000} kB; ask for less at a time"
            payload = Reply(id=json.loads(payload).get("id"), ok=False, error=error).encode()
        self._replies.append((topic, payload))
        self._outbox.changed.set()

    def say_all_again(self) -> None:
        """For a hub whose broker gives it no retained topics."""
        if session := self._session:
            session.says_online, session.sent_health = False, b""
        self._outbox.resend_retained()
        self._outbox.changed.set()

    def stop(self, seconds: float) -> None:
        self._stopping.set()
        self._outbox.changed.set()
        self.join(seconds)

    def run(self) -> None:
        delay = FIRST_RETRY_S
        while not self._stopping.is_set():
            self.heartbeat = time.monotonic()
            # The id differs between processes, so that two devices of one name do not evict each other.
            session = Session(new_client(self._settings, f"aisled-{self.instance}"), self._prefix)
            try:
                self._dial(session)
                self._serve(session)
            except OSError as error:
                session.failure = str(error)
            finally:
                self._session = None
                self._hang_up(session)
            if self._stopping.is_set():
                return
            host, port, _ = self._settings.address
            message = f"no connection to the broker at {host}:{port} ({session.failure}); events wait until it is back"
            if message != self.error:
                log.warning("%s", message)
            self.error = message
            delay = FIRST_RETRY_S if session.accepted else min(delay * 2, LONGEST_RETRY_S)
            self._stopping.wait(delay)

    def _dial(self, session: Session) -> None:
        wake = self._outbox.changed.set

        def connected(reason: paho.ReasonCode) -> None:
            session.accepted, session.failure = not reason.is_failure, str(reason) if reason.is_failure else None
            wake()

        def lost(*_: object) -> None:
            session.failure = session.failure or "the connection was lost"
            wake()

        def confirmed(mid: int) -> None:
            session.confirmed.append(mid)
            wake()

        def received(message: paho.MQTTMessage) -> None:
            try:
                self._received(session, message)
            except Exception:  # it would end paho's thread
                log.exception("a message could not be handled")

        client = session.client
        client.on_connect = lambda _client, _data, _flags, reason, _properties: connected(reason)
        client.on_disconnect = lost
        client.on_publish = lambda _client, _data, mid, _reason, _properties: confirmed(mid)
        client.on_message = lambda _client, _data, message: received(message)
        client.max_inflight_messages_set(0)
        client.will_set(f"{self._prefix}status", b"offline", 1, retain=True)
        client.connect(*self._settings.address[:2], KEEPALIVE_S)
        if isinstance(connection := client.socket(), socket.socket):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.loop_start()

    def _received(self, session: Session, message: paho.MQTTMessage) -> None:
        topic = message.topic.removeprefix(self._prefix)
        if topic == "status":
            # The will of an earlier connection can fire after this one has said that it is online.
            if message.payload != b"online" and not message.retain:
                session.says_online = False
                self._outbox.changed.set()
        elif topic == "health":
            with suppress(ValueError, KeyError, TypeError, RecursionError):
                if len(message.payload) <= MOST_BYTES:
                    self._heard_health(json.loads(message.payload), bool(message.retain))
        elif topic.partition("/")[0] in RETAINED_ROOTS:
            if message.retain:
                session.found_retained.append(topic)
        else:
            self._on_message(topic, bytes(message.payload), bool(message.retain))

    def _heard_health(self, health: dict[str, object], retained: bool) -> None:
        """A report under this device's name that is not its own is a twin's, or was left by the board before it."""
        if health["instance"] != self.instance:
            if not retained:
                self._twin_heard = time.monotonic()
            elif isinstance(seq := health["seq"], int) and seq > self._outbox.seq:
                self._outbox.skip_past(seq + SEQ_BLOCK)  # a few events may have followed that report

    def _serve(self, session: Session) -> None:
        while not session.failure and not self._stopping.is_set():
            self._outbox.changed.wait(WAKE_S)
            self._outbox.changed.clear()
            self.heartbeat = time.monotonic()
            with self._outbox.lock:
                session.settle()
                if session.accepted and not session.failure:
                    self._send(session)
        if session.accepted and not session.failure:
            self._send(session)
            session.publish("status", b"offline", True)
            deadline = time.monotonic() + GOODBYE_S
            while session.in_flight and not session.failure and time.monotonic() < deadline:
                time.sleep(GOODBYE_POLL_S)
                session.settle()

    def _send(self, session: Session) -> None:
        outbox = self._outbox
        if self._session is not session:
            log.info("connected to the broker at %s:%d", *self._settings.address[:2])
            topics = ["commands/+", "pose", "status", "health", "update", "settings"]
            topics += [f"{root}/#" for root in RETAINED_ROOTS]
            session.client.subscribe([(self._prefix + topic, int(topic == "commands/+")) for topic in topics])
            outbox.resend_retained()
            self._session, self.error = session, None
        if not session.says_online:
            session.says_online = True
            session.publish("status", b"online", True)
        if session.sent_health != (health := self._health):
            session.sent_health = health
            session.publish("health", health, True)
        # Retained topics that this device no longer knows, as after a lost state file, would stay for ever.
        while session.found_retained and time.monotonic() - session.started > TWIN_S and not self.has_twin:
            if (topic := session.found_retained.popleft()) not in outbox.retained:
                outbox.retain(topic, b"")
        for topic, payload in outbox.take_retained(MOST_RETAINED_IN_FLIGHT - len(session.in_flight)):
            session.publish(topic, payload, True, partial(outbox.confirmed, topic, payload))
        while self._replies and len(session.in_flight) < MOST_REPLIES_IN_FLIGHT:
            session.publish(*self._replies.popleft(), False)

        def delivered(key: str) -> None:
            session.sent_events.discard(key)
            outbox.delivered(key)

        for key, topic, payload in outbox.waiting(MOST_EVENTS_IN_FLIGHT):
            if key not in session.sent_events and len(session.sent_events) < MOST_EVENTS_IN_FLIGHT:
                session.sent_events.add(key)
                session.publish(topic, payload, False, partial(delivered, key))

    @staticmethod
    def _hang_up(session: Session) -> None:
        """Only a connection whose `offline` was confirmed ends politely; any other must fire the will."""
        client = session.client
        if session.accepted and not session.failure and not session.in_flight:
            client.disconnect()
        elif isinstance(connection := client.socket(), socket.socket):
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
        client.close()
        # The callbacks hold the session, and with it the unconfirmed messages, in a cycle.
        client.on_connect = client.on_disconnect = client.on_publish = client.on_message = None
