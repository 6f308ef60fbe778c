"""The hub's connection to the broker."""

import asyncio
import socket
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable

import paho.mqtt.client as paho

from edge_app.core.config import Site
from edge_app.mqtt.client import KEEPALIVE_S, new_client

RECONNECT_S = (1, 4)
"""The wait before connecting to the broker again doubles from the one to the other."""
MOST_WAITING_BYTES, MESSAGE_BYTES = 20_000_000, 1000
"""With more than this unhandled, reading pauses and the broker holds the rest. A message counts as a little more."""
MESSAGES_AT_ONCE = 100
"""A few milliseconds' work, after which the pages get their turn."""
PAUSE_S = 0.005


class BrokerLink:
    """paho's thread reads, and `run` hands each message over on the event loop."""

    def __init__(self, site: Site):
        self._site, self._loop = site, asyncio.get_running_loop()
        self.topics: dict[str, int] = {}
        """Filters under each device's prefix, with their QoS. Add to them before `run`."""
        self._waiting = deque[tuple[str, bytes, bool] | tuple[bool, str | None]]()
        self._bytes_in = self._bytes_out = 0
        self._wake, self._woken, self._stopping = asyncio.Event(), False, False
        self._refusal: str | None = None
        self._awaited: int | None = None
        """The id of a new session's subscription, until the broker has answered it."""
        # Under a lasting name, the broker keeps the routine events that come while the hub is down.
        if not (name := site.state_dir / "dashboard.id").exists():
            name.write_text(f"aisled-{uuid.uuid4().hex[:12]}")
        self._client = new_client(site.mqtt, name.read_text(), persistent=True)

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        """Nothing is kept for later, so no command can take effect long after it was given."""
        self._client.publish(topic, payload, retain=retain)

    def read_retained(self, topics: Iterable[str]) -> None:
        """Ask for these topics by their exact names, which every broker answers."""
        if names := [topic for topic in topics if not {"+", "#", "\0"} & set(topic)]:
            self._client.subscribe([(name, 0) for name in names])
            self._client.unsubscribe(names)

    def _post(self, item: tuple[str, bytes, bool] | tuple[bool, str | None]) -> None:
        self._waiting.append(item)
        if not self._woken:
            self._woken = True
            self._loop.call_soon_threadsafe(self._wake.set)

    def _connected(self, reason: paho.ReasonCode, resumed: bool) -> None:
        """A new session hears nothing until the broker has taken its subscriptions, so only then does it count."""
        self._refusal = str(reason) if reason.is_failure else None
        if isinstance(connection := self._client.socket(), socket.socket):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        prefix = f"aisled/{self._site.store or '+'}/+/"
        _, request = self._client.subscribe([(prefix + topic, qos) for topic, qos in self.topics.items()])
        self._awaited = None if resumed or reason.is_failure else request
        if self._awaited is None:
            self._post((not reason.is_failure, self._refusal))

    def _subscribed(self, request: int) -> None:
        if request == self._awaited:
            self._awaited = None
            self._post((True, None))

    def _heard(self, _client: paho.Client, _data: object, message: paho.MQTTMessage) -> None:
        while self._bytes_in - self._bytes_out > MOST_WAITING_BYTES and not self._stopping:
            time.sleep(PAUSE_S)
        self._bytes_in += len(message.payload) + MESSAGE_BYTES
        self._post((message.topic, bytes(message.payload), bool(message.retain)))

    async def run(
        self,
        on_link: Callable[[bool, str | None], None],
        on_message: Callable[[str, bytes, bool], None],
        hold_back: Callable[[], bool],
    ) -> None:
        """`on_link` hears whether there is a connection, and why not. Messages wait while `hold_back` says so."""
        client = self._client
        client.on_connect = lambda _client, _data, flags, reason, _: self._connected(reason, flags.session_present)
        client.on_subscribe = lambda _client, _data, request, _reasons, _: self._subscribed(request)
        client.on_disconnect = lambda *_: self._post((False, self._refusal))
        client.on_connect_fail = lambda *_: self._post((False, client.failure))
        client.on_message, client.suppress_exceptions = self._heard, True
        client.reconnect_delay_set(*RECONNECT_S)
        client.connect_async(*self._site.mqtt.address[:2], KEEPALIVE_S)
        client.loop_start()
        while True:
            await self._wake.wait()
            self._wake.clear()
            self._woken = False
            while self._waiting:
                for _ in range(min(len(self._waiting), MESSAGES_AT_ONCE)):
                    match self._waiting.popleft():
                        case (str(topic), bytes(payload), retained):
                            self._bytes_out += len(payload) + MESSAGE_BYTES
                            on_message(topic, payload, retained)
                        case (connected, cause):
                            on_link(connected, cause)
                await asyncio.sleep(0)
                while hold_back():
                    await asyncio.sleep(PAUSE_S)

    async def close(self) -> None:
        self._stopping = True
        self._client.disconnect()
        await asyncio.to_thread(self._client.loop_stop)
        self._client.close()  # on the loop, so that nothing publishes meanwhile
