"""How late hazard frames are in a real daemon: alone, and while the expert and every other task are never idle."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np

from edge_app.core.arrays import Image
from edge_app.core.config import Mqtt
from edge_app.core.heap import keep_the_heap_small
from edge_app.core.images import encode, resize
from edge_app.core.scene import Scene
from edge_app.daemon.runner import Runner
from edge_app.daemon.service import Daemon
from edge_app.features import all_features
from edge_app.features.config import load_config
from edge_app.mqtt.client import connected_client
from edge_app.render.sample_store import SPILL_BOX, SampleStore
from tools.benchmarks.common import SIZES, Rows, framed, photos, rimi_catalog
from tools.benchmarks.rig import mosquitto, write_config

WATCH_S, WARM_UP_S, LATE_MS = 40, 3, 100
RATE, CLEAN_FRAMES, SOILED_FRAMES = 4, 12, 8
"""A spill comes and is cleaned every five seconds."""


def _folder(folder: Path, images: list[Image]) -> str:
    folder.mkdir()
    for number, image in enumerate(images):
        (folder / f"{number}.jpg").write_bytes(encode(image, quality=92))
    return str(folder)


def _floor_story() -> list[Image]:
    """With sensor noise, so that the camera does not count as frozen."""
    store, rng = SampleStore(), np.random.default_rng(0)
    clean, soiled = (resize(store.floor(*spill), SIZES["720p"]) for spill in ((), (SPILL_BOX,)))
    story = [clean] * CLEAN_FRAMES + [soiled] * SOILED_FRAMES
    return [np.clip(image + rng.normal(0, 2, image.shape), 0, 255).astype(np.uint8) for image in story]


@contextmanager
def _frame_delays_ms() -> Iterator[list[float]]:
    """From each hazard frame's capture until its tracker has finished with it."""
    delays, analyse, start = list[float](), Runner.analyse, time.monotonic()

    def timed(runner: Runner, scene: Scene) -> None:
        analyse(runner, scene)
        if runner.feature.urgent and scene.frame.clock > start + WARM_UP_S:
            delays.append((time.monotonic() - scene.frame.clock) * 1000)

    with patch.object(Runner, "analyse", timed):
        yield delays


def _watch(config: Path, broker: Mqtt) -> tuple[object, ...]:
    alerts = []

    def heard(_: str, payload: bytes) -> None:
        if (event := json.loads(payload))["state"] == "open":
            alerts.append((time.time() - datetime.fromisoformat(event["time"]).timestamp()) * 1000)

    daemon = Daemon(load_config(config))
    with connected_client(broker, heard, ("aisled/+/+/events/+/hazard",)), _frame_delays_ms() as frames, daemon:
        time.sleep(WARM_UP_S + WATCH_S)
    late = sum(delay > LATE_MS for delay in frames)
    return len(frames), float(np.median(frames)), max(frames), late, len(alerts), float(np.median(alerts))


def hazard_delays(data: Path, models: Path | None) -> Rows:
    cv2.setNumThreads(1)  # these two as `aisled run` does
    keep_the_heap_small()
    with rimi_catalog(data, models) as catalog, mosquitto(catalog.parent) as broker:
        floor: dict[str, Any] = {
            "source": _folder(catalog.with_name("floor"), _floor_story()),
            "tasks": ["hazard"],
            "rate": RATE,
        }
        shelves = [framed(image, "1080p") for image in photos(data / "shelf/sku110k", 20)]
        others = [feature.name for feature in all_features() if not feature.urgent]
        robot: dict[str, Any] = {
            "source": _folder(catalog.with_name("shelves"), shelves),
            "tasks": others,
            "mount": "moving",
        }
        yield "a 720p floor", "frames", "median ms", "most ms", f"over {LATE_MS} ms", "alerts", "to a subscriber, ms"
        for name, cameras in (("alone", [floor]), ("beside a busy robot camera", [floor, robot | {"rate": 4}])):
            settings: dict[str, Any] = {"expert": len(cameras) > 1, "expert_cpu": 1, "date_order": "dmy"}
            quick = {"hazard_after_s": 1, "clean_after_s": 1}
            yield name, *_watch(write_config(catalog, broker, models, cameras, alerts=quick, **settings), broker)
