"""The Python API: an array in, findings out."""

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import get_args

from edge_app.catalog.embed import Embedder
from edge_app.catalog.library import Library
from edge_app.catalog.store import by_gtin, open_catalog
from edge_app.core.arrays import Box, Image
from edge_app.core.boxes import as_box
from edge_app.core.errors import AisledError
from edge_app.core.images import to_bgr
from edge_app.features.barcode.findings import Barcode
from edge_app.features.barcode.task import BarcodeTask
from edge_app.features.expiry.findings import DateOrder, PrintedDate
from edge_app.features.expiry.task import ExpiryTask
from edge_app.features.hazard.findings import Hazard
from edge_app.features.hazard.task import HazardTask
from edge_app.features.shelf.findings import Product
from edge_app.features.shelf.task import ShelfTask
from edge_app.inference.bundle import Bundle


class Analyzer:
    """Images are arrays in OpenCV's channel order (grey, BGR or BGRA) of 8 or 16 bits. Models load on first use."""

    def __init__(
        self,
        catalog: str | PathLike[str] | None = None,
        *,
        models: str | PathLike[str] | None = None,
        threads: int | None = None,
        min_score: float | None = None,
        date_order: DateOrder | None = None,
    ):
        if date_order not in (None, *get_args(DateOrder)):
            raise AisledError(f"date_order is {date_order!r}; use dmy, mdy or ymd")
        if min_score is not None and not 0 < min_score <= 1:
            raise AisledError(f"min_score is {min_score}; use a number above 0 and up to 1")
        self._date_order = date_order
        self.bundle = Bundle(Path(models) if models else None, threads)
        self.catalog, self._min_score = Path(catalog) if catalog else None, min_score

    @cached_property
    def hazard_task(self) -> HazardTask:
        return HazardTask(self.bundle.model("hazard"), self._min_score)

    @cached_property
    def shelf_task(self) -> ShelfTask:
        embedder = Embedder(self.bundle.model("embedder"))
        return ShelfTask(
            self.bundle.model("detector"), embedder, Library(embedder, self.catalog).index(), self._min_score
        )

    @cached_property
    def barcode_task(self) -> BarcodeTask:
        products = {}
        if self.catalog:
            with open_catalog(self.catalog) as catalog:
                products = by_gtin(item for item, _ in catalog.items())
        return BarcodeTask(
            self.bundle.model("barcode_locator"), self.bundle.model("barcode_reader"), self._min_score, products.get
        )

    @cached_property
    def expiry_task(self) -> ExpiryTask:
        return ExpiryTask(
            self.bundle.model("date_locator"), self.bundle.model("date_reader"), self._date_order, self._min_score
        )

    def barcodes(self, image: Image) -> list[Barcode]:
        return self.barcode_task(to_bgr(image))

    def dates(self, image: Image) -> list[PrintedDate]:
        return self.expiry_task(to_bgr(image))

    def hazards(self, image: Image) -> list[Hazard]:
        return self.hazard_task(to_bgr(image))

    def products(self, image: Image) -> list[Product]:
        """The packs in view. With no catalogue each has a box and no SKU."""
        return self.shelf_task(to_bgr(image))

    def identify(self, image: Image) -> Product:
        """Name a photo of one product."""
        return self.shelf_task.identify(to_bgr(image))

    def gaps(self, image: Image) -> list[Box]:
        """Boxes of empty shelf space."""
        task = self.shelf_task
        return [as_box(box) for box in task.locate(to_bgr(image)).gaps(task.detector.thresholds["gap"])]
