"""Float against int8, on raw outputs and on the task's own metrics."""

import tempfile
from pathlib import Path

from torch import nn

from edge_app.arrays import Array
from edge_app.catalog.build import build_catalog
from edge_app.catalog.library import Library
from edge_app.catalog.sources import read_sources
from edge_app.errors import AisledError
from edge_app.evaluation import Scores, score_hazards, score_shelves
from edge_app.hazard.task import HazardTask
from edge_app.inference.bundle import Bundle
from edge_app.inference.manifest import ModelEntry, ModelFile
from edge_app.inference.model import Model, Network
from edge_app.labels import read_labels
from edge_app.shelf.embed import Embedder, unit
from edge_app.shelf.task import ShelfTask
from tools.conversion.float_network import FloatNetwork

LEAST_COSINE = 0.8


def _score(bundle: Bundle, name: str, network: Network, folder: Path) -> Scores:
    labels = read_labels(folder)
    if name == "hazard":
        return score_hazards(HazardTask(network), labels)
    detector, embedder = (network if name == part else bundle.model(part) for part in ("detector", "embedder"))
    with tempfile.TemporaryDirectory() as scratch:
        catalog = Path(scratch, "catalog") if name == "embedder" and (folder / "catalog.csv").exists() else None
        if catalog:
            build_catalog(read_sources(folder), catalog, Embedder(embedder))
        index = Library(Embedder(embedder), catalog).index()
    return score_shelves(ShelfTask(detector, Embedder(embedder), index), labels)


def output_cosines(module: nn.Module, content: bytes, images: Array) -> dict[str, float]:
    """Refuses a model that conversion has broken, which it can do without any error."""
    size_wh = images.shape[2], images.shape[1]
    entry = ModelEntry(cpu=ModelFile(file="trial.tflite", sha256=""), size_wh=size_wh, thresholds={})
    exact, rounded = FloatNetwork(module, size_wh)(list(images)), Model(content, entry)(list(images))
    cosines = {}
    for name in exact:
        one, other = (outputs[name].reshape(len(images), -1) for outputs in (exact, rounded))
        # Centred, or a large shared offset would hide the damage.
        cosines[name] = round(float((unit(one - one.mean(0)) * unit(other - one.mean(0))).sum(1).mean()), 4)
    if min(cosines.values()) < LEAST_COSINE:
        raise AisledError(
            f"the int8 model differs too much from the checkpoint ({cosines}); train it longer, or calibrate on more"
        )
    return cosines


def task_scores(models: Path, name: str, module: nn.Module, folder: Path) -> dict[str, Scores]:
    bundle = Bundle(models, cpu_because="parity is measured on the CPU")
    int8 = bundle.model(name)
    networks: dict[str, Network] = {"float": FloatNetwork(module, int8.size_wh, int8.thresholds), "int8": int8}
    return {
        kind: {metric: round(value, 3) for metric, value in _score(bundle, name, network, folder).items()}
        for kind, network in networks.items()
    }
