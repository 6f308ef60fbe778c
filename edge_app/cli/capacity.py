"""How many cameras a board can carry: what each would cost, measured here, against what the board has."""

import math
import os
import tempfile
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path

from edge_app.cameras.feed import Feed
from edge_app.cli.bench import sample_frame
from edge_app.core.arrays import Image
from edge_app.core.config import Camera, Mount
from edge_app.core.frames import Frame
from edge_app.core.payloads import CameraState
from edge_app.core.timing import median_ms
from edge_app.features import all_features
from edge_app.features.base import AnyFeature, Task
from edge_app.features.resources import Resources
from edge_app.inference.bundle import Bundle
from edge_app.inference.expert_loader import ExpertLoader
from edge_app.render.sample_store import SampleStore

TIMING_S = 0.3
"""For each task: a few runs on a Pi, and no long wait with many cameras."""
READING_S, FIRST_FRAME_S = 1.2, 20
"""A camera is read for the first time to see what decoding costs, and gets the second to give a frame at all."""
MOST_LOAD = 0.8
"""The share of a worker or of the processor that may be planned for. The rest takes up crowds and the view check."""
DAEMON_MB, EXPERT_MB, CAMERA_MB = 215, 150, 40
"""Resident memory with no camera, for the expert, and for each 1080p stream, as `docs/speed.md` has them."""
UNIT_MB = 900
"""The unit's `MemoryMax`."""


@dataclass(frozen=True)
class Load:
    """Seconds of work in each second."""

    urgent: float = 0
    routine: float = 0
    """Each of the two workers runs one task at a time, however many cores there are."""
    processor: float = 0
    expert: float = 0

    def __add__(self, other: "Load") -> "Load":
        return Load(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class Cost:
    """What a task takes for one frame."""

    ms: float
    cpu_ms: float
    """More than `ms` with several threads, and less with an Edge TPU."""

    @classmethod
    def of(cls, task: Task, image: Image) -> "Cost":
        start, cpu_start = time.perf_counter(), time.process_time()
        ms = median_ms(partial(task, image), TIMING_S)
        return cls(ms, ms * (time.process_time() - cpu_start) / (time.perf_counter() - start))


@dataclass(frozen=True)
class Board:
    """What there is to share out."""

    cores: int
    memory_mb: float
    expert_cpu: float
    expert_ms: float | None
    """One second look, or None with no expert."""

    @classmethod
    def here(cls, expert_cpu: float, expert_ms: float | None) -> "Board":
        memory_mb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e6
        return cls(os.cpu_count() or 1, min(memory_mb * MOST_LOAD, UNIT_MB), expert_cpu, expert_ms)

    def load_of(self, feature: AnyFeature, mount: Mount, rate: float, cost: Cost) -> Load:
        frames = rate * (feature.fixed_camera_load if mount == "fixed" else 1)
        busy = frames * cost.ms / 1000
        expert = feature.expert_looks_a_minute.get(mount, 0) / 60 * (self.expert_ms or 0) / 1000
        urgent, routine = (busy, 0.0) if feature.urgent else (0.0, busy)
        return Load(urgent, routine, frames * cost.cpu_ms / 1000, expert)

    def shares(self, load: Load, cameras: int = 1) -> dict[str, float]:
        """How much of each part of the board the load takes, where 1 is all that may be planned for."""
        free_mb = self.memory_mb - DAEMON_MB - (EXPERT_MB if self.expert_ms else 0)
        return {
            "the hazard worker": load.urgent / MOST_LOAD,
            "the routine worker": load.routine / MOST_LOAD,
            "the processor": (load.processor + min(load.expert, self.expert_cpu)) / self.cores / MOST_LOAD,
            "memory": cameras * CAMERA_MB / free_mb if free_mb > 0 else math.inf,
        }

    def room_for(self, camera: Load) -> tuple[int, str]:
        """How many cameras of this load fit, and what is then used up."""
        shares = self.shares(camera)
        limit = max(shares, key=lambda part: shares[part])
        return int(1 / shares[limit]), limit

    def expert_keeps_up_with(self, camera: Load) -> int | None:
        """Beyond this many cameras its second looks come late, though no frame does."""
        return int(self.expert_cpu / camera.expert) if camera.expert else None

    def described(self, camera: Load) -> str:
        count, limit = self.room_for(camera)
        by_expert = self.expert_keeps_up_with(camera)
        late = f", and the expert keeps up with {by_expert}" if by_expert is not None and by_expert < count else ""
        return f"{count}, limited by {limit}{late}"


def decoding_load(camera: Camera) -> Load:
    """What it costs just to read the camera, as the daemon would."""
    stopping, started = threading.Event(), threading.Event()

    def deliver(_: Frame) -> CameraState:
        started.set()
        return "ok"

    Feed(camera.model_copy(update={"loop": True}), deliver, stopping).start()
    try:
        started.wait(FIRST_FRAME_S)
        cpu_start = time.process_time()
        time.sleep(READING_S)
        return Load(processor=(time.process_time() - cpu_start) / READING_S)
    finally:
        stopping.set()


def sample_costs(bundle: Bundle) -> dict[str, Cost]:
    """Of every feature, on its own 720p sample, whether or not a camera has it."""
    store, resources = SampleStore(), Resources(bundle, expert_loader=ExpertLoader(wanted=False))
    with tempfile.TemporaryDirectory() as scratch:
        resources.build_catalog(store.write_catalog(Path(scratch)), Path(scratch, "catalog"))
        tasks = {feature.name: feature.make_task(resources, feature.settings()) for feature in all_features()}
        return {name: Cost.of(task, sample_frame(name, store)) for name, task in tasks.items()}


def room_by_task(board: Board, costs: Mapping[str, Cost], decoding: Load) -> Iterable[tuple[str, str]]:
    """For each feature, how many cameras with that task alone fit, at its usual rates."""
    for feature in all_features():
        loads = {
            mount: board.load_of(feature, mount, rate, costs[feature.name]) for mount, rate in feature.rates.items()
        }
        yield feature.name, "; ".join(f"{mount} {board.described(load + decoding)}" for mount, load in loads.items())
