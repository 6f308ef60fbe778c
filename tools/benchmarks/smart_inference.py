"""The paper's three Smart Inference algorithms beside plain decoding and the shipped rule, on the same network."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np

from edge_app.core.arrays import Array
from edge_app.core.images import read_image, to_grey
from edge_app.features.barcode.decode import softmax, spelt
from edge_app.features.barcode.retail import FIRST_VIEW, MORE_VIEWS, along_the_bars
from edge_app.features.barcode.symbols import STRIP_REACH
from edge_app.features.barcode.task import BarcodeTask
from edge_app.inference.regions import Region
from tools.benchmarks.common import Rows, one_thread
from tools.render.barcodes import strip
from tools.training.labels import read_labels

DOUBTFUL_PLACES = 4


def check_digit_search(logits: Array) -> Iterator[str]:
    """Every valid code among the two likeliest symbols of the least certain places."""
    probabilities = softmax(logits)
    best, second = np.argsort(-probabilities)[:, :2].T
    places = np.argsort(probabilities[range(12), best] - probabilities[range(12), second])[:DOUBTFUL_PLACES]
    for swapped in product((False, True), repeat=DOUBTFUL_PLACES):
        symbols, chosen = best.copy(), places[::-1][list(swapped)]
        symbols[chosen] = second[chosen]
        if code := spelt(symbols.tolist()):
            yield code


def over_views(views: Array) -> list[str]:
    return [code for logits in views for code in check_digit_search(logits)]


METHODS: dict[str, Callable[[Array], list[str]]] = {
    "plain": lambda views: list(filter(None, [spelt(views[0].argmax(1).tolist())])),
    "check-digit search": lambda views: over_views(views[:1])[:1],
    "with four views": lambda views: over_views(views)[:1],
    "with voting": lambda views: [code for code, _ in Counter(over_views(views)).most_common(1)],
}


def compare(data: Path, models: Path | None) -> Rows:
    """On the EAN-13 and UPC-A codes of the `val` photos, and on the photos with no such code."""
    task, counts = one_thread(models).task("barcode"), Counter[tuple[str, str]]()
    for name in ("muenster", "quagga", "zxing", "negatives"):
        for label in read_labels(data / "barcode" / name):
            truths = {code.gtin for code in label.barcodes or []}
            if label.split != "val" or any(code.symbology not in ("EAN13", "UPCA") for code in label.barcodes or []):
                continue
            image, views = read_image(label.image), (FIRST_VIEW, *MORE_VIEWS[:3])
            grey = to_grey(image)
            regions = [along_the_bars(grey, region) for region in task.locate(grey)]
            evidence = [task.retail.evidence(grey, region, views)[0] for region in regions]
            found = {method: {code for one in evidence for code in decode(one)} for method, decode in METHODS.items()}
            for method, codes in (found | {"shipped": {code.gtin for code in task(image)}}).items():
                wrong = codes - truths - set(label.also_visible)
                counts.update(
                    {
                        (method, "codes"): len(truths),
                        (method, "read"): len(codes & truths),
                        (method, "wrong"): len(wrong),
                    }
                )
    yield "method", f"read rate of {counts['plain', 'codes']}", "wrong reads"
    for method in (*METHODS, "shipped"):
        yield method, counts[method, "read"] / counts[method, "codes"], counts[method, "wrong"]
    yield _rendered(task)


def _rendered(task: BarcodeTask, count: int = 8000) -> tuple[object, ...]:
    """Real photos are too few to show a rate of one in a thousand. These strips are as spoilt as training's."""
    rng, (width, height), counts = np.random.default_rng(12345), (512, 32), Counter[str]()
    region = Region.of((0, 0, width, height)).part(-1 / STRIP_REACH, 1 / STRIP_REACH)
    for _ in range(count):
        sample = strip(rng, (width, height))
        truth = spelt(sample["symbols"].tolist()) if sample["kind"] == 0 else None
        read = task.read(to_grey(sample["images"]), region)
        # Only an EAN-13's number is known. Of the other strips, any that is read as an EAN-13 is wrong.
        gtin = next((code.contents.gtin for code in read if truth or code.symbology in ("EAN13", "UPCA")), None)
        counts.update(
            codes=int(bool(truth)), read=int(bool(truth) and gtin == truth), wrong=int(gtin not in (None, truth))
        )
    return f"shipped, on {count} rendered strips", counts["read"] / counts["codes"], counts["wrong"]
