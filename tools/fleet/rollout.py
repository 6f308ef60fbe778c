"""Updating a store's devices over MQTT, and retiring one."""

import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import paho.mqtt.client as paho
from pydantic import ValidationError
from tqdm import tqdm

from edge_app.cli.base import printable
from edge_app.core.config import Site
from edge_app.core.errors import AisledError
from edge_app.core.files import sha256_of
from edge_app.core.payloads import BundleHealth, Health, Update
from edge_app.mqtt.client import ANSWER_S, connected_client
from edge_app.mqtt.home_assistant import discovery_topic
from edge_app.updates.archive import read_contents
from edge_app.updates.download import CHUNK_BYTES, chunk_topic

WAVE = 10
UPDATED, WAITING, HELD = "updated", "offline; updates when it is back", "not started"


class Fleet:
    """A store's retained topics, kept current."""

    client: paho.Client

    def __init__(self, store: str):
        self.store, self.retained = store, dict[str, bytes]()
        self._marker, self._caught_up = f"aisled/{store}/@marker/{uuid.uuid4().hex}", threading.Event()

    def heard(self, topic: str, payload: bytes) -> None:
        if topic == self._marker:
            self._caught_up.set()
        elif payload:
            self.retained[topic] = payload
        else:
            self.retained.pop(topic, None)

    def watch(self, *topics: str) -> None:
        """Returns once their retained messages are in, which is when a message sent after them comes back."""
        self._caught_up.clear()
        self.client.subscribe([(f"aisled/{self.store}/{topic}", 0) for topic in topics] + [(self._marker, 0)])
        self.client.publish(self._marker, b"?")
        if not self._caught_up.wait(ANSWER_S):
            raise AisledError("the broker does not pass this login's messages; use the technician's config")

    def retain(self, topic: str, payload: bytes) -> None:
        with suppress(RuntimeError):
            (sent := self.client.publish(topic, payload, 1, retain=True)).wait_for_publish(ANSWER_S * 4)
            if sent.is_published():
                return
        raise AisledError("the connection to the broker was lost; run it again")

    def devices(self) -> dict[str, bool]:
        """Whether each is online."""
        statuses = sorted(self.retained.copy().items())
        return {topic.split("/")[2]: value == b"online" for topic, value in statuses if topic.endswith("/status")}

    def bundle(self, device: str) -> BundleHealth | None:
        with suppress(ValidationError):
            return Health.model_validate_json(self.retained.get(f"aisled/{self.store}/{device}/health", b"")).bundle
        return None


@contextmanager
def open_fleet(site: Site) -> Iterator[Fleet]:
    if not site.store:
        raise AisledError("the config names no store; add `store`")
    fleet = Fleet(site.store)
    with connected_client(site.mqtt, fleet.heard) as fleet.client:
        fleet.watch("+/status", "+/health", "+/update")
        yield fleet


def roll_out(site: Site, path: Path, only: tuple[str, ...], timeout_s: float) -> dict[str, str]:
    """One device first, then waves. Returns what became of each; after a failure the rest are left alone."""
    update = Update(version=read_contents(path).version, sha256=sha256_of(path), size=path.stat().st_size)
    with open_fleet(site) as fleet:
        online = fleet.devices()
        if unknown := set(only) - online.keys() or (set() if online else {"any device"}):
            raise AisledError(
                f"the broker has never heard of {', '.join(sorted(unknown))}; check the store and the names"
            )
        results = dict.fromkeys(only or online, HELD)
        for device in results:
            if (state := fleet.bundle(device)) and state.version >= update.version and not state.on_trial:
                results[device] = UPDATED if state.version == update.version else f"has the newer {state.version}"
        due = [device for device, result in results.items() if result == HELD and online[device]]
        if not due and UPDATED not in results.values():
            raise AisledError("no device that needs this bundle is online to try it first; run it again when one is")
        with path.open("rb") as file:
            chunks = iter(lambda: file.read(CHUNK_BYTES), b"")
            for index, chunk in enumerate(tqdm(chunks, "Uploading", -(-update.size // CHUNK_BYTES), disable=None)):
                fleet.retain(chunk_topic(fleet.store, update.sha256, index), chunk)
        superseded = _wanted(fleet)
        for wave in filter(None, [due[:1], *(due[start : start + WAVE] for start in range(1, len(due), WAVE))]):
            results |= _update(fleet, wave, update, timeout_s)
            if any(results[device] != UPDATED for device in wave):
                break
        else:
            for device in [device for device, result in results.items() if result == HELD]:
                fleet.retain(f"aisled/{fleet.store}/{device}/update", update.encode())
                results[device] = WAITING
        fleet.watch()
        for old in (superseded | {update.sha256: update}).values():
            for index in range(0 if old.sha256 in _wanted(fleet) else -(-old.size // CHUNK_BYTES)):
                fleet.retain(chunk_topic(fleet.store, old.sha256, index), b"")
    return results


def _wanted(fleet: Fleet) -> dict[str, Update]:
    wanted = {}
    for topic, payload in fleet.retained.copy().items():
        with suppress(ValidationError):
            if topic.endswith("/update"):
                update = Update.model_validate_json(payload)
                wanted[update.sha256] = update
    return wanted


def _update(fleet: Fleet, wave: list[str], update: Update, timeout_s: float) -> dict[str, str]:
    for device in wave:
        fleet.retain(f"aisled/{fleet.store}/{device}/update", update.encode())
    results, said, start = dict[str, str](), dict[str, str](), time.monotonic()
    while pending := [device for device in wave if device not in results]:
        time.sleep(0.2)
        for device in pending:
            state = fleet.bundle(device) or BundleHealth(version=0, on_trial=False)
            if state.version == update.version and not state.on_trial:
                results[device] = UPDATED
            elif state.failed == update.version and time.monotonic() - start > 3:  # sooner, it may be an earlier try's
                results[device] = f"FAILED: {state.error}"
            elif time.monotonic() - start > timeout_s:
                results[device] = f"FAILED: no result in {timeout_s:.0f} s"
            stage = results.get(device, "on trial" if state.version == update.version else "installing")
            if said.get(device) != stage:
                said[device] = stage
                tqdm.write(f"{device}: {printable(stage)}", sys.stderr)
    for device in wave:
        if results[device] != UPDATED:
            fleet.retain(f"aisled/{fleet.store}/{device}/update", b"")
    return results


def retire_device(site: Site, device: str) -> int:
    """Clear a device's retained topics, and say how many there were."""
    with open_fleet(site) as fleet:
        if device not in (devices := fleet.devices()):
            raise AisledError(f"the broker has never heard of {device!r}; check the name")
        if devices[device]:
            raise AisledError(f"{device} is online and would publish again; switch it off first")
        fleet.watch(f"{device}/#")
        topics = [topic for topic in fleet.retained.copy() if topic.split("/")[2] == device]
        for topic in [
            discovery_topic(fleet.store, device),
            *sorted(topics, key=lambda topic: topic.endswith("/status")),
        ]:
            fleet.retain(topic, b"")
    return len(topics)
