"""One camera: its frames go through the eyesight check to its tasks' trackers."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from edge_app.cameras.feed import Pace
from edge_app.cameras.view_check import Eyesight, View, ViewGuard
from edge_app.core.alerts import AlertBook
from edge_app.core.appearance import Idling
from edge_app.core.config import Alerts, Camera, Task
from edge_app.core.frames import Frame
from edge_app.core.payloads import Areas, CameraHealth
from edge_app.daemon.engine import Engine
from edge_app.daemon.workers import Lanes
from edge_app.features.barcode.tracker import BarcodeTracker
from edge_app.features.expiry.tracker import ExpiryTracker
from edge_app.features.hazard.fixed_tracker import FixedFloorTracker
from edge_app.features.hazard.moving_tracker import MovingFloorTracker
from edge_app.features.hazard.tracker import FloorTracker
from edge_app.features.shelf.fixed_tracker import FixedShelfTracker
from edge_app.features.shelf.moving_tracker import MovingShelfTracker
from edge_app.features.shelf.offers import Offers
from edge_app.features.shelf.packs import Packs

log = logging.getLogger(__name__)


class Watcher:
    def __init__(self, camera: Camera, settings: Alerts, engine: Engine, lanes: Lanes, book: AlertBook, clock: float):
        self.camera, self._settings, self._lanes, self._book = camera, settings, lanes, book
        fixed = camera.mount == "fixed"
        self.lock = threading.Lock()
        """Guards `eyesight` and `guard`, which the camera's thread, the clock and commands all reach."""
        self.eyesight = Eyesight(camera, settings, book, clock)
        # What fills a scanning camera's view is a pack that comes and goes, so only places are guarded.
        self.guard = ViewGuard(camera, settings, book) if fixed and {"hazard", "shelf"} & set(camera.tasks) else None
        self._paces = {task: Pace(camera.rate_of(task)) for task in camera.tasks}
        self._done, self._counting_since = Counter[str](), time.monotonic()
        self._failing: dict[Task, str] = {}
        self.errors = 0
        self._latest: Frame | None = None
        if drawn := book.state.tables["areas"].get(camera.name):  # areas drawn on the device hold over the config's
            areas = Areas.model_validate_json(drawn)
            camera.zones, camera.ignore = areas.zones if fixed else [], areas.ignore
        self.attach(engine)

    def attach(self, engine: Engine) -> None:
        """Start the trackers afresh on these models. They take up the open alerts, as after a restart."""
        camera, settings, book, fixed = self.camera, self._settings, self._book, self.camera.mount == "fixed"
        self.floor: FloorTracker | None = None
        self.shelf: FixedShelfTracker | MovingShelfTracker | None = None
        self._updates: dict[Task, Callable[[Frame, View], None]] = {}
        if (hazard := engine.hazard) and "hazard" in camera.tasks:
            floor = self.floor = (FixedFloorTracker if fixed else MovingFloorTracker)(
                camera, settings, book, hazard.min_score
            )
            self._updates["hazard"] = lambda frame, view: floor.update(frame, hazard.map(frame.image), view)
        shelf = engine.shelves.get(camera.name)
        offers = Offers(book, shelf.embedder.name) if shelf else None
        if shelf and offers:
            self.shelf = (
                FixedShelfTracker(camera, settings, book, shelf, offers)
                if fixed
                else MovingShelfTracker(camera, book, shelf)
            )
            self._updates["shelf"] = self.shelf.update
        packs = Packs(shelf, Idling(engine.barcode) if engine.barcode and "barcode" in camera.tasks else None)
        if packs.barcode:
            self._updates["barcode"] = BarcodeTracker(camera, book, packs, offers).update
        if engine.expiry and "expiry" in camera.tasks:
            self._updates["expiry"] = ExpiryTracker(camera, settings, book, Idling(engine.expiry), packs).update

    @property
    def view(self) -> View:
        return self.guard.view if self.guard else "trusted"

    @property
    def latest(self) -> Frame | None:
        return None if self.eyesight.state == "stalled" else self._latest

    def see(self, frame: Frame) -> None:
        self._latest = frame
        with self.lock:
            if not self.eyesight.see(frame):
                return
            if self.guard:
                self.guard.see(frame)
            view = self.view
        for task, pace in self._paces.items():
            if pace.due(frame.clock):
                self._lanes.of(task).offer(f"{self.camera.name} {task}", partial(self._analyse, task, frame, view))

    def _analyse(self, task: Task, frame: Frame, view: View) -> None:
        try:
            self._updates[task](frame, view)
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
        return self.eyesight.state, self.view, len(self._failing), self.hazards

    @property
    def hazards(self) -> int:
        return sum(bool(spot.alert) for spot in self.floor.spots) if self.floor else 0

    def health(self, source_error: str | None) -> CameraHealth:
        """Rates are those since the last report."""
        done, seconds = self._done, max(time.monotonic() - self._counting_since, 1)
        self._done, self._counting_since = Counter(), time.monotonic()
        return CameraHealth(
            state=self.eyesight.state,
            moved=self.view == "moved",
            hazards=self.hazards,
            rates={task: round(done[task] / seconds, 2) for task in self.camera.tasks},
            errors=self.errors,
            error=source_error or next(iter(self._failing.copy().values()), None),
        )
