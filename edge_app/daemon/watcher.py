"""One camera: its frames go through the eyesight check to its tasks' trackers."""

import logging
import threading
import time
from collections import Counter
from functools import partial

from edge_app.cameras.feed import Pace
from edge_app.cameras.frames import Frame
from edge_app.config import Alerts, Camera, Task
from edge_app.daemon.engine import Engine
from edge_app.payloads import CameraHealth
from edge_app.tracking.alerts import AlertBook
from edge_app.tracking.eyesight import Eyesight, ViewGuard
from edge_app.tracking.floor import FloorTracker
from edge_app.tracking.floor_fixed import FixedFloorTracker
from edge_app.tracking.floor_moving import MovingFloorTracker
from edge_app.tracking.offers import Offers
from edge_app.tracking.shelf_fixed import FixedShelfTracker
from edge_app.tracking.shelf_moving import MovingShelfTracker

log = logging.getLogger(__name__)


class Watcher:
    def __init__(self, camera: Camera, settings: Alerts, engine: Engine, book: AlertBook, clock: float):
        self.camera, self._engine = camera, engine
        fixed = camera.mount == "fixed"
        self.lock = threading.Lock()
        """Guards `eyesight` and `guard`, which the camera's thread, the clock and commands all reach."""
        self.eyesight = Eyesight(camera, settings, book, clock)
        self.guard = ViewGuard(camera, settings, book) if fixed else None
        self.floor: FloorTracker | None = None
        self.shelf: FixedShelfTracker | MovingShelfTracker | None = None
        if engine.hazard and "hazard" in camera.tasks:
            self.floor = (FixedFloorTracker if fixed else MovingFloorTracker)(
                camera, settings, book, engine.hazard.min_score
            )
        if task := engine.shelves.get(camera.name):
            offers = Offers(book, task.embedder.name)
            self.shelf = (
                FixedShelfTracker(camera, settings, book, task, offers)
                if fixed
                else MovingShelfTracker(camera, book, task)
            )
        self._paces = {task: Pace(camera.rate_of(task)) for task in camera.tasks}
        self._done, self._counting_since = Counter[str](), time.monotonic()
        self._failing: dict[Task, str] = {}
        self.errors = 0

    def see(self, frame: Frame) -> None:
        with self.lock:
            if not self.eyesight.see(frame):
                return
            if self.guard:
                self.guard.see(frame)
            trusted = not self.guard or self.guard.trusted
            if self.guard and trusted and self.guard.doubtful:
                return
        for task, pace in self._paces.items():
            if pace.due(frame.clock):
                self._engine.lanes[task].offer(self.camera.name, partial(self._analyse, task, frame, trusted))

    def _analyse(self, task: Task, frame: Frame, trusted: bool) -> None:
        try:
            if task == "hazard" and self.floor and self._engine.hazard:
                self.floor.update(frame, self._engine.hazard.map(frame.image), trusted)
            elif self.shelf:
                self.shelf.update(frame, trusted)
        except Exception as error:
            self.errors += 1
            if task not in self._failing and self.errors < 100:  # the log must not fill the disk
                log.exception("camera %s: the %s task failed", self.camera.name, task)
            self._failing[task] = f"the {task} task failed with {type(error).__name__}; see the log"
        else:
            self._failing.pop(task, None)
            self._done[task] += 1

    def tick(self, clock: float, store_closed: bool, ended: bool = False) -> None:
        with self.lock:
            self.eyesight.tick(clock, store_closed, ended, failing="hazard" in self._failing)

    @property
    def summary(self) -> object:
        """Changes when something does that `health` should say at once."""
        return self.eyesight.state, self.guard and self.guard.trusted, len(self._failing)

    def health(self, source_error: str | None) -> CameraHealth:
        """Rates are those since the last report."""
        done, seconds = self._done, max(time.monotonic() - self._counting_since, 1)
        self._done, self._counting_since = Counter(), time.monotonic()
        return CameraHealth(
            state=self.eyesight.state,
            moved=bool(self.guard and not self.guard.trusted),
            rates={task: round(done[task] / seconds, 2) for task in self.camera.tasks},
            errors=self.errors,
            error=source_error or next(iter(self._failing.copy().values()), None),
        )
