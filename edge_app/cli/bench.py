"""Timing the tasks on this board, stage by stage."""

import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge_app.api import Analyzer
from edge_app.catalog.build import build_catalog
from edge_app.catalog.embed import Embedder
from edge_app.catalog.sources import read_sources
from edge_app.core.arrays import Image
from edge_app.core.images import resize
from edge_app.inference.model import Model
from edge_app.render.sample_store import SPILL_BOX, SampleStore


def median_ms(work: Callable[[], object], seconds: float = 1, least: int = 3) -> float:
    work()
    times, end = list[float](), time.perf_counter() + seconds
    while len(times) < least or time.perf_counter() < end:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


@dataclass(frozen=True)
class Timing:
    ms: float
    findings: int
    stages: dict[str, float]
    """Milliseconds in each model, and in the rest."""


def time_task(task: Callable[[Image], Sequence[Any]], models: dict[str, Model], image: Image, seconds: float) -> Timing:
    findings = len(task(image))
    before, start = {name: model.seconds for name, model in models.items()}, time.perf_counter()
    ms = median_ms(lambda: task(image), seconds)
    total = time.perf_counter() - start
    stages = {
        name: ms * (model.seconds - before[name]) / total
        for name, model in models.items()
        if model.seconds > before[name]
    }
    return Timing(ms, findings, stages | {"rest": ms - sum(stages.values())})


def sample_frames(size_wh: tuple[int, int] = (1280, 720)) -> dict[str, Image]:
    store = SampleStore()
    frames = {
        "hazard": store.floor(SPILL_BOX),
        "shelf": store.shelf(),
        "barcode": store.back(0),
        "expiry": store.back(0),
    }
    return {task: resize(frame, size_wh) for task, frame in frames.items()}


def bench(analyzer: Analyzer, frames: dict[str, Image], seconds: float) -> dict[str, Timing]:
    with tempfile.TemporaryDirectory() as scratch:
        if "shelf" in frames and not analyzer.catalog:
            analyzer.catalog, sources = (
                Path(scratch, "catalog"),
                read_sources(SampleStore().write_catalog(Path(scratch))),
            )
            build_catalog(sources, analyzer.catalog, Embedder(analyzer.bundle.model("embedder")))
        tasks = {name: getattr(analyzer, f"{name}_task") for name in frames}
    return {name: time_task(task, analyzer.bundle.loaded, frames[name], seconds) for name, task in tasks.items()}
