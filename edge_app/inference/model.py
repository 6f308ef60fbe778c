"""One int8 TFLite model, on the CPU or an Edge TPU."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import cv2
import numpy as np

from edge_app.core.arrays import Array, Image
from edge_app.core.errors import AisledError
from edge_app.core.images import resize
from edge_app.inference.manifest import ModelEntry

Outputs = dict[str, Array]
CROP_PIXELS = 128 * 128
"""Up to this size, threads that share one picture spend their time waiting for each other."""
LOGIT_LIMIT = 30
"""Beyond this a sigmoid is 0 or 1 anyway, and the exponential would overflow."""
_FIRST_USE = threading.Lock()


class Network(Protocol):
    """What a task needs of a model. The converter puts a float network in its place to compare the two."""

    size_wh: tuple[int, int]
    thresholds: dict[str, float]
    digest: str
    threads: int

    def __call__(self, images: Sequence[Image]) -> Outputs:
        """Resize each BGR or grey image and run it alone. Outputs are float, by name, as N x H x W x C."""


def runtime() -> ModuleType:
    for package in ("ai_edge_litert", "tflite_runtime"):
        try:
            return import_module(f"{package}.interpreter")
        except ImportError:
            continue
    raise AisledError("no TFLite runtime is installed; run `pip install ai-edge-litert`")


@contextmanager
def first_use_quietly() -> Iterator[None]:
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
    """One copy of a model in the runtime, with its buffers. Not safe to share between threads."""

    def __init__(self, content: bytes, threads: int, delegate: Any = None, tensors: Mapping[str, str] | None = None):
        """`tensors` gives the name of each output's tensor, for a model that has no signature to do so."""
        self._interpreter = runtime().Interpreter(
            model_content=content, num_threads=threads, experimental_delegates=[delegate] if delegate else None
        )
        with first_use_quietly():
            self._interpreter.allocate_tensors()
        pixels = self._interpreter.get_input_details()[0]
        self._input, self._is_signed = self._interpreter.tensor(pixels["index"]), pixels["dtype"] == np.int8
        # The order of a model's outputs changes with each conversion and compilation; their names do not.
        self.outputs: dict[str, dict[str, Any]]
        if tensors:
            found = {detail["name"]: detail for detail in self._interpreter.get_output_details()}
            for lacking in set(tensors.values()) - found.keys():
                raise ValueError(f"it has no output named {lacking}")
            self.outputs = {name: found[tensor] for name, tensor in tensors.items()}
        else:
            self.outputs = self._interpreter.get_signature_runner().get_output_details()
        self.results = [self._interpreter.tensor(detail["index"]) for detail in self.outputs.values()]

    def run(self, image: Image) -> float:
        """Returns the seconds that the runtime took."""
        self._fill(self._input()[0].view(np.uint8), image)
        start = time.perf_counter()
        self._interpreter.invoke()
        return time.perf_counter() - start

    def _fill(self, pixels: Array, image: Image) -> None:
        """The input is RGB bytes at a scale of 1/255. A signed one counts from -128, which flips each top bit."""
        cv2.cvtColor(image, cv2.COLOR_GRAY2RGB if image.ndim == 2 else cv2.COLOR_BGR2RGB, pixels)
        if self._is_signed:
            pixels ^= 0x80


def output_tensors(content: bytes) -> dict[str, str]:
    """The tensor of each output of a CPU model. The Edge TPU's compiler keeps these names, and drops the signature."""
    return {name: detail["name"] for name, detail in Interpreter(content, 1).outputs.items()}


class Model:
    """Safe to share between threads. A whole frame runs on all threads, and crops run one a thread."""

    def __init__(
        self,
        content: bytes,
        entry: ModelEntry,
        threads: int = 1,
        delegate: Any = None,
        between_calls: Callable[[], object] = lambda: None,
        compiled: bytes = b"",
    ):
        """`content` is the CPU model. With a `delegate`, the `compiled` one runs in its place."""
        tensors = None
        if delegate:
            content, tensors = compiled, output_tensors(content)
        self.size_wh, self.thresholds, self.digest = entry.size_wh, entry.thresholds, entry.cpu.sha256
        self.threads = 1 if delegate else threads
        self.seconds = 0.0
        """What callers have spent in the runtime so far."""
        self._between_calls = between_calls
        self._copies = self.threads if math.prod(self.size_wh) <= CROP_PIXELS else 1
        self._new_interpreter = partial(Interpreter, content, self.threads // self._copies, delegate, tensors)
        self._idle = [self._new_interpreter()]
        self._turns = threading.Semaphore(self._copies)
        self._outputs = self._idle[0].outputs
        self._helpers = ThreadPoolExecutor(max(self._copies - 1, 1), "model")

    def __call__(self, images: Sequence[Image]) -> Outputs:
        outputs = {name: np.empty((len(images), *one["shape"][1:]), np.float32) for name, one in self._outputs.items()}
        work = partial(self._work, enumerate(images), list(outputs.values()))
        helpers = [self._helpers.submit(work) for _ in range(min(self._copies, len(images)) - 1)]
        seconds = work()
        self.seconds += seconds
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        for name, output in outputs.items():
            scale, zero = self._outputs[name]["quantization"]
            output -= zero
            output *= scale
        return outputs

    def _work(self, waiting: Iterator[tuple[int, Image]], outputs: list[Array]) -> float:
        """Take images from the iterator that all threads share, until none is left. Returns the runtime's seconds."""
        seconds = 0.0
        with self._turns:
            try:
                interpreter = self._idle.pop()
            except IndexError:
                interpreter = self._new_interpreter()
            try:
                for row, image in waiting:
                    self._between_calls()
                    seconds += interpreter.run(resize(image, self.size_wh))
                    for output, result in zip(outputs, interpreter.results, strict=True):
                        output[row] = result()[0]
            finally:
                self._idle.append(interpreter)
        return seconds


def sigmoid(logits: Array) -> Array:
    return 1 / (1 + np.exp(-logits.clip(-LOGIT_LIMIT, LOGIT_LIMIT)))  # type: ignore[no-any-return]
