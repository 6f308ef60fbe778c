"""Whether the Edge TPU works. A mismatched library or a USB fault kills the process, so a child tries first."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from edge_app.inference.manifest import Manifest
from edge_app.inference.model import Interpreter, runtime

LIBRARY = "libedgetpu.so.1"
PROBE_SECONDS = 30
"""A USB Coral loads its firmware on first use, and a Pi needs some seconds more to start the child."""


def load_delegate() -> Any:
    return runtime().load_delegate(LIBRARY)


def why_not(folder: Path, manifest: Manifest) -> str | None:
    """The reason that the Edge TPU cannot run these models, or None when it can."""
    if not any(entry.edgetpu for entry in manifest.models.values()):
        return "the models are not compiled for the Edge TPU; `aisled-tools compile` does that"
    try:
        child = subprocess.run(
            [sys.executable, "-m", __name__, folder], capture_output=True, text=True, timeout=PROBE_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        return "the Edge TPU did not answer; plug it in again"
    if child.returncode < 0:
        return f"libedgetpu crashed (signal {-child.returncode}); install a build that matches the runtime"
    if child.returncode:
        return f"no Edge TPU could be opened ({child.stdout.strip()}); check the cable and libedgetpu"
    return None


def _probe(folder: Path) -> None:
    delegate = load_delegate()
    for entry in Manifest.load(folder).models.values():
        if entry.edgetpu:
            Interpreter(entry.edgetpu.read(folder), 1, delegate).run(np.zeros((*entry.size_wh[::-1], 3), np.uint8))


if __name__ == "__main__":
    try:
        _probe(Path(sys.argv[1]))
    except Exception as error:
        print(" ".join(str(error).split()))
        sys.exit(1)
