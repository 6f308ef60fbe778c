"""The tasks against the same pipelines in float."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from edge_app.core.arrays import Image
from edge_app.core.images import resize, to_bgr
from edge_app.inference.bundle import Bundle
from edge_app.inference.model import Outputs
from tools.benchmarks.common import (
    SETS,
    Rows,
    framed,
    one_thread,
    photos,
    rimi_catalog,
    share_in_models,
    side_by_side,
)


class OnnxNetwork:
    """A model's checkpoint in float on ONNX Runtime, on one thread, behind the interface of the int8 model."""

    threads = 1

    def __init__(self, bundle: Bundle, name: str, _between_calls: object = None):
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
        pictures = (to_bgr(resize(image, self.size_wh)) for image in images)
        blobs = (cv2.dnn.blobFromImage(picture, 1 / 255, swapRB=True) for picture in pictures)
        rows = [self._session.run(None, {"image": blob}) for blob in blobs]
        return {
            output.name: np.concatenate([row[column] for row in rows]).transpose(0, 2, 3, 1)
            for column, output in enumerate(self._session.get_outputs())
        }


def against_float(data: Path, models: Path | None) -> Rows:
    yield "task", "int8 ms", "float ms", "ratio", "share outside the models"
    with rimi_catalog(data, models) as catalog:
        ours, floats = one_thread(models, catalog), one_thread(models, catalog)
        floats.bundle.model = partial(OnnxNetwork, floats.bundle)  # type: ignore[method-assign,assignment]
        for name, folder in SETS.items():
            images = [framed(image, "720p") for image in photos(data / folder, 40)]
            tasks = [analyzer.task(name) for analyzer in (ours, floats)]
            int8, exact = side_by_side(tasks, images)
            yield name, int8, exact, exact / int8, 1 - share_in_models(ours, tasks[0], images)
