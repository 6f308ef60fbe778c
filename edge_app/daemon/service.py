"""The daemon: wires cameras, lanes, state and the broker together, and runs them."""

import heapq
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from types import TracebackType
from typing import Self

from pydantic import ValidationError

from edge_app.cameras.feed import Feed, replay_frames
from edge_app.cameras.poses import Poses
from edge_app.core.alerts import AlertBook
from edge_app.core.config import Config
from edge_app.core.errors import AisledError
from edge_app.core.frames import Frame
from edge_app.core.outbox import Outbox
from edge_app.core.payloads import CameraState, Health, Pose, Update
from edge_app.core.state import State
from edge_app.daemon import system
from edge_app.daemon.commands import Commands
from edge_app.daemon.engine import Engine
from edge_app.daemon.updater import Updater
from edge_app.daemon.watcher import Watcher
from edge_app.daemon.workers import Lanes
from edge_app.mqtt.home_assistant import discovery
from edge_app.mqtt.link import Link

log = logging.getLogger(__name__)
TICK_S, HEALTH_S, FLUSH_S = 0.25, 10, 30
HUNG_S = 30
REPLAY_BACKLOG, REPLAY_PATIENCE_S = 20, 30
CRASHED = "the last run on the Edge TPU crashed, so this one is degraded; restart aisled to try the Edge TPU again"


