"""From a checkpoint to an int8 model in a folder of models."""

import shutil
import tempfile
import tomllib
import warnings
from itertools import count, islice
from pathlib import Path

import cv2
import numpy as np
import torch
from pydantic import BaseModel
from torch import nn

from edge_app.core.arrays import Array
from edge_app.inference.manifest import FORMAT, MANIFEST, SHIPPED, Manifest, ModelEntry, ModelFile
from tools.conversion.environment import converter_python, run
from tools.conversion.operators import check_operators
from tools.training.recipe import Recipe

_TOOLS = Path(__file__).parents[1]
CALIBRATION = _TOOLS / "calibration" if (_TOOLS / "calibration").is_dir() else _TOOLS.parent / "calibration"


class Calibration(BaseModel, extra="forbid"):
    samples: int
    seed: int
    parity_sets: list[str]
    thresholds: dict[str, float]

    @classmethod
    def of(cls, model: str) -> "Calibration":
        return cls.model_validate(tomllib.loads((CALIBRATION / f"{model}.toml").read_text()))


def representative_images(recipe: Recipe, samples: int, seed: int) -> Array:
    """BGR training pictures; those smaller than the model's input are repeated to fill it."""
    width, height = recipe.size_wh
    drawn = (image for step in count() for image in recipe.batch(np.random.default_rng([seed, step]))["images"])
    return np.stack([
        cv2.copyMakeBorder(image, 0, height - image.shape[0], 0, width - image.shape[1], cv2.BORDER_WRAP)
        for image in islice(drawn, samples)
    ])  # fmt: skip


def export_onnx(network: nn.Module, size_wh: tuple[int, int], path: Path) -> None:
    example = torch.zeros(1, 3, *size_wh[::-1])
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        names = list(network.eval()(example))
        torch.onnx.export(
            network, (example,), path, input_names=["image"], output_names=names, opset_version=17, dynamo=False
        )


def to_int8(network: nn.Module, images: Array) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        export_onnx(network, (images.shape[2], images.shape[1]), Path(scratch, "model.onnx"))
        rgb = images[..., ::-1].copy()
        rgb[0, 0, :2] = ((0,), (255,))  # fixes the input's scale at 1/255
        np.save(Path(scratch, "samples.npy"), rgb)
        run([converter_python(), "-I", Path(__file__).with_name("quantise.py")], "conversion", Path(scratch))
        content = Path(scratch, "model.tflite").read_bytes()
    check_operators(content)
    return content


def install(folder: Path, recipe: Recipe, content: bytes, thresholds: dict[str, float]) -> None:
    """A new folder starts as a copy of the shipped models, so that it is complete."""
    if not (folder / MANIFEST).exists():
        folder.mkdir(parents=True, exist_ok=True)
        for path in [*SHIPPED.glob("*.tflite"), SHIPPED / MANIFEST]:
            shutil.copy(path, folder)
    manifest, path = Manifest.load(folder), folder / f"{recipe.model}.tflite"
    path.write_bytes(content)
    manifest.models[recipe.model] = ModelEntry(cpu=ModelFile.of(path), size_wh=recipe.size_wh, thresholds=thresholds)
    manifest.format = FORMAT
    manifest.save(folder)
