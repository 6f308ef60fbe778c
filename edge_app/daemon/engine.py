"""The models and the catalogue that a config needs."""

from collections.abc import Callable, Sequence

from edge_app.catalog.embed import Embedder
from edge_app.catalog.library import Library, Scope
from edge_app.catalog.store import Item
from edge_app.core.arrays import Image
from edge_app.core.config import Camera, Config, Task
from edge_app.core.errors import AisledError
from edge_app.core.findings import Finding
from edge_app.features.barcode.task import BarcodeTask
from edge_app.features.expiry.task import ExpiryTask
from edge_app.features.hazard.task import HazardTask
from edge_app.features.shelf.task import ShelfTask
from edge_app.inference.bundle import Bundle
from edge_app.inference.model import Model

DEVICE_CATALOG = "added.catalog"


class Engine:
    """Building one finds every fault in the models and the catalogue, and starts nothing."""

    def __init__(self, config: Config, cpu_because: str | None = None, give_way: Callable[[], None] = lambda: None):
        """`give_way` is called before each model call but the hazard model's."""
        chosen = 'the config sets accelerator = "cpu"' if config.accelerator == "cpu" else None
        self.bundle = Bundle(config.models, config.threads, chosen or cpu_because)
        tasks = {task for camera in config.camera for task in camera.tasks}

        def model(name: str) -> Model:
            return self.bundle.model(name, give_way)

        self.hazard = HazardTask(self.bundle.model("hazard"), config.alerts.hazard_score) if "hazard" in tasks else None
        self.library: Library | None = None
        self.barcode: BarcodeTask | None = None
        self.expiry: ExpiryTask | None = None
        self.shelves: dict[str, ShelfTask] = {}
        if config.catalog and tasks & {"shelf", "barcode"}:
            self.library = Library(Embedder(model("embedder")), config.catalog, config.state_dir / DEVICE_CATALOG)
        if "shelf" in tasks:
            detector = model("detector")
            self.shelves = {one.name: self._shelf(one, detector) for one in config.camera if "shelf" in one.tasks}
        if "barcode" in tasks:
            self.barcode = BarcodeTask(model("barcode_locator"), model("barcode_reader"), product_of=self._product_of)
        if "expiry" in tasks:
            self.expiry = ExpiryTask(model("date_locator"), model("date_reader"), config.date_order)

    def task(self, name: Task, camera: str) -> Callable[[Image], Sequence[Finding]]:
        task: Callable[[Image], Sequence[Finding]] = self.shelves[camera] if name == "shelf" else getattr(self, name)
        return task

    def _product_of(self, gtin: str) -> Item | None:
        return self.library.by_gtin.get(gtin) if self.library else None

    def _shelf(self, camera: Camera, detector: Model) -> ShelfTask:
        assert self.library
        index = self.library.index(Scope(frozenset(camera.categories), frozenset(camera.skus)))
        if (camera.categories or camera.skus) and not len(index):
            raise AisledError(
                f"camera {camera.name}: no product has those categories or SKUs; see `aisled catalog list`"
            )
        return ShelfTask(detector, self.library.embedder, index)
