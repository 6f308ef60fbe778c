"""The tasks against the same pipelines in float, and on larger inputs."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from edge_app.api import Analyzer
from edge_app.arrays import Image
from edge_app.demo.store import SampleStore
from edge_app.images import encode, resize
from edge_app.inference.bundle import Bundle
from edge_app.inference.model import Outputs
from edge_app.timing import median_ms
from tools.benchmarks.common import Rows, median_over, one_thread, photos, rimi_catalog

SETS = {
    "hazard": "hazard/robot-corridor",
    "shelf": "shelf/rimi-snacks",
    "barcode": "barcode/muenster",
    "expiry": "expiry/thai-retail",
}


class OnnxNetwork:
    """A model's checkpoint in float on ONNX Runtime, on one thread, behind the interface of the int8 model."""

    threads = 1

    def __init__(self, bundle: Bundle, name: str):
        import onnxruntime

        from tools.conversion.convert import export_onnx
        from tools.training.corpus import Corpus
        from tools.training.loop import load_network
        from tools.training.recipe import recipe_for

        entry, options = bundle.manifest.models[name], onnxruntime.SessionOptions()
        self.size_wh, self.thresholds, self.digest = entry.size_wh, entry.thresholds, entry.cpu.sha256
        options.intra_op_num_threads = 1
        network = load_network(
            recipe_for(name.replace("_", "-"), Corpus()), bundle.folder / f"checkpoints/{name}.safetensors"
        )
        with tempfile.TemporaryDirectory() as scratch:
            export_onnx(network, self.size_wh, path := Path(scratch, "model.onnx"))
            self._session = onnxruntime.InferenceSession(path, options)

    def __call__(self, images: Sequence[Image]) -> Outputs:
        blobs = (cv2.dnn.blobFromImage(resize(image, self.size_wh), 1 / 255, swapRB=True) for image in images)
        rows = [self._session.run(None, {"image": blob}) for blob in blobs]
        return {
            output.name: np.concatenate([row[column] for row in rows]).transpose(0, 2, 3, 1)
            for column, output in enumerate(self._session.get_outputs())
        }


def at_720p(image: Image) -> Image:
    scale = (1280 * 720 / image[..., 0].size) ** 0.5
    return resize(image, (round(image.shape[1] * scale), round(image.shape[0] * scale)))


def against_float(data: Path, models: Path | None) -> Rows:
    yield "task", "int8 ms", "float ms", "ratio", "share outside the models"
    with rimi_catalog(data, models) as catalog:
        ours, floats = one_thread(models, catalog), one_thread(models, catalog)
        floats.bundle.model = partial(OnnxNetwork, floats.bundle)  # type: ignore[method-assign,assignment]
        for name, folder in SETS.items():
            images = [at_720p(image) for image in photos(data / folder, 40)]
            task = getattr(ours, f"{name}_task")
            int8, exact = median_over(task, images), median_over(getattr(floats, f"{name}_task"), images)
            before, total = (
                _in_models(ours),
                median_ms(partial(lambda task, images: list(map(task, images)), task, images), 0, 1),
            )
            yield name, int8, exact, exact / int8, 1 - (_in_models(ours) - before) * 500 / total


def _in_models(analyzer: Analyzer) -> float:
    return sum(model.seconds for model in analyzer.bundle.loaded.values())


def scaling(data: Path, models: Path | None) -> Rows:
    with rimi_catalog(data, models) as catalog:
        one, two = one_thread(models, catalog), Analyzer(catalog, models=models, threads=2)
        yield "ms by megapixels", 0.3, 0.9, 2.1, 12
        for name, folder in SETS.items():
            images, task = photos(data / folder, 7), getattr(one, f"{name}_task")
            factors = [(pixels / images[0][..., 0].size) ** 0.5 for pixels in (0.3e6, 0.92e6, 2.07e6, 12e6)]
            yield name, *(median_over(task, [cv2.resize(image, None, fx=f, fy=f) for image in images]) for f in factors)
        yield "shelf by packs in view", "ms, 1 thread", "ms, 2 threads", "ratio"
        bay = SampleStore().shelf()
        for image in (
            bay[:176].copy(),
            bay,
            np.tile(bay, (2, 2, 1)),
            np.tile(bay, (4, 3, 1)),
            photos(data / "shelf/sku110k")[0],
        ):
            slow, quick = (median_ms(partial(analyzer.products, image)) for analyzer in (one, two))
            yield len(one.products(image)), slow, quick, slow / quick
        yield "command", "ms"
        (photo := catalog.with_name("photo.jpg")).write_bytes(encode(bay))
        for command in (
            ["--help"],
            *(["analyze", "--task", name, "--catalog", str(catalog), str(photo)] for name in SETS),
        ):
            run = partial(subprocess.run, [sys.executable, "-m", "edge_app", *command], capture_output=True, check=True)
            yield " ".join(command[:3]), median_ms(run, 0)
