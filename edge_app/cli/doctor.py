"""`aisled doctor`: check a device, and say how to mend what is wrong."""

import shutil
import socket
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Literal

from edge_app.cameras.areas import DRAWN_AREAS, areas_in_force
from edge_app.cameras.blindness import blindness, coarse_of
from edge_app.cameras.sources import open_source, upright
from edge_app.cli.bench import sample_frame
from edge_app.cli.capacity import TIMING_S, Board, Cost, Load, decoding_load, room_by_task, sample_costs
from edge_app.core.arrays import Image
from edge_app.core.clock import Clock
from edge_app.core.config import Camera, Config
from edge_app.core.drawing import draw_areas
from edge_app.core.errors import AisledError
from edge_app.core.frames import Frame
from edge_app.core.images import encode
from edge_app.core.sections import is_loopback
from edge_app.core.state import FILE
from edge_app.core.timing import median_ms
from edge_app.daemon.engine import Engine
from edge_app.daemon.system import has_memory_controller
from edge_app.features import feature_named
from edge_app.features.shelf.task import ShelfTask
from edge_app.inference.edgetpu import TAKEN
from edge_app.inference.expert_loader import ExpertLoader
from edge_app.mqtt.client import connected_client
from edge_app.render.sample_store import SampleStore
from edge_app.updates.central import ConfigFile
from edge_app.updates.slots import Slots

CAMERA_WAIT_S = 20
"""Longer than a stream's own timeouts for opening and reading together."""
EXPOSURE_S = 1.5
"""A live camera gets this long to set its exposure before its frame is judged."""
ECHO_S = 3
"""A broker that has not sent our own message back by then has dropped it."""
LEAST_FREE_MB = 200
"""Room for the outbox, and for an ordinary bundle beside the two that are kept."""


@dataclass(frozen=True)
class Verdict:
    """One line of the report."""

    level: Literal["ok", "warn", "FAIL"]
    part: str
    text: str


class Advice(AisledError):
    """Worth mending, though the daemon works without it."""


def _checked(part: str, check: Callable[[], str]) -> Verdict:
    try:
        return Verdict("ok", part, check())
    except (AisledError, OSError) as error:
        return Verdict("warn" if isinstance(error, Advice) else "FAIL", part, str(error))


def examine(path: Path, pictures: Path) -> Iterator[Verdict]:
    try:
        config = ConfigFile(path, running=False).in_force()
    except AisledError as error:
        yield Verdict("FAIL", "config", str(error))
        return
    yield Verdict("ok", "config", f"{config.store}/{config.device}")
    doctor = Doctor(config, pictures)
    for camera in config.camera:
        yield _checked(f"camera {camera.name}", partial(doctor.camera, camera))
        for feature in map(feature_named, camera.tasks):
            for problem in feature.problems(feature.settings.of(config, camera), Clock()):
                yield Verdict("warn", f"camera {camera.name}", problem)
    for part in ("broker", "disk", "clock", "memory", "models"):
        yield _checked(part, getattr(doctor, part))
    for part in ("catalogue", "planogram", "accelerator", "expert", "speed") if doctor.engine else ():
        yield _checked(part, getattr(doctor, part))
    if doctor.engine:
        yield from doctor.capacity()


