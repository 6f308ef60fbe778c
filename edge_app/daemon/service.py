"""The daemon: it wires the parts together, and starts and stops them."""

import logging
import threading
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from types import TracebackType
from typing import Any, Self

from pydantic import ValidationError

from edge_app.backup.conversation import ANSWERS
from edge_app.backup.open_alerts import run_errands
from edge_app.backup.take_up import take_up
from edge_app.cameras.feed import Feed
from edge_app.core.alerts import AlertBook
from edge_app.core.arrays import Image
from edge_app.core.clock import Clock
from edge_app.core.config import Config
from edge_app.core.errors import AisledError
from edge_app.core.frames import Frame
from edge_app.core.outbox import Outbox
from edge_app.core.payloads import CameraState
from edge_app.core.requests import PushedFrame
from edge_app.core.sections import explain
from edge_app.core.state import State
from edge_app.daemon.backup_keeper import BackupKeeper
from edge_app.daemon.commands import Commands
from edge_app.daemon.engine import Engine
from edge_app.daemon.health import HealthReporter
from edge_app.daemon.inbox import Inbox
from edge_app.daemon.intake import pose_from, push_frame
from edge_app.daemon.loader import EngineLoader
from edge_app.daemon.pipeline import Pipeline
from edge_app.daemon.replay import replay
from edge_app.daemon.robot_socket import RobotSocket
from edge_app.daemon.runner import Journal
from edge_app.daemon.settings_keeper import Origin, SettingsKeeper
from edge_app.daemon.timer import Timer
from edge_app.daemon.updater import Updater
from edge_app.daemon.workers import Workers
from edge_app.mqtt.link import Link
from edge_app.mqtt.retained import renew_retained
from edge_app.updates.needs import announcement
from edge_app.updates.slots import Slots

log = logging.getLogger(__name__)
HUNG_S = 30
"""A thread that makes no progress for this long is stuck. It is half of the unit's watchdog time."""
CONNECTING_S = 60
"""The link gets this much longer, since it can rightly block for a name lookup, TCP and TLS in turn."""
THREADS_STOP_S, LINK_STOP_S = 1.5, 2
"""How long a stop waits for the threads, and then for the broker to take `offline`. A camera's read may never end."""


