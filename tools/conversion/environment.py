"""The converter's locked environment. onnx2tf pins NumPy 1, so it cannot share one with the rest."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from edge_app.core.errors import AisledError

LOCK = Path(__file__).with_name("requirements.lock")


def run(command: list[str | Path], doing: str, folder: Path | None = None) -> str:
    result = subprocess.run(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if result.returncode:
        raise AisledError(f"{doing} failed:\n{result.stdout[-2000:]}")
    return result.stdout


def converter_python() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    home = cache / "aisled" / f"converter-{hashlib.sha256(LOCK.read_bytes()).hexdigest()[:12]}"
    python, ready = home / "bin" / "python", home / "ready"
    if not ready.exists():
        base = sys.executable if sys.version_info[:2] == (3, 11) else shutil.which("python3.11")
        if not base:
            raise AisledError("the converter's packages need Python 3.11; install it as `python3.11`")
        print(f"Installing the converter (about 2 GB, once) in {home}", file=sys.stderr)
        run([base, "-m", "venv", "--clear", home], "making the converter's environment")
        run([python, "-m", "pip", "install", "--no-deps", "--no-compile", "-r", LOCK], "installing the converter")
        ready.touch()
    return python
