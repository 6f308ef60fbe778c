"""Keeps a running daemon on the right bundle: fetches what the broker offers, switches, and goes back if it fails."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from edge_app.core.config import Config
from edge_app.core.errors import AisledError
from edge_app.core.payloads import BundleHealth, Update
from edge_app.daemon import system
from edge_app.daemon.engine import Engine
from edge_app.daemon.pipeline import Pipeline
from edge_app.updates.download import download
from edge_app.updates.slots import Slots

log = logging.getLogger(__name__)
CHECK_S = 0.5
"""How often the active bundle is looked up, since a command in another process may change it."""
RETRY_S = 60
"""After a fault that may pass, such as a broker that lacks a chunk."""
MOST_UNFINISHED_STARTS = 2
"""One start of a bundle on trial may be cut short by chance, such as a power cut. Two are the bundle's fault."""


@dataclass(frozen=True)
class Trial:
    """A new bundle's time on trial."""

    began: float
    errors_before: int


@dataclass(frozen=True)
class Refusal:
    """An update that was not installed, and when to try it again."""

    update: Update
    reason: str
    retry_at: float


class Updater(threading.Thread):
    """Owns which bundle is in use, and its trial."""

    _pipeline: Pipeline

    def __init__(self, config: Config, load: Callable[[Config], Engine], stopping: threading.Event):
        super().__init__(name="updates", daemon=True)
        self._config, self._slots, self._load, self._stopping = config, Slots(config), load, stopping
        self._wanted: Update | None = None
        self._in_use = self._followed = 0
        """The version that runs, and the active one when it was loaded. They differ if that one did not load."""
        self._trial: Trial | None = None
        self._fetching: int | None = None
        self._refused: Refusal | None = None

    def first_engine(self) -> Engine:
        pointer = self._slots.read()
        if pointer.on_trial and pointer.unfinished_starts >= MOST_UNFINISHED_STARTS:
            self._withdraw(pointer.active, "the daemon died twice on it")
        return self._active_engine()

    def keep_current(self, pipeline: Pipeline) -> None:
        """Name the pipeline to switch. Call this before `start`."""
        self._pipeline = pipeline

    def offer(self, update: Update | None) -> None:
        """Any thread may say which bundle the broker offers. The newest word holds."""
        self._wanted = update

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
            self._in_use, self._followed = version, pointer.active
            self._trial = Trial(time.monotonic(), 0) if pointer.on_trial and version == pointer.active else None
            return engine

    def _withdraw(self, version: int, why: str) -> None:
        log.error("bundle %d is withdrawn: %s", version, why)
        with suppress(OSError):
            self._slots.roll_back(why, only_from=version)

    def run(self) -> None:
        while not self._stopping.wait(CHECK_S):
            try:
                self._judge_trial()
                self._follow()
            except (AisledError, OSError) as error:
                log.error("updating failed: %s", error)
                self._stopping.wait(RETRY_S)

    def close(self) -> None:
        if self._trial:
            with suppress(OSError):
                self._slots.note(self._in_use, unfinished_starts=0)

    def _judge_trial(self) -> None:
        if not self._trial:
            return
        if self._pipeline.errors > self._trial.errors_before:
            self._withdraw(self._in_use, "a task failed with it")
        elif time.monotonic() - self._trial.began >= self._config.bundle_trial_s:
            self._slots.note(self._in_use, on_trial=False)
            self._trial = None

    def _follow(self) -> None:
        pointer, wanted, refused = self._slots.read(), self._wanted, self._refused
        if pointer.active != self._followed:
            self._pipeline.switch(self._active_engine())
            system.return_memory()
            if self._trial:  # failures up to now were the old bundle's
                self._trial = Trial(time.monotonic(), self._pipeline.errors)
            log.info("bundle %d is in use", self._in_use)
        elif wanted and wanted.version > pointer.highest:
            if not (refused and refused.update == wanted and time.monotonic() < refused.retry_at):
                self._fetch_and_install(wanted)

    def _fetch_and_install(self, update: Update) -> None:
        self._fetching, self._refused = update.version, None
        path, retry_at = self._slots.folder / "download", time.monotonic() + RETRY_S
        try:
            self._slots.folder.mkdir(parents=True, exist_ok=True)
            if self._config.trusted_keys:
                download(self._config.mqtt, self._config.store, update, path)
            retry_at = math.inf  # the same bytes would be refused again
            self._slots.install(path)
        except (AisledError, OSError) as error:
            log.error("bundle %d is refused: %s", update.version, error)
            self._refused = Refusal(update, str(error), retry_at)
        else:  # this counts only if the device's highest version is still below the wanted one
            self._refused = Refusal(update, "the bundle's own version is another", retry_at)
        finally:
            self._fetching = None
            path.unlink(missing_ok=True)

    def is_behind(self) -> bool:
        """Whether another bundle is active than the one that was last loaded."""
        return self._slots.read().active != self._followed

    @property
    def summary(self) -> object:
        """Changes whenever `health` does, and costs no read of the disk."""
        return self._in_use, self._trial, self._fetching, self._refused

    def health(self) -> BundleHealth:
        pointer, refused = self._slots.read(), self._refused
        report = BundleHealth(version=self._in_use, on_trial=bool(self._trial), fetching=self._fetching)
        if refused and refused.update.version > pointer.highest:
            report.failed, report.error = refused.update.version, refused.reason
        elif pointer.withdrawn:
            report.failed, report.error = pointer.highest, pointer.withdrawn
        return report