class Daemon:
    """As a context manager it watches the cameras in the background until the block ends."""

    def __init__(self, config: Config, origin: Origin | None = None):
        """`aisled run` gives the config's `origin`, and has by then taken up a backup if that was due."""
        if not origin:
            take_up(config)
        self.restart_wanted = threading.Event()
        """Set when new central settings, or a backup to take up, wait for the next start."""
        self.config, self._workers = config, Workers(config.expert_cpu)
        self._feeds: dict[str, Feed] = {}
        self._threads: list[threading.Thread] = []
        with ExitStack() as stack:
            state = State(config.state_dir)
            stack.callback(state.close)
            outbox, clock = Outbox(state, config.outbox_mb * 1e6), Clock()
            book = AlertBook(
                config.store,
                config.device,
                state,
                outbox,
                clock.synchronised,
                config.alerts.snapshots,
                config.alerts.blur_people,
                config.journal_mb,
            )
            loader = EngineLoader(state, self._workers.give_way)
            self._updater = Updater(config, loader, self._workers.stopping)
            engine = self._updater.first_engine()
            stack.callback(self._updater.close)
            stack.callback(loader.close)
            if not any(engine.tasks.values()) and not config.trusted_keys:  # with a key, an update may yet mend it
                raise AisledError(engine.problems()[0])
            if not config.mqtt.url:
                from edge_app.mqtt.broker import EmbeddedBroker

                stack.callback(EmbeddedBroker(config.mqtt.embedded_port).stop)
            stack.callback(outbox.close)

            run_errands(state, book)
            self._pipeline = Pipeline(config, engine, self._workers, Journal(state, outbox, book, clock))
            self._updater.keep_current(self._pipeline)
            self._link = Link(config.mqtt, f"aisled/{config.store}/{config.device}/", outbox)
            self._commands = Commands(self._pipeline, self._link.reply)
            if config.robot_socket:
                stack.callback(RobotSocket(config.robot_socket, self._pipeline, self._commands.run).close)
            restart = self.restart_wanted.set
            self.settings = SettingsKeeper(
                config, origin or Origin(), self._pipeline, self._updater, self.check_config, restart
            )
            stack.callback(self.settings.close)
            self._backup = BackupKeeper(config, state, self._link, self._workers.stopping, restart)
            others = {"settings": self.settings.offer, ANSWERS: self._backup.conversation.heard}
            self._inbox = Inbox(self._commands, self._pipeline, self._updater, self._link, others)
            self._health = HealthReporter(
                self._pipeline,
                self._feeds,
                self._link,
                self._inbox,
                self._updater,
                self.settings,
                self._backup,
                self.stuck,
            )
            self._timer = Timer(config, self._pipeline, self._feeds, self._updater, self._health)
            self._resources = stack.pop_all()

    def _connect(self) -> None:
        renew_retained(self.config, self._pipeline.journal.outbox)
        self._pipeline.journal.outbox.retain("needs", announcement(self._updater.needs))
        self._health.report()
        self._link.connect(self._inbox.receive)
        self._resources.callback(self._link.stop, LINK_STOP_S)

    def __enter__(self) -> Self:
        self._connect()
        for camera in self.config.camera:
            if camera.kind != "pushed":
                self._feeds[camera.name] = Feed(camera, partial(self._deliver, camera.name), self._workers.stopping)
        self._threads = [
            *self._workers,
            self._workers.expert,
            self._workers.intake,
            *self._feeds.values(),
            self._updater,
            self._timer,
            self.settings,
            self._backup,
        ]
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._pipeline.wind_up()
        self._workers.stopping.set()
        self._backup.conversation.end()
        deadline = time.monotonic() + THREADS_STOP_S
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        self._resources.close()

    def replay(self) -> None:
        """Run the files as fast as they can be read, by their own clocks, and return once all is delivered."""
        with self._resources:
            for problem in self._pipeline.engine.problems():
                raise AisledError(problem)
            self._connect()
            replay(self._pipeline, self._timer, self._health, self._link)

    def set_pose(self, x: float, y: float, yaw: float, frame: str = "map") -> None:
        """Say where the robot is now, in metres and radians. Call it at least once a second."""
        pose = pose_from((x, y, yaw), frame).model_copy(update={"time": datetime.now(UTC)})
        self._pipeline.add_pose(pose, time.monotonic())

    def add_frame(
        self,
        camera: str,
        image: Image | bytes,
        pose: tuple[float, float, float] | None = None,
        time: datetime | float | None = None,
        wait: bool = True,
    ) -> bool:
        """Hand over a frame of a camera with `source = "pushed"`: a BGR array, or the bytes of a JPEG or PNG.

        `pose` is x, y and yaw, and `time` a datetime with its zone or Unix seconds. The call returns once every task
        has analysed the frame, and says whether it was fit to be used. Without `wait` it returns at once, and each
        task takes the newest frame at its own rate.
        """
        place = None if pose is None else pose_from(pose)
        try:
            about = PushedFrame.model_validate({"camera": camera, "pose": place, "time": time, "wait": wait})
        except ValidationError as error:
            raise AisledError(explain(error)) from None
        return push_frame(self._pipeline, about, image)

    def command(self, name: str, /, **fields: object) -> dict[str, Any]:
        """Run a command as MQTT would, such as `command("end_pass", camera="left")`, and return its reply."""
        return self._commands.run(name, **fields).model_dump(exclude_none=True)

    def check_config(self, config: Config) -> None:
        """Raises if a reload would bring a fault that this daemon does not have already."""
        slots = Slots(config)
        trial = Engine(slots.configured(slots.read().active), "this is a trial load")
        for broken in trial.faults.keys() - self._pipeline.engine.faults.keys():
            raise AisledError(f"camera {broken[0]}: {trial.faults[broken]}")

    def refuse_config(self, error: AisledError) -> None:
        self._health.refused_config = f"the old config stays in force: {error}"
        log.error("%s", self._health.refused_config)

    def stuck(self, seconds: float = HUNG_S) -> list[str]:
        """The running threads that have made no progress for this long."""
        heartbeats = {f"the {worker.name} worker": worker.heartbeat for worker in self._workers}
        heartbeats |= {"the timer": self._timer.heartbeat, "the broker link": self._link.heartbeat + CONNECTING_S}
        now, running = time.monotonic(), bool(self._threads)  # a replay starts none
        return [name for name, heartbeat in heartbeats.items() if running and now - heartbeat > seconds]

    def _deliver(self, camera: str, frame: Frame) -> CameraState:
        self._pipeline.see(camera, frame)
        return self._pipeline.watchers[camera].status.state
