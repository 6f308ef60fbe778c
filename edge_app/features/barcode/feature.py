"""Retail and GS1 barcodes."""

from edge_app.features.barcode.events import BarcodeDetails
from edge_app.features.barcode.scoring import BarcodeLabel, score_barcodes
from edge_app.features.barcode.settings import BarcodeSettings
from edge_app.features.barcode.task import BarcodeTask
from edge_app.features.barcode.tracker import BarcodeTracker
from edge_app.features.base import Feature
from edge_app.features.resources import Resources

SMALL_LOCATOR = "barcode_locator_small"


def _make_task(resources: Resources, settings: BarcodeSettings) -> BarcodeTask:
    locator, reader = resources.model("barcode_locator"), resources.model("barcode_reader")
    # A folder of models from an earlier release has no small locator.
    small = resources.model(SMALL_LOCATOR) if SMALL_LOCATOR in resources.bundle.manifest.models else None
    return BarcodeTask(locator, reader, resources.min_score, resources.product_finder(), settings.in_store_codes, small)


FEATURE = Feature(
    name="barcode",
    models=("barcode_locator", "barcode_reader"),
    settings=BarcodeSettings,
    make_task=_make_task,
    make_tracker=BarcodeTracker,
    label=BarcodeLabel,
    score=score_barcodes,
    findings_key="barcodes",
    sample=lambda store: store.back(0),
    catalog="used",
    details=BarcodeDetails,
    reports=True,
    rates={"fixed": 4, "moving": 4},
)
