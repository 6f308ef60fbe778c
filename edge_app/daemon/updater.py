"""Keeps a running daemon on the right bundle: fetches what the broker offers, switches, and goes back if it fails."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from edge_app.core import heap
from edge_app.core.config import Config
from edge_app.core.errors import AisledError
from edge_app.core.files import stamp_of
from edge_app.core.payloads import BundleHealth, Update
from edge_app.core.planogram import read_planogram
from edge_app.daemon.engine import Engine
from edge_app.daemon.pipeline import Pipeline
from edge_app.daemon.runner import Runner
from edge_app.inference.bundle import Bundle
from edge_app.updates.assembly import Assembly, assembling
from edge_app.updates.download import NotHeld, NotYet
from edge_app.updates.known_answers import check_answers
from edge_app.updates.needs import announcement, needs_of, planned
from edge_app.updates.slots import Selection, Slots

log = logging.getLogger(__name__)
CHECK_S = 0.5
"""How often the active bundle is looked up, since a command in another process may change it."""
RETRY_S = 60
"""After a fault that may pass, such as a full disk or a broker that lacks a chunk."""
RETRY_REFUSED_S = 3600
"""After a fault that seems to be the bundle's own. Even its test may have failed only for want of memory."""
MOST_UNFINISHED_STARTS = 2
"""One start of a bundle on trial may be cut short by chance, such as a power cut. Two are the bundle's fault."""


@dataclass(frozen=True)
class Trial:
    """A new bundle's time on trial."""

    began: float
    errors_before: int
    excused: tuple[Runner, ...] = ()
    """Tasks that were failing already. One broken task must not keep a store from its prices night after night."""


@dataclass(frozen=True)
class Refusal:
    """Why something was not installed. It is tried again at `retry_at`, or as soon as another update is offered."""

    update: Update | None
    reason: str
    passing: bool
    lacks: str | None
    retry_at: float

    @classmethod
    def of(cls, update: Update | None, error: AisledError) -> "Refusal":
        passing, lacks = isinstance(error, NotYet), error.part.sha256 if isinstance(error, NotHeld) else None
        return cls(update, str(error), passing, lacks, time.monotonic() + (RETRY_S if passing else RETRY_REFUSED_S))

    def holds(self, offered: Update | None) -> bool:
        return offered == self.update and time.monotonic() < self.retry_at


class Updater(threading.Thread):
    """Owns which bundle is in use, and its trial."""

    _pipeline: Pipeline

    def __init__(self, config: Config, load: Callable[[Config], Engine], stopping: threading.Event):
        super().__init__(name="updates", daemon=True)
        self._config, self._slots, self._load, self._stopping = config, Slots(config), load, stopping
        self.needs = needs_of(config)
        self._announced: object = None
        """The planogram's file and stamp when its SKUs were last announced."""
        self._wanted: Update | None = None
        self._in_use = self._followed = 0
        """The version that runs, and the active one when it was loaded. They differ if that one did not load."""
        self._trial: Trial | None = None
        self._fetching: int | None = None
        self._refused: Refusal | None = None
        self._unselected: Refusal | None = None
        """Why the catalogue has not followed a change of the cameras."""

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
                engine = self._load(configured := self._slots.configured(version))
                devices_own_fault = engine.catalog_fault and configured.catalog == self._config.catalog
                if version and engine.faults.keys() - configured.faults.keys() and not devices_own_fault:
                    raise AisledError(engine.problems()[0])
                if version and pointer.on_trial and not engine.bundle.cpu_because:
                    check_answers(Bundle(engine.bundle.folder, 1))  # on the Edge TPU, which only this process may open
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
                self._announce_planned()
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
        if self._errors(self._trial.excused) > self._trial.errors_before:
            self._withdraw(self._in_use, "a task failed with it")
        elif time.monotonic() - self._trial.began >= self._config.bundle_trial_s:
            self._slots.note(self._in_use, on_trial=False)
            self._trial = None

    def _errors(self, excused: tuple[Runner, ...]) -> int:
        return sum(runner.status.errors for runner in self._pipeline.runners if runner not in excused)

    def _follow(self) -> None:
        pointer, wanted = self._slots.read(), self._wanted
        if pointer.active != self._followed:
            self._switch()
        elif wanted and wanted.version > pointer.highest and not (self._refused and self._refused.holds(wanted)):
            self._refused = self._assemble(wanted.version, wanted, lambda assembly: assembly.install(wanted))
        elif not (selection := self._outgrown_selection()):
            self._unselected = None
        elif not (self._unselected and self._unselected.holds(wanted)):
            self._unselected = self._assemble(self._in_use, wanted, lambda assembly: assembly.select_again(selection))
            if not self._unselected:
                self._switch()

    def _switch(self) -> None:
        failing = tuple(runner for runner in self._pipeline.runners if runner.status.failure)
        self._pipeline.switch(self._active_engine())
        heap.return_memory()
        if self._trial:  # failures up to now were the old bundle's
            self._trial = Trial(time.monotonic(), self._errors(failing), failing)
        log.info("bundle %d is in use", self._in_use)

    def _announce_planned(self) -> None:
        """A bundle with no planogram leaves ours in use, and its sender must still send those products' pictures."""
        path = self._pipeline.engine.planogram.path
        if not (self.needs.bays and path) or (file := (path, stamp_of(path))) == self._announced:
            return
        self._announced = file
        with suppress(AisledError):  # `health` has a planogram's faults
            needs = self.needs.model_copy(update={"planned": sorted(planned(self.needs, read_planogram(path)))})
            self._pipeline.journal.outbox.retain("needs", announcement(needs))

    def _outgrown_selection(self) -> Selection | None:
        """That of the catalogue in use, if it was put together for other cameras than there are now."""
        selection = self._slots.selection(self._in_use)
        return selection if selection and selection.needs != self.needs else None

    def _assemble(self, version: int, offered: Update | None, work: Callable[[Assembly], None]) -> Refusal | None:
        self._fetching = version
        try:
            with assembling(self._config, self._slots, self._stopping) as assembly:
                work(assembly)
        except AisledError as error:
            log.error("bundle %d is not taken: %s", version, error)
            return Refusal.of(offered, error)
        finally:
            self._fetching = None
        return None

    def is_behind(self) -> bool:
        """Whether another bundle is active than the one that was last loaded."""
        return self._slots.read().active != self._followed

    @property
    def is_busy(self) -> bool:
        """Whether a bundle is on its way or on trial."""
        return bool(self._trial) or self._fetching is not None

    @property
    def summary(self) -> object:
        """Changes whenever `health` does, and costs no read of the disk."""
        return self._in_use, self._trial, self._fetching, self._refused

    def problems(self) -> list[str]:
        if unselected := self._unselected:
            return [f"the cameras have changed, and the catalogue may lack their products: {unselected.reason}"]
        return []

    def health(self) -> BundleHealth:
        pointer, refused = self._slots.read(), self._refused
        report = BundleHealth(version=self._in_use, on_trial=bool(self._trial), fetching=self._fetching)
        if refused and refused.update and refused.update.version > pointer.highest:
            report.failed, report.error = refused.update.version, refused.reason
            report.refused_offer, report.retrying = refused.update.offer, refused.passing or None
            report.lacks = refused.lacks
        elif pointer.withdrawn:
            report.failed, report.error = pointer.highest, pointer.withdrawn
        return report
