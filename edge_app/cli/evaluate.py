"""`aisled evaluate`."""

from pathlib import Path
from tempfile import TemporaryDirectory

from edge_app.api import Analyzer
from edge_app.catalog.build import build_catalog
from edge_app.catalog.embed import Embedder
from edge_app.catalog.sources import read_sources
from edge_app.core.labels import read_label_rows
from edge_app.core.scoring import Scores
from edge_app.features.barcode.scoring import BarcodeLabel, score_barcodes
from edge_app.features.expiry.scoring import DateLabel, score_dates
from edge_app.features.hazard.scoring import HazardLabel, score_hazards
from edge_app.features.shelf.scoring import ShelfLabel, score_shelves


class AnyLabel(HazardLabel, ShelfLabel, BarcodeLabel, DateLabel):
    """A row with every task's keys."""


def score_folder(analyzer: Analyzer, task: str, folder: Path, split: str | None = None) -> Scores:
    labels = [label for label in read_label_rows(AnyLabel, folder) if split in (None, label.split)]
    match task:
        case "hazard":
            scores = score_hazards(analyzer.hazard_task, labels)
        case "shelf":
            with TemporaryDirectory() as scratch:
                if not analyzer.catalog and (folder / "catalog.csv").exists():
                    analyzer.catalog = Path(scratch, "catalog")
                    build_catalog(read_sources(folder), analyzer.catalog, Embedder(analyzer.bundle.model("embedder")))
                scores = score_shelves(analyzer.shelf_task, labels)
        case "barcode":
            scores = score_barcodes(analyzer.barcode_task, labels)
        case _:
            scores = score_dates(analyzer.expiry_task, labels)
    return {name: round(value, 3) for name, value in scores.items()}
