"""The Python API on larger pictures and fuller shelves."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from edge_app.api import Analyzer
from edge_app.arrays import Image
from edge_app.render.sample_store import SampleStore
from tools.benchmarks.common import PIXELS, SETS, Rows, one_thread, photos, rimi_catalog, scaled, side_by_side


def larger_inputs(data: Path, models: Path | None) -> Rows:
    with rimi_catalog(data, models) as catalog:
        one, two = one_thread(models, catalog), Analyzer(catalog, models=models, threads=2)
        yield "ms by size", *PIXELS
        for name, folder in SETS.items():
            images, task = photos(data / folder, 9), getattr(one, f"{name}_task")
            yield (
                name,
                *(side_by_side([task], [scaled(image, size) for image in images])[0] for size in PIXELS.values()),
            )
        yield ()

        def products(analyzer: Analyzer, image: Image) -> None:
            cv2.setNumThreads(analyzer.bundle.threads)
            analyzer.products(image)

        bay = SampleStore().shelf()
        shelves = {
            "rendered row": [bay[:176].copy()],
            "rimi-snacks": photos(data / "shelf/rimi-snacks"),
            "sku110k": photos(data / "shelf/sku110k", 9),
            "12 rendered bays": [np.tile(bay, (4, 3, 1))],
        }
        yield "shelf", "packs", "ms, 1 thread", "ms, 2 threads", "ratio"
        for name, images in shelves.items():
            works = [partial(products, analyzer) for analyzer in (one, two)]
            slow, quick = side_by_side(works, images, max(20 // len(images), 3))
            yield name, int(np.median([len(one.products(image)) for image in images])), slow, quick, slow / quick
