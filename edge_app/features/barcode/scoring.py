"""The barcode task's labels and metrics."""

from collections import Counter
from collections.abc import Sequence

from edge_app.core.labels import LabelPart, PhotoLabel
from edge_app.core.scoring import Scores, labelled_photos, ratios
from edge_app.features.barcode.task import BarcodeTask


class LabelledBarcode(LabelPart):
    """One code that a photo shows."""

    symbology: str | None = None
    gtin: str


class BarcodeLabel(PhotoLabel):
    """The codes of a photo."""

    barcodes: list[LabelledBarcode] | None = None
    also_visible: list[str] = []
    """Codes that are neither right nor wrong to return."""


def score_barcodes(task: BarcodeTask, labels: Sequence[BarcodeLabel]) -> Scores:
    counts = Counter[str]()
    for label, image in labelled_photos(labels, "`barcodes`"):
        truths, read = {code.gtin for code in label.barcodes or []}, {code.gtin for code in task(image)}
        counts.update(codes=len(truths), read=len(truths & read), wrong=len(read - truths - set(label.also_visible)))
    return {"photos": len(labels), **ratios(counts, read_rate=("read", "codes")), "wrong_reads": counts["wrong"]}
