"""The expert: the frozen image tower of SigLIP-B/16, in dynamic int8 on the CPU. Its heads belong to the features."""

import ctypes
import mmap
import os
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_app.core.arrays import Array, Image
from edge_app.core.errors import AisledError
from edge_app.core.files import sha256_of
from edge_app.core.images import resize
from edge_app.inference.model import first_use_quietly, runtime

SIDE, PATCH = 224, 16
"""Pixels: the side of the input, and of the square that becomes one token."""
GRID = SIDE // PATCH
WIDTH = 768
"""Numbers in a token."""
LAYER_NORM_EPSILON = 1e-6

DIGEST = "ff66e4ffdc6cd7c8ca5a989cf326807b4a20f87414159edf728f7818d88e54e0"
"""The SHA-256 of the model file. Heads and catalogues are made for this one model."""
FILE_NAME = f"expert-{DIGEST[:12]}.tflite"
SYSTEM_FOLDER = Path("/opt/aisled/expert")
"""Where the install script puts it: every user can read it there, and so can the service in its sandbox."""


def expert_folders() -> list[Path]:
    """Where the expert is looked for. `aisled models fetch` writes to the first, except on a device."""
    if named := os.environ.get("AISLED_EXPERT_DIR"):
        return [Path(named)]
    # Unlike Path.home, this does not fail for a user who has no home, as in many containers.
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    return [cache / "aisled", SYSTEM_FOLDER]


def find_expert(models: Path | None = None) -> Path | None:
    """A fetched copy comes before one in a folder of `models`, so that fetching always mends a damaged one."""
    paths = [folder / FILE_NAME for folder in [*expert_folders(), models] if folder]
    # Unlike Path.is_file, this takes a folder that may not be entered for one that lacks the file.
    return next((path for path in paths if os.access(path, os.R_OK)), None)


@dataclass(frozen=True)
class ExpertView:
    """What the expert makes of one picture. A layer is 14 x 14 tokens of 768 floats, by row and column."""

    layer6: Array
    layer8: Array
    layer12: Array
    """After the tower's final layer norm. The other two are as their layers left them."""
    pooled: Array
    """SigLIP's own embedding: 768 floats."""


class Expert:
    """Safe to share between threads. It looks at one picture at a time, and other threads run on meanwhile."""

    digest = DIGEST

    def __init__(self, path: Path, threads: int = 1):
        try:
            if sha256_of(path) != DIGEST:
                raise AisledError(f"the expert {path} is damaged (its hash is wrong); run `aisled models fetch`")
            # LiteRT's newer CompiledModel would hold Python's lock for the whole call, and so stop every camera.
            interpreter = runtime().Interpreter(model_path=str(path), num_threads=threads)
            with first_use_quietly():
                interpreter.allocate_tensors()
        except OSError as error:
            raise AisledError(f"the expert {path} cannot be read ({error.strerror}); check the disk") from None
        except (ValueError, RuntimeError) as error:
            cause = " ".join(str(error).split())
            raise AisledError(f"the expert does not load ({cause}); it needs ai-edge-litert") from None
        self.seconds = 0.0
        """What callers have spent in the runtime so far."""
        self._run = interpreter.get_signature_runner()
        self._turn = threading.Lock()
        _release_mapped_pages(path)

    @classmethod
    def find(cls, threads: int = 1) -> "Expert | None":
        """None when it has not been fetched."""
        path = find_expert()
        return cls(path, threads) if path else None

    def __call__(self, image: Image) -> ExpertView:
        """A BGR picture of any size, which is squashed to the square input."""
        patches = as_patches(resize(image, (SIDE, SIDE)))
        with self._turn:
            start = time.perf_counter()
            outputs = self._run(patches=patches)
            self.seconds += time.perf_counter() - start
        pooled = outputs.pop("pooled")[0]
        return ExpertView(pooled=pooled, **{name: one.reshape(GRID, GRID, WIDTH) for name, one in outputs.items()})


def as_patches(square: Image) -> Array:
    """A row for each patch: its red, green and blue planes, from -1 to 1."""
    by_patch = square[..., ::-1].reshape(GRID, PATCH, GRID, PATCH, 3).transpose(0, 2, 4, 1, 3)
    return by_patch.reshape(GRID * GRID, -1) / np.float32(127.5) - np.float32(1)


def layer_norm(tokens: Array) -> Array:
    """Each token with zero mean and unit variance. There is no learnt scale or shift."""
    centred = tokens - tokens.mean(axis=-1, keepdims=True)
    return centred / np.sqrt(centred.var(axis=-1, keepdims=True) + LAYER_NORM_EPSILON)  # type: ignore[no-any-return]


def _release_mapped_pages(path: Path) -> None:
    """XNNPACK has packed its own copy of the weights, so the file's 97 MB need not stay resident too.

    The mapping is read-only: the few pages that are still used come back from the file.
    """
    maps = Path("/proc/self/maps")
    for line in maps.read_text().splitlines() if maps.exists() else []:
        if line.endswith(f" {path.resolve()}"):
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)
