import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import settings

from edge_app import Analyzer
from edge_app.catalog.build import build_catalog
from edge_app.catalog.embed import Embedder
from edge_app.catalog.sources import read_sources
from edge_app.core.alerts import AlertBook
from edge_app.core.config import load_config
from edge_app.core.frames import Frame
from edge_app.core.outbox import Outbox
from edge_app.core.state import State
from edge_app.daemon.engine import Engine
from edge_app.daemon.watcher import Watcher
from edge_app.daemon.workers import Lanes
from edge_app.inference.bundle import Bundle
from edge_app.render.sample_store import SampleStore
from tests.support import Mosquitto, Subscriber, camera, write_config

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def store():
    return SampleStore()


@pytest.fixture(scope="session")
def embedder():
    return Embedder(Bundle(threads=1).model("embedder"))


@pytest.fixture(scope="session")
def catalog_csv(store, tmp_path_factory):
    return store.write_catalog(tmp_path_factory.mktemp("sample"))


@pytest.fixture(scope="session")
def catalog(catalog_csv, embedder):
    build_catalog(read_sources(catalog_csv), path := catalog_csv.with_name("sample.catalog"), embedder)
    return path


@pytest.fixture(scope="session")
def analyzer(catalog):
    return Analyzer(catalog, threads=1)


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as running:
        yield running


@pytest.fixture
def heard(broker):
    with Subscriber(broker.port) as subscriber:
        yield subscriber


class Rig:
    """One camera with the real models and trackers, on a clock that the test moves."""

    def __init__(self, folder, tasks, camera_settings, config_settings):
        path = write_config(
            folder, [camera("/dev/video0", *tasks, **camera_settings)], **{"alerts": {}} | config_settings
        )
        self.config, self.clock, self.synced, self.closed = load_config(path), 0.0, True, False
        self.today, self.events = datetime(2027, 1, 10, 12, tzinfo=UTC), []
        self.engine, self.lanes, self._count = Engine(self.config), Lanes(), 0
        self._start()

    def _start(self):
        self.state = State(self.config.state_dir)
        self.book = AlertBook("leeds", "aisle-7", self.state, Outbox(self.state, 1e7), lambda: self.synced)
        self.watcher = Watcher(
            self.config.camera[0], self.config.alerts, self.engine, self.lanes, self.book, self.clock
        )

    def restart(self):
        self.state.close()
        self._start()

    def show(self, image, seconds, pose=None, noise=True):
        """`image` and `pose` may be functions of the time since this call. With no image, no frames come."""
        first, start = len(self.events), self.clock
        rate = max(map(self.config.camera[0].rate_of, self.config.camera[0].tasks))
        for step in range(round(seconds * rate)):
            self.clock = start + (step + 1) / rate
            if image is not None:
                picture = (image(step / rate) if callable(image) else image).copy()
                self._count += noise
                picture[0, 0, 0] = self._count % 256
                at = pose(step / rate) if callable(pose) else pose
                self.watcher.see(Frame(picture, self.clock, self.today + timedelta(seconds=self.clock), at))
            self.watcher.tick(self.clock, self.closed)
            for lane in self.lanes:
                while lane.step():
                    pass
            for key, _, payload in self.book.outbox.waiting(1000):
                self.events.append(json.loads(payload) | {"at": self.clock - start})
                self.book.outbox.delivered(key)
        assert not self.watcher.errors
        return self.events[first:]


@pytest.fixture
def rig(tmp_path, catalog):
    rigs = []

    def make(*tasks, config=None, **camera_settings):
        rigs.append(Rig(tmp_path / str(len(rigs)), tasks, camera_settings, {"catalog": catalog} | (config or {})))
        return rigs[-1]

    yield make
    for one in rigs:
        one.state.close()
