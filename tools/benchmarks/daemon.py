"""From the daemon to a subscriber: start-up, latency, memory and the cost of a still shelf."""

import json
import queue
import subprocess
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge_app.catalog.build import both
from edge_app.catalog.embed import unit
from edge_app.catalog.references import vectors_of
from edge_app.catalog.store import Item, open_catalog
from edge_app.core.alerts import AlertBook
from edge_app.core.arrays import Image
from edge_app.core.clock import Clock
from edge_app.core.config import Mqtt
from edge_app.core.frames import Frame
from edge_app.core.images import encode
from edge_app.core.outbox import Outbox
from edge_app.core.payloads import Details
from edge_app.core.state import State
from edge_app.core.timing import median_ms
from edge_app.daemon.engine import Engine
from edge_app.daemon.pipeline import Pipeline
from edge_app.daemon.runner import Journal
from edge_app.daemon.workers import Workers
from edge_app.features.config import load_config
from edge_app.features.hazard.events import HAZARD
from edge_app.features.hazard.tracker import mark_at
from edge_app.mqtt.client import connected_client
from edge_app.mqtt.link import Link
from tools.benchmarks.common import SETS, Rows, photos, rimi_catalog, shipped_embedders
from tools.benchmarks.rig import mosquitto, running, write_config

WATCH_S = 15
LOADS = ((100, 1, False), (5000, 1, False), (5000, 1, True), (5000, 4, False), (5000, 8, False), (100_000, 1, False))
"""References, streams, and whether the expert is in use."""


def _grow(catalog: Path, references: int) -> None:
    """With mixtures of the real vectors."""
    rng = np.random.default_rng(references)
    with open_catalog(catalog) as opened:
        numbers = range(len(opened.links()), references)
        for number in numbers:
            opened.link(Item(f"filler {number}", f"Filler product number {number}"), f"{number:064}")
        for embedder in both(*shipped_embedders(None)):
            real = vectors_of(present := list(opened.descriptions(embedder.name).values()))
            for number in numbers:
                vector = unit((1, 0.5) @ rng.choice(real, 2) + rng.normal(0, 0.03, real.shape[1])).astype("<f2")
                opened.put_descriptions([present[0]._replace(digest=f"{number:064}", vector=vector.tobytes())])


def _stream(image: Image, video: Path) -> None:
    """Four seconds of noisy 1080p H.264."""
    options = "-loop 1 -framerate 15 -i {0} -t 4 -vf scale=1080:1920,noise=alls=4:allf=t -pix_fmt yuv420p"
    options += " -preset veryfast -tune zerolatency"
    (still := video.with_suffix(".png")).write_bytes(encode(image, ".png"))
    subprocess.run(["ffmpeg", "-v", "error", *(part.format(still) for part in options.split()), video], check=True)


def through_the_daemon(data: Path, models: Path | None) -> Rows:
    with rimi_catalog(data, models) as catalog, mosquitto(catalog.parent) as broker:
        _stream(shelf := photos(data / "shelf/rimi-snacks")[0], video := catalog.with_name("shelf.mp4"))
        camera = {"source": str(video), "tasks": list(SETS)}
        yield from _still_shelf(
            write_config(catalog, broker, models, [camera | {"tasks": ["shelf"]}], threads=1), shelf
        )
        yield from _latency(catalog.parent, broker, shelf)
        yield ()
        yield "references", "1080p streams", "expert", "first result s", "resident MB", "peak MB", "hazard frames/s"
        for number, (references, streams, expert) in enumerate(LOADS):
            _grow(catalog, references)
            # Under a name that the broker has seen, it would wait for a backup, as a replacement board does.
            device = f"d{number}"
            config = write_config(catalog, broker, models, [camera] * streams, device=device, expert=expert)
            Engine(load_config(config))  # caches the index
            yield references, streams, "yes" if expert else "no", *_process(config, broker, f"aisled/s/{device}/")


def _process(config: Path, broker: Mqtt, prefix: str) -> tuple[float, ...]:
    events, reports = queue.SimpleQueue[float](), queue.SimpleQueue[bytes]()

    def heard(topic: str, payload: bytes) -> None:
        events.put(time.perf_counter()) if "/events/" in topic else reports.put(payload)

    with connected_client(broker, heard, (f"{prefix}events/#", f"{prefix}health")):
        start = time.perf_counter()
        with running(config) as pid:
            first = events.get(timeout=60) - start
            health: dict[str, Any] = {"uptime_s": 0}
            while min(health["uptime_s"], time.perf_counter() - start) < WATCH_S:
                health = json.loads(reports.get(timeout=60))
            status = dict(
                line.split()[:2] for line in Path(f"/proc/{pid}/status").read_text().splitlines() if "kB" in line
            )
    rates = (camera["rates"]["hazard"] for camera in health["cameras"].values())
    return first, *(int(status[field]) * 1024 / 1e6 for field in ("VmRSS:", "VmHWM:")), min(rates)


def _still_shelf(path: Path, image: Image) -> Rows:
    cv2.setNumThreads(1)  # as `aisled run` does
    config, workers, rng = load_config(path), Workers(), np.random.default_rng(0)
    noisy = [np.clip(image + rng.normal(0, 3, image.shape), 0, 255).astype(np.uint8) for _ in range(5)]
    with closing(State(config.state_dir)) as state:
        engine, outbox = Engine(config), Outbox(state, 1e7)
        journal = Journal(state, outbox, AlertBook("s", "d", state, outbox, lambda: True), Clock())
        pipeline, start = Pipeline(config, engine, workers, journal), 0.0
        for second in range(301):
            pipeline.see("c0", Frame(noisy[second % 5], second, datetime.now(UTC)))
            workers.drain()
            start = start or time.process_time()
        gated = (time.process_time() - start) / 300 * 1000
    every = median_ms(lambda: engine.tasks["c0"]["shelf"](image))
    yield "a still shelf, ms a frame", gated, f"analysing each: {every:.1f}", f"ratio: {every / gated:.0f}"


def _latency(folder: Path, broker: Mqtt, image: Image) -> Rows:
    arrivals, delays = queue.SimpleQueue[float](), []
    with (
        closing(State(folder / "latency")) as state,
        connected_client(broker, lambda *_: arrivals.put(time.perf_counter()), ("aisled/s/l/events/#",)),
    ):
        book = AlertBook("s", "l", state, outbox := Outbox(state, 1e7), lambda: True)
        (link := Link(broker, "aisled/s/l/", outbox)).connect(lambda *_: None)
        mark = mark_at(Frame(image, 0, datetime.now(UTC)), (0, 0, 1, 1))
        for _ in range(310):
            start = time.perf_counter()
            alert = book.open(HAZARD, "c", Frame(image, 0, datetime.now(UTC)), Details(), image[:300, :400], mark)
            delays.append((arrivals.get(timeout=30) - start) * 1000)
            book.close(alert, "cleaned")
            arrivals.get(timeout=30)
            time.sleep(0.01)
        link.stop(2)
    yield (
        "a confirmed alert, synced, to a subscriber, ms",
        f"median: {np.median(delays[10:]):.1f}",
        f"99%: {np.percentile(delays[10:], 99):.1f}",
    )
