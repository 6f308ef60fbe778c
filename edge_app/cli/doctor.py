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

import cv2
import numpy as np

from edge_app.cameras.sources import open_source, upright
from edge_app.cameras.view_check import blindness
from edge_app.cli.bench import median_ms, sample_frames
from edge_app.core.arrays import Image
from edge_app.core.config import Camera, Config, load_config
from edge_app.core.errors import AisledError
from edge_app.core.frames import Frame
from edge_app.core.images import encode
from edge_app.core.payloads import Areas
from edge_app.core.state import FILE, read_state
from edge_app.daemon import system
from edge_app.daemon.engine import Engine
from edge_app.mqtt.client import connected_client
from edge_app.updates.slots import Slots

CAMERA_WAIT_S = 20
LEAST_FREE_MB = 200
MOST_LOAD = 0.8


@dataclass(frozen=True)
class Verdict:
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
        config = load_config(path)
    except AisledError as error:
        yield Verdict("FAIL", "config", str(error))
        return
    yield Verdict("ok", "config", f"{config.store}/{config.device}")
    doctor = Doctor(config, pictures)
    for camera in config.camera:
        yield _checked(f"camera {camera.name}", partial(doctor.camera, camera))
    for part in ("broker", "disk", "clock", "models"):
        yield _checked(part, getattr(doctor, part))
    for part in ("catalogue", "accelerator", "speed") if doctor.engine else ():
        yield _checked(part, getattr(doctor, part))


class Doctor:
    def __init__(self, config: Config, pictures: Path):
        self._config, self._pictures = config, pictures
        self._frames: dict[str, Image] = {}
        self.engine: Engine | None = None

    def camera(self, camera: Camera) -> str:
        image = self._frames[camera.name] = _one_frame(camera)
        areas, canvas = Areas(zones=camera.zones, ignore=camera.ignore), image.copy()
        if (self._config.state_dir / FILE).exists() and (
            drawn := read_state(self._config.state_dir)["areas"].get(camera.name)
        ):
            areas = Areas.model_validate_json(drawn)
        for name, polygon in [
            *((zone.name, zone.polygon) for zone in areas.zones),
            *(("", one) for one in areas.ignore),
        ]:
            corners, colour = (
                np.rint(np.multiply(polygon, image.shape[1::-1])).astype(np.int32),
                (60, 200, 40) if name else (40, 40, 230),
            )
            cv2.polylines(canvas, [corners], True, colour, 3)
            cv2.putText(
                canvas,
                name or "ignored",
                corners.mean(0).astype(int).tolist(),
                cv2.FONT_HERSHEY_SIMPLEX,
                0.8,
                colour,
                2,
            )
        self._pictures.mkdir(parents=True, exist_ok=True)
        (path := self._pictures / f"{camera.name}.jpg").write_bytes(encode(canvas))
        if state := blindness(Frame(image, 0, datetime.now(UTC))):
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
            if not heard.wait(3):
                raise AisledError("the broker takes the login but not this device's topics; check its ACL")
        if not secure and host not in ("127.0.0.1", "localhost", "::1"):
            raise Advice(
                f"{host}:{port} works, but pictures and the password cross the network unencrypted; use mqtts://"
            )
        return f"{host}:{port} passes messages"

    def disk(self) -> str:
        folder = next(one for one in (self._config.state_dir, *self._config.state_dir.parents) if one.exists())
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise AisledError(
                f"{folder} cannot be written ({error.strerror}); run as the service's user, or replace the card"
            ) from None
        if (free := shutil.disk_usage(folder).free // 10**6) < LEAST_FREE_MB:
            raise AisledError(f"only {free} MB are free in {folder}; make room")
        return f"{free} MB free"

    def clock(self) -> str:
        if not system.clock_synced():
            raise Advice("it is not synchronised, so no pack is judged expired; run `sudo timedatectl set-ntp true`")
        return "synchronised"

    def models(self) -> str:
        slots = Slots(self._config)
        self._config = slots.configured(slots.read().active)
        self.engine = Engine(self._config)
        return f"{', '.join(self.engine.bundle.loaded)} load from {self.engine.bundle.folder}"

    def catalogue(self) -> str:
        if not (self.engine and (library := self.engine.library)):
            return "none is needed"
        if not library.references:
            raise Advice("it is empty, so every pack is unknown; fill it with `aisled catalog add`")
        if pairs := library.look_alikes():
            raise Advice(f"{len(pairs)} pairs are too alike to tell apart; see `aisled catalog check`")
        return f"{len(library.references)} references in {self._config.catalog}"

    def accelerator(self) -> str:
        assert self.engine
        if (why := self.engine.bundle.cpu_because) and self._config.accelerator == "auto":
            raise Advice(f"the models run on the CPU: {why}")
        return "CPU" if why else "Edge TPU"

    def speed(self) -> str:
        assert self.engine
        samples, load, times = sample_frames(), 0.0, []
        for camera in self._config.camera:
            for task in camera.tasks:
                ms = median_ms(
                    partial(self.engine.task(task, camera.name), self._frames.get(camera.name, samples[task])), 0.3
                )
                # A fixed shelf is read again only where it has changed.
                load += ms / 1000 * camera.rate_of(task) * (0.1 if (task, camera.mount) == ("shelf", "fixed") else 1)
                times.append(f"{camera.name} {task} {ms:.0f} ms")
        text = f"{', '.join(times)}: the rates take {load:.0%} of this board"
        if load > MOST_LOAD:
            raise AisledError(f"{text}, so frames will be dropped; lower `rate`, or move a camera to another board")
        return text


def _one_frame(camera: Camera) -> Image:
    """In a thread, since a read can block for good. A live camera gets a moment to set its exposure."""
    result = Future[Image]()

    def read() -> None:
        try:
            with closing(open_source(camera)) as shots:
                start = time.monotonic()
                pixels = next(
                    pixels for moment, pixels in shots if moment is not None or time.monotonic() - start > 1.5
                )
                result.set_result(upright(pixels(), camera))
        except AisledError as error:
            busy = " (a running aisled holds its cameras: stop it first)" * (camera.kind in ("picamera", "device"))
            result.set_exception(AisledError(f"{error}{busy}"))

    threading.Thread(target=read, daemon=True).start()
    try:
        return result.result(CAMERA_WAIT_S)
    except TimeoutError:
        raise AisledError("it gives no frames; check its cable, power and address") from None