class Doctor:
    """Each check returns what it found, or raises what to mend."""

    def __init__(self, config: Config, pictures: Path):
        self._config, self._pictures = config, pictures
        self._frames: dict[str, Image] = {}
        self._expert_ms: float | None = None
        self._decoding: dict[str, Load] = {}
        self._loads: dict[str, Load] = {}
        self.engine: Engine | None = None

    def camera(self, camera: Camera) -> str:
        if camera.kind == "pushed":
            return "its frames come from the robot's program; `health` shows whether they arrive"
        image = self._frames[camera.name] = _one_frame(camera)
        has_state = (self._config.state_dir / FILE).exists()
        drawn = DRAWN_AREAS.read(self._config.state_dir).get(camera.name) if has_state else None
        canvas = draw_areas(image, areas_in_force(camera, drawn))
        self._pictures.mkdir(parents=True, exist_ok=True)
        (path := self._pictures / f"{camera.name}.jpg").write_bytes(encode(canvas))
        if state := blindness(coarse_of(Frame(image, 0, datetime.now(UTC)))):
            raise AisledError(f"the picture is {state}; check the lens and the lights, and see {path}")
        return f"{image.shape[1]}x{image.shape[0]}, saved as {path}"

    def broker(self) -> str:
        settings = self._config.mqtt
        host, port, secure = settings.address
        if not settings.url:
            try:
                socket.create_server((host, port)).close()
            except OSError:
                raise Advice(
                    f"port {port} is taken; unless that is aisled itself, set url or embedded_port in [mqtt]"
                ) from None
            return f"the embedded one will listen at {host}:{port}, for this machine only"
        topic, heard = f"aisled/{self._config.store}/{self._config.device}/doctor/{uuid.uuid4().hex}", threading.Event()
        with connected_client(settings, lambda *_: heard.set(), (topic,)) as client:
            client.publish(topic, b"?")
            if not heard.wait(ECHO_S):
                raise AisledError("the broker takes the login but not this device's topics; check its ACL")
        if not (secure or is_loopback(host) or settings.trusted_network):
            raise Advice(f"{host}:{port} works, but pictures cross the network unencrypted; use mqtts://")
        return f"{host}:{port} passes messages"

    def disk(self) -> str:
        folder = next(one for one in (self._config.state_dir, *self._config.state_dir.parents) if one.exists())
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise AisledError(
                f"{folder} cannot be written ({error.strerror}); check state_dir (the service needs /var/lib/aisled) "
                "and run as the service's user, or else replace the card"
            ) from None
        if (free := shutil.disk_usage(folder).free // 10**6) < LEAST_FREE_MB:
            raise AisledError(f"only {free} MB are free in {folder}; make room")
        return f"{free} MB free"

    def clock(self) -> str:
        source = Clock().source
        if source not in ("synchronised", "battery"):
            raise Advice(
                "it is not synchronised, so events may carry a wrong time, and expiry alerts may be late unless the "
                "dashboard runs; run `sudo timedatectl set-ntp true`"
            )
        return "synchronised" if source == "synchronised" else "kept by a battery"

    def memory(self) -> str:
        if has_memory_controller() is False:
            raise Advice(
                "the kernel's memory cgroup is off, so the unit's MemoryMax does nothing; on Raspberry Pi OS add "
                "cgroup_enable=memory to the one line of /boot/firmware/cmdline.txt, and reboot"
            )
        return "nothing here keeps the unit's MemoryMax from holding"

    def models(self) -> str:
        slots = Slots(self._config)
        self._config = slots.configured(slots.read().active)
        # No frame waits for the expert, so it is left out of the tasks that `speed` times.
        self.engine = Engine(self._config.model_copy(update={"expert": False}))
        if self.engine.faults:
            raise AisledError(" | ".join(self.engine.problems()))
        return f"{', '.join(self.engine.bundle.loaded)} load from {self.engine.bundle.folder}"

    def catalogue(self) -> str:
        if self.engine and self.engine.catalog_fault:
            raise Advice("it does not open, as the line above says")
        if not (self.engine and (library := self.engine.library)):
            return "none is needed"
        if not library.products:
            raise Advice("it is empty, so every pack is unknown; fill it with `aisled catalog add`")
        if waiting := len(library.waiting["quick"]):
            raise Advice(f"the daemon has yet to embed {waiting} references; `aisled catalog check` is quicker")
        for task in (task for tasks in self.engine.tasks.values() for task in tasks.values()):
            if isinstance(task, ShelfTask) and task.problem:
                raise AisledError(task.problem)
        if pairs := library.look_alikes():
            raise Advice(f"{len(pairs)} pairs are too alike to tell apart; see `aisled catalog check`")
        return f"{library.picture_count} references in {self._config.catalog}"

    def planogram(self) -> str:
        assert self.engine
        planogram = self.engine.planogram.current()
        if self.engine.planogram.fault:
            raise AisledError(self.engine.planogram.fault)
        for camera in self._config.camera if planogram.bays else ():
            if camera.bay and not planogram.find(camera.bay):
                raise Advice(f"camera {camera.name}: {planogram.why_no(camera.bay)}")
        return f"{len(planogram.bays)} bays" if planogram.bays else "none, so any bay's layout is learnt"

    def accelerator(self) -> str:
        assert self.engine
        if self.engine.bundle.cpu_because == TAKEN:
            raise Advice(f"{TAKEN}, so the times below are the CPU's; stop the daemon to check the Edge TPU")
        if (why := self.engine.bundle.cpu_because) and self._config.accelerator == "auto":
            raise Advice(f"the models run on the CPU: {why}")
        return "CPU" if why else "Edge TPU"

    def expert(self) -> str:
        assert self.engine
        if not self.engine.expert_loader:
            return "none of the tasks uses it"
        loader = ExpertLoader(self._config.expert, models=self.engine.bundle.folder)
        if loader.expert:
            self._expert_ms = median_ms(partial(loader.expert, SampleStore().shelf()), TIMING_S, 1)
            return f"{self._expert_ms:.0f} ms a second look"
        if loader.state == "off":
            return str(loader.why_not)
        raise (Advice if loader.state == "missing" else AisledError)(loader.why_not)

    def speed(self) -> str:
        assert self.engine
        store, board, times = SampleStore(), self._board(), []
        for camera in self._config.camera:
            load = self._decoding[camera.name] = decoding_load(camera) if camera.name in self._frames else Load()
            for name, task in self.engine.tasks[camera.name].items():
                image = self._frames[camera.name] if camera.name in self._frames else sample_frame(name, store)
                cost = Cost.of(task, image)
                load += board.load_of(feature_named(name), camera.mount, camera.rate_of(name), cost)
                times.append(f"{camera.name} {name} {cost.ms:.0f} ms")
            self._loads[camera.name] = load
        shares = board.shares(sum(self._loads.values(), Load()), len(self._loads))
        fullest = max(shares, key=lambda part: shares[part])
        text = f"{', '.join(times)}: the cameras take {shares[fullest]:.0%} of this board (tightest: {fullest})"
        if shares[fullest] > 1:
            raise AisledError(f"{text}, so frames will be dropped; lower `rate`, or move a camera to another board")
        return text

    def capacity(self) -> Iterator[Verdict]:
        """How many cameras fit: like each of this device's, and with each task alone. It follows `speed`."""
        assert self.engine
        board = self._board()
        for name, load in self._loads.items():
            yield Verdict("ok", "capacity", f"cameras like {name}: {board.described(load)}")
        decoding = max(self._decoding.values(), key=lambda load: load.processor, default=Load())
        for task, room in room_by_task(board, sample_costs(self.engine.bundle), decoding):
            yield Verdict("ok", "capacity", f"720p {task} cameras: {room}")

    def _board(self) -> Board:
        return Board.here(self._config.expert_cpu, self._expert_ms)


def _one_frame(camera: Camera) -> Image:
    """In a thread, since a read can block for good. A live camera gets a moment to set its exposure."""
    result = Future[Image]()

    def read() -> None:
        try:
            with closing(open_source(camera)) as shots:
                start = time.monotonic()
                pixels = next(
                    pixels for moment, pixels in shots if moment is not None or time.monotonic() - start > EXPOSURE_S
                )
                result.set_result(upright(pixels(), camera))
        except AisledError as error:
            hint = (
                " (a running aisled holds its cameras: stop it first)" if camera.kind in ("picamera", "device") else ""
            )
            result.set_exception(AisledError(f"{error}{hint}"))

    threading.Thread(target=read, daemon=True).start()
    try:
        return result.result(CAMERA_WAIT_S)
    except TimeoutError:
        raise AisledError("it gives no frames; check its cable, power and address") from None
