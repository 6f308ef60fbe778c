"""Keeps a running daemon on the right bundle: fetches what the broker offers, switches, and goes back if it fails."""

import hashlib
import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from edge_app.core.config import Config
from edge_app.core.errors import AisledError
from edge_app.core.payloads import BundleHealth, Update
from edge_app.daemon.engine import Engine
from edge_app.mqtt.client import connected_client
from edge_app.updates.slots import Slots

log = logging.getLogger(__name__)
CHUNK_BYTES, CHUNK_WAIT_S = 256_000, 30
RETRY_S = 60
MOST_UNFINISHED_STARTS = 2


def chunk_topic(store: str, sha256: str, index: int | str) -> str:
    """No device's name can start with @."""
    return f"aisled/{store}/@bundles/{sha256}/{index}"


class Updater(threading.Thread):
    def __init__(self, config: Config, load: Callable[[Config], Engine], stopping: threading.Event):
        super().__init__(name="updates", daemon=True)
        self._config, self._slots, self._load, self._stopping = config, Slots(config), load, stopping
        self.switch: Callable[[Engine], None] = lambda _: None
        self.failures: Callable[[], int] = lambda: 0
        self.wanted: Update | None = None
        self._version = self._followed = 0
        self._trial: tuple[float, int] | None = None
        """When the trial began, and how many task failures there had been."""
        self._fetching: int | None = None
        self._refused: tuple[Update, str, float] | None = None

    def first_engine(self) -> Engine:
        pointer = self._slots.read()
        if pointer.on_trial and pointer.unfinished_starts >= MOST_UNFINISHED_STARTS:
            self._withdraw(pointer.active, "the daemon died twice on it")
        return self._active_engine()

    def _active_engine(self) -> Engine:
        pointer = self._slots.read()
        version = pointer.active
        while True:
            if pointer.on_trial:
                with suppress(OSError):
                    self._slots.note(version, unfinished_starts=pointer.unfinished_starts + 1)
            try:
                engine = self._load(self._slots.configured(version))
            except (AisledError, KeyError) as error:
                if not version:
                    raise
                self._withdraw(version, f"it does not load: {error}")
                pointer = self._slots.read()
                version = pointer.active if pointer.active != version else 0  # the disk may be read-only
                continue
            self._version = version
            self._trial = (
                (time.monotonic(), self.failures()) if pointer.on_trial and version == pointer.active else None
            )
            self._followed = pointer.active
            return engine

    def _withdraw(self, version: int, why: str) -> None:
        log.error("bundle %d is withdrawn: %s", version, why)
        with suppress(OSError):
            self._slots.roll_back(why, only_from=version)

    def run(self) -> None:
        while not self._stopping.wait(0.5):
            try:
                self._step()
            except (AisledError, OSError) as error:
                log.error("updating failed: %s", error)
                self._stopping.wait(RETRY_S)

    def close(self) -> None:
        if self._trial:
            with suppress(OSError):
                self._slots.note(self._version, unfinished_starts=0)

    def _step(self) -> None:
        if self._trial and self.failures() > self._trial[1]:
            self._withdraw(self._version, "a task failed with it")
        elif self._trial and time.monotonic() - self._trial[0] >= self._config.bundle_trial_s:
            self._slots.note(self._version, on_trial=False)
            self._trial = None
        pointer, wanted = self._slots.read(), self.wanted
        if pointer.active != self._followed:
            self.switch(self._active_engine())
            self._trial = self._trial and (time.monotonic(), self.failures())
            log.info("bundle %d is in use", self._version)
        elif wanted and wanted.version > pointer.highest:
            if not (self._refused and self._refused[0] == wanted and time.monotonic() < self._refused[2]):
                self._fetch_and_install(wanted)

    def _fetch_and_install(self, update: Update) -> None:
        self._fetching, self._refused = update.version, None
        path, again = self._slots.folder / "download", time.monotonic() + RETRY_S
        try:
            self._slots.folder.mkdir(parents=True, exist_ok=True)
            if self._config.trusted_keys:
                self._download(update, path)
            again = float("inf")  # the same bytes would be refused again
            self._slots.install(path)
        except (AisledError, OSError) as error:
            log.error("bundle %d is refused: %s", update.version, error)
            self._refused = update, str(error), again
        else:
            self._refused = update, "the bundle's own version is another", again
        finally:
            self._fetching = None
            path.unlink(missing_ok=True)

    def _download(self, update: Update, path: Path) -> None:
        """A chunk at a time, on a connection of its own, so that alerts never wait behind it."""
        arrived, digest = queue.SimpleQueue[bytes](), hashlib.sha256()
        with (
            connected_client(self._config.mqtt, lambda _, payload: arrived.put(payload)) as client,
            path.open("wb") as file,
        ):
            for index in range(-(-update.size // CHUNK_BYTES)):
                client.subscribe(topic := chunk_topic(self._config.store, update.sha256, index))
                try:
                    chunk = arrived.get(timeout=CHUNK_WAIT_S)[:CHUNK_BYTES]
                except queue.Empty:
                    raise AisledError("the broker does not hold the whole bundle; run the rollout again") from None
                client.unsubscribe(topic)
                file.write(chunk)
                digest.update(chunk)
        if digest.hexdigest() != update.sha256:
            raise AisledError("the bundle arrived damaged; run the rollout again")

    @property
    def behind(self) -> bool:
        return self._slots.read().active != self._followed

    @property
    def summary(self) -> object:
        return self._version, self._trial, self._fetching, self._refused

    def health(self) -> BundleHealth:
        pointer, refused = self._slots.read(), self._refused
        report = BundleHealth(version=self._version, on_trial=bool(self._trial), fetching=self._fetching)
        if refused and refused[0].version > pointer.highest:
            report.failed, report.error = refused[0].version, refused[1]
        elif pointer.withdrawn:
            report.failed, report.error = pointer.highest, pointer.withdrawn
        return report
