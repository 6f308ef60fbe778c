"""Score the real tasks on a labelled folder."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tqdm import tqdm

from edge_app.api import Analyzer
from edge_app.arrays import Image
from edge_app.barcode.task import BarcodeTask
from edge_app.catalog.build import build_catalog
from edge_app.catalog.embed import Embedder
from edge_app.catalog.sources import read_sources
from edge_app.errors import AisledError
from edge_app.expiry.task import ExpiryTask
from edge_app.findings import Product
from edge_app.hazard.task import HazardTask
from edge_app.inference.regions import Region
from edge_app.measure.labels import LABEL_HEIGHT, Label, LabelledProduct, read_labels
from edge_app.pictures.boxes import as_xyxy, match
from edge_app.pictures.images import read_image
from edge_app.shelf.locate import locate_packs
from edge_app.shelf.task import ShelfTask

Scores = dict[str, float]
AP_MIN_SCORE = 0.1


def average_precision(scored_hits: Sequence[tuple[float, bool]], truths: int) -> float:
    """The area under the precision-recall curve, with precision at each recall taken as its best at or beyond it."""
    hits = np.array([hit for _, hit in sorted(scored_hits, key=lambda pair: -pair[0])], bool)
    precision = hits.cumsum() / np.arange(1, len(hits) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1][hits].sum() / truths)


def _photos(labels: Sequence[Label], field: str) -> Iterator[tuple[Label, Image]]:
    if not labels:
        raise AisledError(f"no row has {field}; check the task and the split")
    for label in tqdm(labels, unit="photo", delay=2, leave=False, disable=None):
        yield label, read_image(label.image)


def _shares(counts: Counter[str], **ratios: tuple[str, str]) -> Scores:
    return {name: counts[part] / counts[whole] for name, (part, whole) in ratios.items() if counts[whole]}


def score_hazards(task: HazardTask, labels: Sequence[Label]) -> Scores:
    counts = Counter[str]()
    for label, image in _photos([label for label in labels if label.hazard is not None], "`hazard`"):
        group = "hazard" if label.hazard else "clean"
        counts[group] += 1
        counts[f"{group} right"] += bool(task(image)) == label.hazard
    scores = _shares(counts, hazards_found=("hazard right", "hazard"), clean_passed=("clean right", "clean"))
    if len(scores) == 2:
        scores["balanced_accuracy"] = sum(scores.values()) / 2
    return {"hazard_photos": counts["hazard"], "clean_photos": counts["clean"]} | scores


def score_shelves(task: ShelfTask, labels: Sequence[Label]) -> Scores:
    counts, scored_hits = Counter[str](), list[tuple[float, bool]]()
    usable = [label for label in labels if label.products is not None or label.gaps is not None]
    for label, image in _photos(usable, "`products` or `gaps`"):
        if label.gaps is not None:
            gaps = task.locate(image).gaps(task.detector.thresholds["gap"])
            counts.update(
                gaps=len(label.gaps), gaps_given=len(gaps), gaps_right=len(match(gaps, as_xyxy(label.gaps), 0.3))
            )
        if (truths := label.products) is None:
            continue
        true_xyxy = as_xyxy(truth.box for truth in truths)
        layout = locate_packs(task.detector, image, min(AP_MIN_SCORE, task.min_score))
        pairs = match(layout.xyxy, true_xyxy, 0.5)
        scored_hits += [(score, index in pairs) for index, score in enumerate(layout.scores) if score >= AP_MIN_SCORE]
        counts["boxes"] += len(truths)
        if len(task.index):
            kept = layout.scores >= task.min_score
            products = task.read(image, layout.xyxy[kept], layout.scores[kept])
            _count_names(counts, [(products[found], truths[true]) for found, true in pairs.items() if kept[found]])
            # A photo that is one true box is what `analyze --crop` is for.
            alone = true_xyxy.tolist() == [[0, 0, *image.shape[1::-1]]]
            named = [task.identify(image)] if alone else task.read(image, true_xyxy, np.ones(len(truths)))
            for product, truth in zip(named, truths, strict=True):
                if truth.sku and truth.sku_status == "labelled":
                    counts.update(labelled=1, top1=int(truth.accepts(product.candidates[0].sku)))
    scores: Scores = {"photos": len(usable)}
    if counts["boxes"]:
        scores["ap50"] = average_precision(scored_hits, counts["boxes"])
    return scores | _shares(
        counts,
        top1=("top1", "labelled"),
        product_recall=("right", "labelled"),
        name_precision=("right", "named"),
        unknown_kept_unknown=("left unknown", "unlisted"),
        gap_recall=("gaps_right", "gaps"),
        gap_precision=("gaps_right", "gaps_given"),
    )


def _count_names(counts: Counter[str], pairs: list[tuple[Product, LabelledProduct]]) -> None:
    for product, truth in pairs:
        if truth.sku_status == "not_in_catalog":
            counts.update({"unlisted": 1, "left unknown": int(not product.sku), "named": int(bool(product.sku))})
        elif truth.sku and truth.sku_status == "labelled" and product.sku:
            counts.update(named=1, right=int(truth.accepts(product.sku)))


def score_barcodes(task: BarcodeTask, labels: Sequence[Label]) -> Scores:
    counts = Counter[str]()
    for label, image in _photos(labels, "`barcodes`"):
        truths, read = {code.gtin for code in label.barcodes or []}, {code.gtin for code in task(image)}
        counts.update(codes=len(truths), read=len(truths & read), wrong=len(read - truths - set(label.also_visible)))
    return {"photos": len(labels), **_shares(counts, read_rate=("read", "codes")), "wrong_reads": counts["wrong"]}


def score_dates(task: ExpiryTask, labels: Sequence[Label]) -> Scores:
    counts, usable = Counter[str](), [label for label in labels if label.dates is not None]
    for label, image in _photos(usable, "`dates`"):
        truths = label.dates or []
        # Labelled boxes are looser than the print, so a region counts from an IoU of 0.3.
        located = match(as_xyxy(region.box for region in task.locate(image)), as_xyxy(one.box for one in truths), 0.3)
        counts.update(regions=len(truths), located=len(located))
        for truth in truths:
            if truth.text:
                read = task.read(image, Region.of(truth.box).part(top=-LABEL_HEIGHT, bottom=LABEL_HEIGHT)).text
                counts.update(crops=1, crops_right=int(letters(read) == letters(truth.text)))
        if right := {one.date for one in truths if one.kind == "expiry" and one.date}:
            given = {one.date for one in task(image) if one.kind == "expiry" and one.date}
            counts.update(dated=1, right=int(bool(given) and given <= right), wrong=int(bool(given - right)))
    return {"photos": len(usable)} | _shares(
        counts,
        regions_found=("located", "regions"),
        crops_read=("crops_right", "crops"),
        dates_right=("right", "dated"),
        dates_wrong=("wrong", "dated"),
    )


def letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.upper()))


def score_folder(analyzer: Analyzer, task: str, folder: Path, split: str | None = None) -> Scores:
    labels = [label for label in read_labels(folder) if split in (None, label.split)]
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
