"""A broker inside the daemon, for when none is configured. It listens on loopback only."""

import asyncio
import logging
import threading
from contextlib import suppress

from amqtt.broker import Broker
from amqtt.errors import BrokerError
from amqtt.session import Session

from edge_app.core.errors import AisledError

MOST_CONNECTIONS = 100
"""All clients are programs on this one board."""
SESSION_EXPIRY_S = 3600
"""How long events are kept for a stopped dashboard. They are held in the daemon's memory."""
DELIVER_S, SHUTDOWN_S, CANCEL_S = 0.3, 0.5, 0.2
"""A stop gives subscribers what was just accepted, then shuts down, then cancels what is left: a second in all."""


class _Broker(Broker):
    """amqtt's broker, with one fault mended."""

    async def _publish_retained_messages_for_subscription(
        self, subscription: tuple[str, int], session: Session
    ) -> None:
        """amqtt 0.12 greets each new client with the retained messages of everybody else's subscriptions."""
        if any(subscriber is session for subscriber, _ in self._subscriptions.get(subscription[0], ())):
            await super()._publish_retained_messages_for_subscription(subscription, session)


class EmbeddedBroker:
    """Runs on a thread of its own from its making until `stop`."""

    def __init__(self, port: int):
        for name in ("amqtt", "transitions"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        settings = {
            "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}", "max_connections": MOST_CONNECTIONS}},
            "session_expiry_interval": SESSION_EXPIRY_S,
            "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
        }

        async def start() -> Broker:
            broker = _Broker(settings)
            await broker.start()
            return broker

        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="broker", daemon=True)
        self._thread.start()
        try:
            self._broker = asyncio.run_coroutine_threadsafe(start(), self._loop).result()
        except BrokerError:
            self._end_loop()
            raise AisledError(
                f"the embedded broker cannot listen on port {port}; if a broker runs there, "
                f'set url = "mqtt://127.0.0.1:{port}" under [mqtt], or else choose another embedded_port'
            ) from None

    def stop(self) -> None:
        async def finish() -> None:
            await asyncio.sleep(DELIVER_S)
            with suppress(Exception):
                await asyncio.wait_for(self._broker.shutdown(), SHUTDOWN_S)
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            if tasks:
                await asyncio.wait(tasks, timeout=CANCEL_S)

        asyncio.run_coroutine_threadsafe(finish(), self._loop).result()
        self._end_loop()

    def _end_loop(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
