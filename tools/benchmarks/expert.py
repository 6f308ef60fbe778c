"""What the expert costs: time, memory, and the delay that it adds to a hazard frame."""

import multiprocessing
import os
import re
import time
from concurrent.futures import Future, ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from edge_app.api import Analyzer
from edge_app.core.arrays import Image
from edge_app.core.errors import AisledError
from edge_app.daemon.expert_worker import MOST_WAITING
from edge_app.daemon.workers import Workers
from edge_app.features.base import Task
from edge_app.inference.bundle import Bundle
from edge_app.inference.expert import Expert
from edge_app.inference.expert_loader import NOT_FETCHED
from edge_app.render.sample_store import SampleStore
from tools.benchmarks.common import Rows, side_by_side

FRAMES, FRAME_EVERY_S = 100, 0.037
"""The interval is no multiple of a call's time, so that frames arrive at every point of one."""
WORK_GMAC = 17.6
"""Billions of multiply-adds in one call: 7.1 M weights on 196 tokens in each of 12 layers, with attention and head."""
PEAK_GMAC_A_SECOND = {"Pi 4": 1.8 * 8, "Pi 5": 2.4 * 32}
"""One core's GHz times its int8 multiply-adds a cycle. Only the Pi 5 has dot-product instructions."""
SHARE_OF_PEAK = 0.6
"""Assumed for large matrix products."""


def _loaded(threads: int) -> Expert:
    expert = Expert.find(threads)
    if not expert:
        raise AisledError(NOT_FETCHED)
    return expert


def _memory_mb() -> tuple[float, float]:
    """Resident now, and at the peak."""
    kilobytes = dict(re.findall(r"(Vm\w+):\s+(\d+)", Path("/proc/self/status").read_text()))
    return int(kilobytes["VmRSS"]) * 1.024e-3, int(kilobytes["VmHWM"]) * 1.024e-3


def _added_memory_mb(image: Image) -> tuple[float, float]:
    Bundle(threads=1).model("embedder")([image])  # the runtime is there without the expert too
    before, _ = _memory_mb()
    expert = _loaded(1)
    for _ in range(20):
        expert(image)
    resident, peak = _memory_mb()
    return resident - before, peak - before


def _hazard_delays_ms(task: Task, image: Image, busy_with: Expert | None) -> list[float]:
    """From offering a frame to the daemon's urgent worker until it is analysed."""
    workers, delays = Workers(), []
    if busy_with:
        for _ in range(MOST_WAITING):
            workers.expert.submit(partial(busy_with, image), urgent=False)
    workers.urgent.start()
    workers.expert.start()

    def analyse(done: Future[float]) -> None:
        task(image)
        done.set_result(time.perf_counter())

    for _ in range(FRAMES):
        time.sleep(FRAME_EVERY_S)
        done, start = Future[float](), time.perf_counter()
        workers.urgent.offer("frame", partial(analyse, done))
        delays.append((done.result() - start) * 1000)
    workers.stopping.set()
    workers.expert.join()
    return delays


def costs(data: Path, models: Path | None) -> Rows:
    floor, expert = SampleStore().floor(), _loaded(1)
    yield "one call", "ms"
    yield from zip(("one thread", "two threads"), side_by_side([expert, _loaded(2)], [floor] * 5), strict=True)
    for board, peak in PEAK_GMAC_A_SECOND.items():
        yield f"{board} estimate, one core", WORK_GMAC / (peak * SHARE_OF_PEAK) * 1000
    yield ()

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        yield "added resident MB", "added at the peak, while it loads"
        yield fresh.submit(_added_memory_mb, floor).result()
    yield ()

    task = Analyzer(models=models, expert=False).task("hazard")
    yield f"a hazard frame on {os.cpu_count()} cores, ms", "median", "99th percentile"
    for name, busy_with in (("the expert idle", None), ("the expert never idle", expert)):
        yield name, *np.percentile(_hazard_delays_ms(task, floor, busy_with), [50, 99]).tolist()
