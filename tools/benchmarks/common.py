import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2

from edge_app.api import Analyzer
from edge_app.arrays import Image
from edge_app.catalog.build import build_catalog
from edge_app.catalog.sources import read_sources
from edge_app.images import read_image
from edge_app.inference.bundle import Bundle
from edge_app.labels import read_labels
from edge_app.shelf.embed import Embedder

Rows = Iterator[tuple[object, ...]]


def photos(folder: Path, most: int = 1000) -> list[Image]:
    labels = read_labels(folder)
    return [read_image(label.image) for label in labels[:: -(-len(labels) // most)]]


def median_over(work: Callable[[Image], object], images: Sequence[Image]) -> float:
    """Milliseconds a picture."""
    work(images[0])
    times = []
    for image in images:
        start = time.perf_counter()
        work(image)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


@contextmanager
def rimi_catalog(data: Path, models: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "rimi.catalog")
        build_catalog(read_sources(data / "shelf/rimi-snacks"), path, Embedder(Bundle(models).model("embedder")))
        yield path


def one_thread(models: Path | None, catalog: Path | None = None) -> Analyzer:
    cv2.setNumThreads(1)
    return Analyzer(catalog, models=models, threads=1, date_order="dmy")
