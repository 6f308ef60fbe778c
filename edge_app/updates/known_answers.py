"""The known-answer test: the models must give on the device what they gave on the desktop."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from edge_app.catalog.embed import Embedder, unit
from edge_app.core.errors import AisledError
from edge_app.core.images import read_image
from edge_app.inference.bundle import Bundle

PICTURE, ANSWERS = "question.png", "answers.json"
KEPT_VALUES = 4096
LEAST_COSINE = 0.9
"""Runtimes round differently, so answers are compared, not equal."""
SECONDS = 300


def answers_of(folder: Path, cpu_because: str | None) -> dict[str, list[float]]:
    bundle, picture, answers = Bundle(folder, 1, cpu_because), read_image(folder / PICTURE), {}
    for name in bundle.manifest.models:
        for output, values in bundle.model(name)([picture]).items():
            centred = (values - values.mean((1, 2), keepdims=True) * (values[0, ..., 0].size > 1)).ravel()
            answers[f"{name} {output}"] = centred[:: len(centred) // KEPT_VALUES | 1].astype(float).round(3).tolist()
    return answers


def embedder_name(folder: Path | None) -> str:
    return Embedder(Bundle(folder, 1, "only its name is needed").model("embedder")).name


def check_answers(folder: Path, use_edgetpu: bool) -> None:
    """In a child process, since a bad model can take the process with it."""
    command = [sys.executable, "-m", __name__, str(folder), *["edgetpu"] * use_edgetpu]
    try:
        child = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise AisledError("the bundle's models hang on this device; convert them again") from None
    if child.returncode:
        cause = child.stdout.strip() or f"the test ended with status {child.returncode}"
        raise AisledError(f"the bundle fails its known-answer test ({cause}); convert and pack the models again")


def _check(folder: Path, use_edgetpu: bool) -> None:
    expected = json.loads((folder / ANSWERS).read_bytes())
    for cpu_because in ["the CPU is always the fallback", *[None] * use_edgetpu]:
        for name, values in answers_of(folder, cpu_because).items():
            if (
                len(values) != len(expected.get(name, []))
                or unit(np.array(values)) @ unit(np.array(expected[name])) < LEAST_COSINE
            ):
                raise AisledError(f"{name} differs")


if __name__ == "__main__":
    try:
        _check(Path(sys.argv[1]), "edgetpu" in sys.argv[2:])
    except AisledError as error:
        print(error)
        sys.exit(1)
