"""Compile a folder's models for the Edge TPU, in one command so that they share its cache."""

import re
import shutil
import tempfile
from pathlib import Path

from edge_app.core.errors import AisledError
from edge_app.inference.manifest import Manifest, ModelFile
from tools.conversion.environment import run

NOT_INSTALLED = (
    "edgetpu_compiler is not installed, so the models will run on the CPU; "
    "install it on an x86-64 Linux machine (coral.ai/docs/edgetpu/compiler) and run `aisled-tools compile`"
)
LOG_ROW = re.compile(r"^([A-Z][A-Z0-9_]+)\s+(\d+)\s+(\S.*?)\s*$", re.MULTILINE)
MAPPED = "Mapped to Edge TPU"


def installed() -> bool:
    return shutil.which("edgetpu_compiler") is not None


def compile_models(folder: Path) -> None:
    if not installed():
        raise AisledError(NOT_INSTALLED)
    manifest = Manifest.load(folder)
    # The compiler gives the cache to earlier models first, so the one that is called most leads.
    entries = [entry for _, entry in sorted(manifest.models.items(), key=lambda pair: pair[0] != "embedder")]
    with tempfile.TemporaryDirectory() as scratch:
        files = [folder / entry.cpu.file for entry in entries]
        run(["edgetpu_compiler", "--show_operations", "--out_dir", scratch, *files], "edgetpu_compiler")
        compiled = [Path(scratch, f"{file.stem}_edgetpu.tflite") for file in files]
        for file in compiled:
            log = file.with_suffix(".log")
            rows = LOG_ROW.findall(log.read_text()) if log.exists() else []
            unmapped = [f"{count} {name}: {status}" for name, count, status in rows if status != MAPPED]
            if unmapped or not rows:
                cause = "; ".join(unmapped) or "its log lists no operator"
                raise AisledError(f"{file.name} would not run wholly on the Edge TPU ({cause}); replace those layers")
        for entry, file in zip(entries, compiled, strict=True):
            entry.edgetpu = ModelFile.of(Path(shutil.copy(file, folder)))
    manifest.save(folder)
