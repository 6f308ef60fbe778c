"""The Python API on larger pictures and fuller shelves."""

from pathlib import Path

import numpy as np

from edge_app.api import Analyzer
from edge_app.render.sample_store import SampleStore
from tools.benchmarks.common import SETS, SIZES, Rows, framed, one_thread, photos, rimi_catalog, side_by_side


def larger_inputs(data: Path, models: Path | None) -> Rows:
    with rimi_catalog(data, models) as catalog:
        one, two = one_thread(models, catalog), Analyzer(catalog, models=models, threads=2, expert=False)
        yield "ms by size", *SIZES
        for name, folder in SETS.items():
            images, task = photos(data / folder, 24), one.task(name)
            yield (
                name,
                *(side_by_side([task], [framed(image, size) for image in images])[0] for size in SIZES),
            )
        yield ()

        bay = SampleStore().shelf()
        shelves = {
            "rendered row": [bay[:176].copy()],
            "rimi-snacks": photos(data / "shelf/rimi-snacks"),
            "sku110k": photos(data / "shelf/sku110k", 9),
            "12 rendered bays": [np.tile(bay, (4, 3, 1))],
        }
        yield "shelf", "packs", "ms, 1 thread", "ms, 2 threads", "ratio"
        for name, images in shelves.items():
            slow, quick = side_by_side([one.products, two.products], images, max(40 // len(images), 5))
            yield name, int(np.median([len(one.products(image)) for image in images])), slow, quick, slow / quick
