"""The models, catalogue and worker lanes that a config needs."""

import threading
from functools import partial

from edge_app.catalog.library import Library, Scope
from edge_app.config import Config, Task
from edge_app.daemon.lane import Lane
from edge_app.errors import AisledError
from edge_app.hazard.task import HazardTask
from edge_app.inference.bundle import Bundle
from edge_app.shelf.embed import Embedder
from edge_app.shelf.task import ShelfTask

DEVICE_CATALOG = "added.catalog"


class Engine:
    """Building one finds every fault in the models and the catalogue, and starts nothing."""

    def __init__(self, config: Config, cpu_because: str | None = None):
        self.stopping = threading.Event()
        self.lanes: dict[Task, Lane] = {"hazard": Lane("hazard", self.stopping), "shelf": Lane("shelf", self.stopping)}
        chosen = 'the config sets accelerator = "cpu"' if config.accelerator == "cpu" else None
        self.bundle = Bundle(config.models, config.threads, chosen or cpu_because)
        self.hazard: HazardTask | None = None
        self.library: Library | None = None
        self.shelves: dict[str, ShelfTask] = {}
        if any("hazard" in camera.tasks for camera in config.camera):
            self.hazard = HazardTask(self.bundle.model("hazard"), config.alerts.hazard_score)
        if cameras := [camera for camera in config.camera if "shelf" in camera.tasks]:
            give_way = partial(self.lanes["shelf"].give_way_to, self.lanes["hazard"])
            detector, embedder = (
                self.bundle.model("detector", give_way),
                Embedder(self.bundle.model("embedder", give_way)),
            )
            self.library = Library(embedder, config.catalog, config.state_dir / DEVICE_CATALOG)
            for camera in cameras:
                index = self.library.index(Scope(frozenset(camera.categories), frozenset(camera.skus)))
                if (camera.categories or camera.skus) and not len(index):
                    raise AisledError(
                        f"camera {camera.name}: no product has those categories or SKUs; see `aisled catalog list`"
                    )
                self.shelves[camera.name] = ShelfTask(detector, embedder, index)