class Daemon:
    """As a context manager it watches the cameras in the background until the block ends."""

    def __init__(self, config: Config):
        self.config, self._started = config, time.monotonic()
        self._poses, self._lanes = Poses(), Lanes()
        self._version = version("aisled")
        self._feeds: dict[str, Feed] = {}
        self._catalog_fault: str | None = None
        self._library_version = 0
        self._flushed_at = self._reported_at = self._started
        self._reported: object = None
        self._ticked = self._started
        with ExitStack() as stack:
            self._state = State(config.state_dir)
            stack.callback(self._state.close)
            self._outbox = Outbox(self._state, config.outbox_mb * 1e6)
            self._book = AlertBook(
                config.store, config.device, self._state, self._outbox, system.clock_synced, config.alerts.snapshots
            )
            # A mark left in this same boot means that the process died; after a power cut the boot is another.
            self._crashed = self._state.tables["counters"].get("edgetpu") == system.boot_id()
            self._updater = Updater(config, self._load_engine, self._lanes.stopping)
            self._engine = self._updater.first_engine()
            stack.callback(self._updater.close)
            stack.callback(self._state.delete, "counters", "edgetpu")
            if not config.mqtt.url:
                from edge_app.mqtt.broker import EmbeddedBroker

                stack.callback(EmbeddedBroker(config.mqtt.embedded_port).stop)
            self._link = Link(config.mqtt, f"aisled/{config.store}/{config.device}/", self._outbox, self._on_message)
            self._resources = stack.pop_all()

    def _load_engine(self, config: Config) -> Engine:
        engine = Engine(config, CRASHED if self._crashed else None, self._lanes.give_way)
        if engine.bundle.cpu_because:
            log.info("the models run on the CPU: %s", engine.bundle.cpu_because)
        else:
            self._state.put("counters", "edgetpu", system.boot_id())
            self._state.flush()
        return engine

    def _switch(self, engine: Engine) -> None:
        with self._lanes.routine.working, self._lanes.urgent.working:
            self._engine = self._commands.engine = engine
            for watcher in self._watchers.values():
                watcher.attach(engine)
            self._catalog_fault, self._library_version = None, 0
        system.return_memory()

    def _wire(self, clock: float) -> None:
        cameras = {camera.name: camera for camera in self.config.camera}
        for event in self._book.alerts():
            camera = cameras.get(event.camera)
            needs = {"hazard": "hazard", "gap": "shelf", "replan": "shelf", "expiry": "expiry"}.get(event.type)
            fixed_only = event.type in ("gap", "moved")
            if not camera or (needs and needs not in camera.tasks) or (fixed_only and camera.mount != "fixed"):
                self._book.close(str(event.alert), "unwatched")
        self._watchers = {
            name: Watcher(camera, self.config.alerts, self._engine, self._lanes, self._book, clock)
            for name, camera in cameras.items()
        }
        self._commands = Commands(self._engine, self._lanes, self._book, self._watchers, self._link.reply)
        self._updater.switch = self._switch
        self._updater.failures = lambda: sum(watcher.errors for watcher in self._watchers.values())
        with self._state.lock:
            shelves = {f"shelves/{name}" for name, watcher in self._watchers.items() if watcher.shelf and watcher.guard}
            for topic in [topic for topic in self._outbox.retained if topic.startswith(("shelves/", "/"))]:
                if topic not in shelves:
                    self._outbox.retain(topic, b"")
            if self.config.home_assistant:
                self._outbox.retain(*discovery(self.config, self._version))
        self._report_health()
        self._link.start()

    def __enter__(self) -> Self:
        stopping = self._lanes.stopping
        self._wire(time.monotonic())
        self._feeds = {
            name: Feed(one.camera, partial(self._see, one), stopping) for name, one in self._watchers.items()
        }
        self._threads = [
            *self._lanes,
            *self._feeds.values(),
            self._updater,
            threading.Thread(target=self._keep_time, daemon=True),
        ]
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._lanes.stopping.set()
        deadline = time.monotonic() + 1.5
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        self._close()

    def _close(self) -> None:
        self._link.stop(2)
        self._outbox.close()
        self._resources.close()

    def set_pose(self, x: float, y: float, yaw: float, frame: str = "map") -> None:
        """Say where the robot is now, in metres and radians. Call it at least once a second."""
        self._poses.add(Pose(x=x, y=y, yaw=yaw, frame=frame, time=datetime.now(UTC)), time.monotonic())

    def stuck(self, seconds: float = HUNG_S) -> list[str]:
        """The parts that have made no progress for this long."""
        beats = {f"the {lane.name} lane": lane.beat for lane in self._lanes}
        # Connecting can rightly block for a name lookup, TCP and TLS in turn.
        beats |= {"the clock": self._ticked, "the broker link": self._link.beat + 60}
        return [name for name, beat in beats.items() if time.monotonic() - beat > seconds]

    def replay(self) -> None:
        """Run the files as fast as they can be read, by their own clocks, and return once all is delivered."""
        start, lanes = datetime.now(UTC), self._lanes

        def frames(watcher: Watcher) -> Iterator[tuple[Frame, Watcher]]:
            return ((frame, watcher) for frame in replay_frames(watcher.camera, start))

        try:
            self._wire(0)
            if live := next((one for one in self.config.camera if one.kind not in ("video", "folder")), None):
                raise AisledError(f"camera {live.name} is live, and a replay reads only files; leave out --replay")
            self._wait_for_broker(backlog=0)
            for frame, watcher in heapq.merge(*map(frames, self._watchers.values()), key=lambda pair: pair[0].clock):
                watcher.see(frame)
                watcher.tick(frame.clock, store_closed=False)
                self._housekeep()
                while any([lane.step() for lane in lanes]):  # noqa: C419
                    pass
                if len(self._outbox) > REPLAY_BACKLOG:
                    self._wait_for_broker(REPLAY_BACKLOG // 2)
            self._report_health()
            self._wait_for_broker(backlog=0)
            if failed := [name for name, watcher in self._watchers.items() if watcher.errors]:
                raise AisledError(f"a task failed on camera {failed[0]}; see the log above")
        finally:
            self._close()

    def _wait_for_broker(self, backlog: int) -> None:
        waiting, since = len(self._outbox), time.monotonic()
        while len(self._outbox) > backlog or not (backlog or self._link.drained):
            if len(self._outbox) < waiting:
                waiting, since = len(self._outbox), time.monotonic()
            if time.monotonic() - since > REPLAY_PATIENCE_S:
                raise AisledError(f"{self._link.error or 'the broker takes no events'}; check [mqtt] and run it again")
            time.sleep(0.002)

    def _see(self, watcher: Watcher, frame: Frame) -> CameraState:
        watcher.see(replace(frame, pose=self._poses.at(frame.clock)))
        return watcher.eyesight.state

    def _on_message(self, topic: str, payload: bytes, retained: bool) -> None:
        if topic.startswith("commands/"):
            self._commands.receive(topic.removeprefix("commands/"), payload, retained)
            return
        try:
            if topic == "pose" and not retained:
                self._poses.add(Pose.model_validate_json(payload[:4096]), time.monotonic())
            elif topic == "update":
                self._updater.wanted = Update.model_validate_json(payload[:4096]) if payload else None
        except ValidationError:
            self._commands.refused += 1

    def _keep_time(self) -> None:
        while not self._lanes.stopping.wait(TICK_S):
            self._ticked = time.monotonic()
            closed = self.config.is_closed(datetime.now().time())
            for name, watcher in self._watchers.items():
                watcher.tick(self._ticked, closed, self._feeds[name].ended)
            self._housekeep()

    def _housekeep(self) -> None:
        now = time.monotonic()
        # Routine events reach the disk only while the broker is not taking them, which spares the SD card.
        if now - self._flushed_at > (1 if len(self._outbox) or self._state.fault else FLUSH_S):
            self._flushed_at = now
            self._state.flush()
        if self._engine.library:
            self._lanes.routine.offer("the catalogue", self._follow_catalog, counted=False)
        summary = (
            [watcher.summary for watcher in self._watchers.values()],
            self._problems(),
            self._updater.summary,
            len(self._state.tables["alerts"]),
        )
        if (summary != self._reported and now - self._reported_at > 1) or now - self._reported_at > HEALTH_S:
            self._reported = summary
            self._report_health()

    def _follow_catalog(self) -> None:
        if not (library := self._engine.library):  # the bundle has changed since this was asked for
            return
        try:
            library.reload()
        except AisledError as error:
            if self._updater.behind:  # a rollback removes its bundle's catalogue just before the daemon follows
                return
            log.error("%s", error)
            self._catalog_fault = f"the catalogue in use is the last good one: {error}"
        if library.version != self._library_version:
            self._library_version, self._catalog_fault = library.version, None
            for watcher in self._watchers.values():
                if watcher.shelf:
                    watcher.shelf.rename()

    def _problems(self) -> list[str]:
        twin = "another device has this store and device name; rename one" if self._link.has_twin else None
        degraded = CRASHED if self._engine.bundle.cpu_because == CRASHED else None
        hung = [f"{part} is stuck" for part in self.stuck()] if self._feeds else []
        return list(filter(None, [self._state.fault, self._state.damage, self._catalog_fault, twin, degraded, *hung]))

    def _report_health(self) -> None:
        engine, self._reported_at = self._engine, time.monotonic()
        errors = {name: feed.error for name, feed in self._feeds.items()}
        self._link.health = Health(
            instance=self._link.instance,
            time=datetime.now(UTC),
            uptime_s=int(time.monotonic() - self._started),
            clock_synced=system.clock_synced(),
            cameras={name: watcher.health(errors.get(name)) for name, watcher in self._watchers.items()},
            accelerator="cpu" if engine.bundle.cpu_because else "edgetpu",
            accelerator_reason=engine.bundle.cpu_because,
            versions={"aisled": self._version, "models": engine.bundle.name},
            bundle=self._updater.health(),
            references=len(engine.library.references) if engine.library else 0,
            queue_depth=len(self._outbox),
            dropped={
                "routine_events": self._outbox.dropped["routine"],
                "alert_events": self._outbox.dropped["alert"],
                "frames": sum(lane.dropped for lane in self._lanes),
                "messages": self._commands.refused,
            },
            open_alerts=len(self._state.tables["alerts"]),
            temperature_c=system.temperature_c(),
            problems=self._problems(),
        ).encode()
        self._outbox.changed.set()
