"""Make the expert's model file from the shipped graph and the publisher's checkpoint, with NumPy alone."""

import json
import math
import zipfile
from pathlib import Path
from typing import BinaryIO

import numpy as np
from pydantic import BaseModel, TypeAdapter

from edge_app.core.arrays import Array
from edge_app.inference.manifest import SHIPPED

BLUEPRINT = SHIPPED / "expert.zip"
"""The graph without its weights, and the list of the gaps that they fill."""
GRAPH, GAPS = "graph.tflite", "gaps.json"
INT8_LIMIT = 127


class Gap(BaseModel):
    """Where one tensor of the checkpoint goes in the model file. Offsets are in bytes."""

    name: str
    """As in the checkpoint. NAME#2 is the third piece of this shape in the tensor NAME."""
    shape: list[int]
    offset: int
    scales_offset: int | None
    """Where the scales of an int8 weight go. None for one that stays float."""


GAP_LIST = TypeAdapter(list[Gap])


class Checkpoint:
    """A float32 safetensors file, read one tensor at a time so that a small device has the memory for it."""

    def __init__(self, file: BinaryIO, left_out: int = 0):
        """`left_out` is how many bytes this copy lacks, straight after its header."""
        self._file = file
        file.seek(0)
        header_length = int.from_bytes(file.read(8), "little")
        self._tensors = json.loads(file.read(header_length))
        self._start = file.tell() - left_out

    def read(self, gap: Gap) -> Array:
        name, _, piece = gap.name.partition("#")
        length = math.prod(gap.shape) * np.dtype("<f4").itemsize
        self._file.seek(self._start + self._tensors[name]["data_offsets"][0] + int(piece or 0) * length)
        return np.frombuffer(self._file.read(length), "<f4").reshape(gap.shape)


def quantised(weight: Array) -> tuple[Array, Array]:
    """Symmetric int8 values, and the scale of each output channel."""
    scales = abs(weight).max(axis=1) / np.float32(INT8_LIMIT)
    return np.rint(weight / scales[:, None]).astype(np.int8), scales


def write_model(checkpoint: Checkpoint, target: BinaryIO, blueprint: Path = BLUEPRINT) -> None:
    with zipfile.ZipFile(blueprint) as archive:
        target.write(archive.read(GRAPH))
        gaps = GAP_LIST.validate_json(archive.read(GAPS))
    for gap in gaps:
        weight = checkpoint.read(gap)
        if gap.scales_offset is not None:
            weight, scales = quantised(weight)
            target.seek(gap.scales_offset)
            target.write(scales.tobytes())
        target.seek(gap.offset)
        target.write(weight.tobytes())
