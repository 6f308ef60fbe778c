"""`aisled bench`: time the tasks on this board, stage by stage."""

import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from edge_app.api import Analyzer
from edge_app.core.arrays import Image
from edge_app.core.images import resize
from edge_app.core.timing import median_ms
from edge_app.features import feature_named
from edge_app.features.base import Task
from edge_app.inference.expert import Expert
from edge_app.inference.model import Model
from edge_app.render.sample_store import SampleStore

SAMPLE_WH = (1280, 720)
"""What Pi and USB cameras are asked for by default."""


@dataclass(frozen=True)
class Timing:
    """One task's median time on one picture."""

    ms: float
    findings: int
    stages: dict[str, float]
    """Milliseconds in each model, and in the rest."""


def sample_frame(name: str, store: SampleStore) -> Image:
    return resize(feature_named(name).sample(store), SAMPLE_WH)


def time_features(analyzer: Analyzer, names: Sequence[str], image: Image | None, seconds: float) -> dict[str, Timing]:
    """With no `image`, each is timed on its own sample."""
    store = SampleStore()
    with tempfile.TemporaryDirectory() as scratch:
        if not analyzer.catalog and any(feature_named(name).catalog == "needed" for name in names):
            analyzer.resources.build_catalog(store.write_catalog(Path(scratch)), Path(scratch, "catalog"))
        tasks = {name: analyzer.task(name) for name in names}
    frames = {name: sample_frame(name, store) if image is None else image for name in names}
    models: dict[str, Model | Expert] = dict(analyzer.bundle.loaded)
    if any(feature_named(name).uses_expert for name in names) and analyzer.resources.expert:
        models["expert"] = analyzer.resources.expert
    return {name: _time_task(task, models, frames[name], seconds) for name, task in tasks.items()}


def _time_task(task: Task, models: Mapping[str, Model | Expert], image: Image, seconds: float) -> Timing:
    findings = len(task(image))
    before, start = {name: model.seconds for name, model in models.items()}, time.perf_counter()
    ms = median_ms(lambda: task(image), seconds)
    total_s = time.perf_counter() - start
    spent_s = {name: model.seconds - before[name] for name, model in models.items()}
    stages = {name: ms * spent / total_s for name, spent in spent_s.items() if spent > 0}
    return Timing(ms, findings, stages | {"rest": ms - sum(stages.values())})
