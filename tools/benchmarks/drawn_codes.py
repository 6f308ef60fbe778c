"""Thousands of drawn codes of every symbology: real photos are too few to show one wrong read in a thousand."""

from collections import Counter
from pathlib import Path

import numpy as np

from edge_app.features.barcode.task import BarcodeTask
from tools.benchmarks.common import Rows, one_thread
from tools.render.code_labels import code_photo
from tools.render.symbologies import FORMATS, random_symbol

EACH = 2000


def outcome(task: BarcodeTask, name: str, seed: int) -> str:
    """`read`, `missed`, `twice`, or `wrong` if any finding has another GTIN, date or batch than was drawn."""
    rng = np.random.default_rng([list(FORMATS).index(name), seed])
    symbol = random_symbol(rng, name)
    found = task(code_photo(rng, name, symbol))
    if any((code.gtin, code.expiry, code.batch) != (symbol.gtin, symbol.expiry, symbol.batch) for code in found):
        return "wrong"
    return "twice" if len(found) > 1 else "read" if found else "missed"


def every_symbology(_data: Path, models: Path | None) -> Rows:
    task = one_thread(models).task("barcode")
    yield f"symbology, {EACH} of each", "read rate", "wrong", "reported twice"
    for name in FORMATS:
        counts = Counter(outcome(task, name, seed) for seed in range(EACH))
        yield name, counts["read"] / EACH, counts["wrong"], counts["twice"]
