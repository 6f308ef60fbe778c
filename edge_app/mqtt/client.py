"""MQTT clients with the configured login and TLS."""

import queue
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion

from edge_app.core.config import Mqtt
from edge_app.core.errors import AisledError

KEEPALIVE_S = 15
"""The broker fires a dead device's will after one and a half of these."""
ANSWER_S = 15
"""How long a short job waits for the broker to accept it; a store's uplink can be slow."""


def new_client(settings: Mqtt, client_id: str = "", persistent: bool = False) -> paho.Client:
    """With the configured login and verified TLS. A persistent one reconnects, and the broker keeps its messages."""
    client = paho.Client(CallbackAPIVersion.VERSION2, client_id, not persistent, reconnect_on_failure=persistent)
    if settings.username:
        client.username_pw_set(settings.username, settings.password.get_secret_value() if settings.password else None)
    if settings.address[2]:
        client.tls_set_context(settings.tls())
    return client


@contextmanager
def connected_client(
    settings: Mqtt, on_message: Callable[[str, bytes], None] = lambda *_: None, topics: tuple[str, ...] = ()
) -> Iterator[paho.Client]:
    """For one short job. The block starts once the broker has accepted the client and its subscriptions."""
    client, answers = new_client(settings, f"aisled-{uuid.uuid4().hex[:12]}"), queue.SimpleQueue[paho.ReasonCode]()
    client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.put(reason)
    client.on_subscribe = lambda _client, _data, _mid, reasons, _properties: answers.put(reasons[0])
    client.on_message = lambda _client, _data, message: on_message(message.topic, bytes(message.payload))
    host, port, _ = settings.address
    try:
        try:
            client.connect(host, port, KEEPALIVE_S)
            client.loop_start()
            for topic in (None, *topics):
                if topic:
                    client.subscribe(topic, 1)
                if (reason := answers.get(timeout=ANSWER_S)).is_failure:
                    raise AisledError(
                        f"the broker at {host}:{port} refuses us ({reason}); check the username and password"
                    )
        except (OSError, queue.Empty) as error:
            cause = str(error) or "no answer"
            raise AisledError(
                f"no connection to the broker at {host}:{port} ({cause}); check that it runs, and [mqtt]"
            ) from None
        yield client
    finally:
        client.disconnect()
        client.loop_stop()
