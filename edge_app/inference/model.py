"""One int8 TFLite model, on the CPU or an Edge TPU."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import cv2
import numpy as np

from edge_app.arrays import Array, Image
from edge_app.errors import AisledError
from edge_app.images import resize
from edge_app.inference.manifest import ModelEntry

Outputs = dict[str, Array]
_FIRST_USE = threading.Lock()


class Network(Protocol):
    """What a task needs of a model. The converter puts a float network in its place to compare the two."""

    size_wh: tuple[int, int]
    thresholds: dict[str, float]
    digest: str
    threads: int

    def __call__(self, images: Sequence[Image]) -> Outputs:
        """Resize each image to the input and run it alone. Outputs are float, by name, as N x H x W x C."""


def runtime() -> ModuleType:
    for package in ("ai_edge_litert", "tflite_runtime"):
        try:
            return import_module(f"{package}.interpreter")
        except ImportError:
            continue
    raise AisledError("no TFLite runtime is installed; run `pip install ai-edge-litert`")


@contextmanager
def _first_use_quietly() -> Iterator[None]:
    """The runtime announces XNNPACK on standard error, once, and has no setting to stop it."""
    if not _FIRST_USE.acquire(blocking=False):
        yield
        return
    with os.fdopen(os.dup(2), "wb") as saved, Path(os.devnull).open("wb") as void:
        os.dup2(void.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved.fileno(), 2)


class Interpreter:
    """Not safe to share between threads."""

    def __init__(self, content: bytes, threads: int, delegate: Any = None):
        self._interpreter = runtime().Interpreter(
            model_content=content, num_threads=threads, experimental_delegates=[delegate] if delegate else None
        )
        with _first_use_quietly():
            self._interpreter.allocate_tensors()
        self.seconds = 0.0
        self._input = self._interpreter.tensor(self._interpreter.get_input_details()[0]["index"])
        # The order of a model's outputs changes from one conversion to the next; their signature names do not.
        self.outputs: dict[str, dict[str, Any]] = self._interpreter.get_signature_runner().get_output_details()

    def run(self, image: Image) -> list[Array]:
        """The input is RGB bytes at a scale of 1/255, so pixels go in as they are."""
        cv2.cvtColor(image, cv2.COLOR_BGR2RGB, self._input()[0])
        start = time.perf_counter()
        self._interpreter.invoke()
        self.seconds += time.perf_counter() - start
        return [self._interpreter.get_tensor(detail["index"]) for detail in self.outputs.values()]


class Model:
    """Safe to share between threads. A few images run one by one on all threads, and many run one a thread."""

    def __init__(
        self,
        content: bytes,
        entry: ModelEntry,
        threads: int = 1,
        delegate: Any = None,
        between_calls: Callable[[], object] = lambda: None,
    ):
        self.size_wh, self.thresholds, self.digest = entry.size_wh, entry.thresholds, entry.cpu.sha256
        self.threads = 1 if delegate else threads
        self._pool_seconds = 0.0
        self._content, self._between_calls = content, between_calls
        self._wide, self._wide_lock = Interpreter(content, self.threads, delegate), threading.Lock()
        self._pool, self._own = ThreadPoolExecutor(self.threads, "model"), threading.local()

    def __call__(self, images: Sequence[Image]) -> Outputs:
        start = time.perf_counter()
        spread = self.threads > 1 and len(images) >= 2 * self.threads
        rows = list(self._pool.map(self._run_narrow, images) if spread else map(self._run_wide, images))
        self._pool_seconds += (time.perf_counter() - start) * spread
        outputs = {}
        for column, (name, detail) in enumerate(self._wide.outputs.items()):
            scale, zero = detail["quantization"]
            raw = np.array([row[column][0] for row in rows], np.float32).reshape(-1, *detail["shape"][1:])
            outputs[name] = (raw - zero) * np.float32(scale)
        return outputs

    @property
    def seconds(self) -> float:
        """Spent in the runtime so far. Work spread over threads counts whole, with its resizing."""
        return self._wide.seconds + self._pool_seconds

    def _run_wide(self, image: Image) -> list[Array]:
        self._between_calls()
        image = resize(image, self.size_wh)
        with self._wide_lock:
            return self._wide.run(image)

    def _run_narrow(self, image: Image) -> list[Array]:
        self._between_calls()
        if not hasattr(self._own, "interpreter"):
            self._own.interpreter = Interpreter(self._content, 1)
        interpreter: Interpreter = self._own.interpreter
        return interpreter.run(resize(image, self.size_wh))


def sigmoid(logits: Array) -> Array:
    return 1 / (1 + np.exp(-logits.clip(-30, 30)))  # type: ignore[no-any-return]
