"""Fetching a bundle that a rollout has left on the broker in retained chunks."""

import hashlib
import math
import queue
from pathlib import Path

from edge_app.core.config import Mqtt
from edge_app.core.errors import AisledError
from edge_app.core.payloads import Update
from edge_app.mqtt.client import connected_client

CHUNK_BYTES = 256_000
"""Small enough that a device holds little in memory, and large enough that round trips do not dominate."""
CHUNK_WAIT_S = 30
"""A retained chunk comes at once, so one that takes this long is not there."""


def chunk_topic(store: str, sha256: str, index: int | str) -> str:
    """No device's name can start with @."""
    return f"aisled/{store}/@bundles/{sha256}/{index}"


def download(broker: Mqtt, store: str, update: Update, path: Path) -> None:
    """A chunk at a time, on a connection of its own, so that alerts never wait behind it."""
    arrived, digest = queue.SimpleQueue[bytes](), hashlib.sha256()
    with connected_client(broker, lambda _, payload: arrived.put(payload)) as client, path.open("wb") as file:
        for index in range(math.ceil(update.size / CHUNK_BYTES)):
            client.subscribe(topic := chunk_topic(store, update.sha256, index))
            try:
                chunk = arrived.get(timeout=CHUNK_WAIT_S)[:CHUNK_BYTES]
            except queue.Empty:
                raise AisledError("the broker does not hold the whole bundle; run the rollout again") from None
            client.unsubscribe(topic)
            file.write(chunk)
            digest.update(chunk)
    if digest.hexdigest() != update.sha256:
        raise AisledError("the bundle arrived damaged; run the rollout again")
