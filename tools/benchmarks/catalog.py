"""Recognition with each refinement, with products left out, and in large catalogues."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from edge_app.catalog.build import build_catalog
from edge_app.catalog.embed import Embedder, unit
from edge_app.catalog.index import Index
from edge_app.catalog.sources import Source, read_sources
from edge_app.catalog.store import Item, Reference, vectors_of
from edge_app.cli.evaluate import score_folder
from edge_app.core.boxes import as_xyxy
from edge_app.core.images import encode, read_image
from edge_app.features.shelf.scoring import score_shelves
from edge_app.inference.bundle import Bundle
from edge_app.render.paint import recolour
from tools.benchmarks.common import Rows, one_thread, rimi_catalog
from tools.training.labels import read_labels

METRICS = ("top1", "product_recall", "name_precision")


def _fillers(data: Path, count: int) -> list[Source]:
    from tools.training.corpus import whole_packs

    sources = read_sources(data / "shelf/packshots") + read_sources(data / "shelf/packshots-asia")
    for label in read_labels(data / "shelf/freiburg"):
        for number, pack in enumerate(whole_packs(label, 40)):
            sources.append(Source(Item(f"{label.image.stem}-{number}", category="other"), encode(pack, ".png")))
    return sources[:count]


def refinements(data: Path, models: Path | None) -> Rows:
    labels = read_labels(data / "shelf/rimi-snacks")
    with rimi_catalog(data, models) as catalog:
        task = one_thread(models, catalog).task("shelf")
    shipped, index = task.refinements, task.index
    none = replace(shipped, ratio=1, local_weight=0, neighbour_weight=0, category_weight=0)
    yield "refinement", *METRICS
    for name, settings in {
        "none": none,
        "local features": replace(none, local_weight=shipped.local_weight or 0.3),
        "distance ratio": replace(none, ratio=shipped.ratio),
        "neighbouring facings": replace(none, neighbour_weight=shipped.neighbour_weight),
        "shipped": shipped,
    }.items():
        task.refinements = settings
        scores = score_shelves(task, labels)
        yield name, *(scores[metric] for metric in METRICS)

    # Each product in turn is taken out, with those that share its artwork, and its true boxes are read again.
    everything, unknown = list(index.references), []
    for label in labels:
        truths = label.products or []
        seen = task.describe(read_image(label.image), xyxy := as_xyxy(truth.box for truth in truths))
        for number, truth in enumerate(truths):
            if truth.sku and truth.sku_status == "labelled":
                task.index = Index(
                    [one for one in everything if not truth.accepts(one.item.sku)], seen.vectors.shape[1]
                )
                unknown.append(task.name(xyxy, np.ones(len(xyxy)), seen)[number].sku is None)
    yield "left-out products kept unknown", float(np.mean(unknown))


def large_catalogues(data: Path, models: Path | None) -> Rows:
    rimi, embedder = data / "shelf/rimi-snacks", Embedder(Bundle(models).model("embedder"))
    sources = read_sources(rimi)
    sources += _fillers(data, 3200 - len(sources))
    yield "catalogue", "build s", *METRICS
    with tempfile.TemporaryDirectory() as scratch:
        for name, listed in (
            ("83", sources[:83]),
            ("320", sources[:320]),
            ("3,200", sources),
            ("3,200 again", sources),
        ):
            start, path = time.perf_counter(), Path(scratch, str(len(listed)))
            build_catalog(listed, path, embedder)
            seconds, analyzer = time.perf_counter() - start, one_thread(models, path)
            scores = score_folder(analyzer, "shelf", rimi)
            yield name, seconds, *(scores[metric] for metric in METRICS)
        task = analyzer.task("shelf")
    task.refinements = replace(task.refinements, category_weight=0)
    scores = score_shelves(task, read_labels(rimi))
    yield "3,200, no category vote", None, *(scores[metric] for metric in METRICS)

    # Real embeddings of recoloured packs are too slow to make 100,000 of, so real ones are mixed in pairs and jittered.
    rng, real = np.random.default_rng(0), vectors_of(task.index.references)
    crops = [recolour(read_image(source.image), rng) for source in sources[::8]]
    queries = embedder.describe(crops).vectors
    yield ()
    yield "references", "index s", "recall@5", "ms a query"
    for count in (100, 10_000, 100_000):
        one, other = real[rng.integers(len(real), size=(2, count))]
        vectors = unit(one + 0.5 * other + rng.normal(0, 0.02, one.shape)).astype(np.float16)
        start = time.perf_counter()
        index = Index(
            [Reference(Item(str(number)), "", vector.tobytes(), b"") for number, vector in enumerate(vectors)],
            real.shape[1],
        )
        built = time.perf_counter()
        found = index.search(queries, 5)[0]
        ms = (time.perf_counter() - built) * 1000 / len(queries)
        exact = np.argpartition(-queries @ vectors.T.astype(np.float32), 5)[:, :5]
        yield count, built - start, float((found[..., None] == exact[:, None]).any(1).mean()), ms
