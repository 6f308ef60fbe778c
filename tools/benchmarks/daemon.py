"""From the daemon to a subscriber: start-up, latency, memory and the cost of a still shelf."""

import json
import os
import queue
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from edge_app.cameras.frames import Frame
from edge_app.catalog.store import Item, open_catalog
from edge_app.config import Mqtt, load_config
from edge_app.daemon.engine import Engine
from edge_app.daemon.lane import Lanes
from edge_app.daemon.state import State
from edge_app.daemon.watcher import Watcher
from edge_app.demo.show import free_port
from edge_app.errors import AisledError
from edge_app.images import encode
from edge_app.mqtt.client import connected_client
from edge_app.mqtt.link import Link
from edge_app.mqtt.outbox import Outbox
from edge_app.payloads import Details
from edge_app.shelf.embed import unit
from edge_app.timing import median_ms
from edge_app.tracking.alerts import AlertBook
from tools.benchmarks.common import Rows, photos, rimi_catalog

TASKS = ["hazard", "shelf", "barcode", "expiry"]


@contextmanager
def mosquitto(folder: Path) -> Iterator[Mqtt]:
    if not (program := shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")):
        raise AisledError("this benchmark needs Mosquitto; run `sudo apt install mosquitto`")
    (settings := folder / "mosquitto.conf").write_text(
        f"listener {(port := free_port())} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n"
    )
    with subprocess.Popen([program, "-c", settings], stderr=subprocess.DEVNULL) as broker:
        try:
            for _ in range(100):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield Mqtt.model_validate({"url": f"mqtt://127.0.0.1:{port}"})
        finally:
            broker.terminate()


def _config(folder: Path, broker: Mqtt, catalog: Path, cameras: list[tuple[Path, list[str]]], **more: Any) -> Path:
    table = {"store": "s", "device": "d", "catalog": str(catalog), "state_dir": tempfile.mkdtemp(dir=folder)}
    listed = [
        {"name": f"c{n}", "source": str(source), "tasks": tasks, "loop": True}
        for n, (source, tasks) in enumerate(cameras)
    ]
    url = f"mqtt://127.0.0.1:{broker.address[1]}"
    (path := folder / "aisled.toml").write_text(tomli_w.dumps(table | more | {"mqtt": {"url": url}, "camera": listed}))
    return path


def _grow(catalog: Path, references: int) -> None:
    rng = np.random.default_rng(0)
    with open_catalog(catalog) as opened:
        picture, count = opened.picture(opened.references()[0].digest), len(opened.items())
        assert picture
        for number in range(references - count):
            opened.put_picture(
                str(number), (picture[0], unit(rng.normal(size=256)).astype("<f2").tobytes(), *picture[2:])
            )
            opened.link(Item(f"filler {number}", f"Filler product number {number}"), str(number))


def through_the_daemon(data: Path, models: Path | None) -> Rows:
    with rimi_catalog(data, models) as catalog, mosquitto(folder := catalog.parent) as broker:
        shelf, video = photos(data / "shelf/rimi-snacks")[0], folder / "shelf.mp4"
        options = "-loop 1 -framerate 15 -i {0}/shelf.png -t 4 -vf scale=1080:1920,noise=alls=4:allf=t"
        options += " -pix_fmt yuv420p -preset veryfast"
        (folder / "shelf.png").write_bytes(encode(shelf, ".png"))
        subprocess.run(
            [
                "ffmpeg",
                "-v",
                "error",
                *(part.format(folder) for part in options.split()),
                "-tune",
                "zerolatency",
                video,
            ],
            check=True,
        )
        yield from _still_shelf(_config(folder, broker, catalog, [(video, ["shelf"])], threads=1), shelf)
        yield from _latency(folder, broker, shelf)
        _grow(catalog, 5000)
        Engine(load_config(_config(folder, broker, catalog, [(video, TASKS)])))  # leaves the index cached
        yield "1080p streams, all tasks, 5,000 references", "first result s", "resident MB", "hazard frames/s"
        for count in (1, 4, 8):
            yield count, *_process(_config(folder, broker, catalog, [(video, TASKS)] * count), broker)


def _process(config: Path, broker: Mqtt) -> tuple[float, float, float]:
    events, reports = queue.SimpleQueue[float](), queue.SimpleQueue[bytes]()

    def heard(topic: str, payload: bytes) -> None:
        events.put(time.perf_counter()) if "/events/" in topic else reports.put(payload)

    with connected_client(broker, heard, ("aisled/s/d/events/#", "aisled/s/d/health")):
        start = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, "-m", "edge_app", "run", "--config", config], stderr=subprocess.DEVNULL
        ) as daemon:
            try:
                first = events.get(timeout=60) - start
                while (health := json.loads(reports.get(timeout=60)))[
                    "uptime_s"
                ] < 15 or time.perf_counter() - start < 15:
                    pass
                pages = int(Path(f"/proc/{daemon.pid}/statm").read_text().split()[1])
            finally:
                daemon.terminate()
    return (
        first,
        pages * os.sysconf("SC_PAGE_SIZE") / 1e6,
        min(camera["rates"]["hazard"] for camera in health["cameras"].values()),
    )


def _still_shelf(path: Path, image: Any) -> Rows:
    config, lanes, rng = load_config(path), Lanes(), np.random.default_rng(0)
    noisy = [np.clip(image + rng.normal(0, 3, image.shape), 0, 255).astype(np.uint8) for _ in range(5)]
    with closing(State(config.state_dir)) as state:
        engine, book = Engine(config), AlertBook("s", "d", state, Outbox(state, 1e7), lambda: True)
        watcher, start = Watcher(config.camera[0], config.alerts, engine, lanes, book, 0), 0.0
        for second in range(301):
            watcher.see(Frame(noisy[second % 5], second, datetime.now(UTC)))
            lanes.routine.step()
            start = start or time.process_time()
        gated = (time.process_time() - start) / 300 * 1000
    every = median_ms(lambda: engine.shelves["c0"](image))
    yield "a still shelf, ms a frame", gated, f"analysing each: {every:.1f}", f"ratio: {every / gated:.0f}"


def _latency(folder: Path, broker: Mqtt, image: Any) -> Rows:
    arrivals, delays = queue.SimpleQueue[float](), []
    with (
        closing(State(folder / "latency")) as state,
        connected_client(broker, lambda *_: arrivals.put(time.perf_counter()), ("aisled/s/l/events/#",)),
    ):
        book = AlertBook("s", "l", state, outbox := Outbox(state, 1e7), lambda: True)
        (link := Link(broker, "aisled/s/l/", outbox, lambda *_: None)).start()
        for _ in range(310):
            start = time.perf_counter()
            alert = book.open("hazard", "c", Frame(image, 0, datetime.now(UTC)), Details(), image[:300, :400])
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
