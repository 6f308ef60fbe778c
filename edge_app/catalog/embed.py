"""Turn crops and references into vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from edge_app.catalog.store import Description, Role
from edge_app.catalog.wear import wear
from edge_app.core.arrays import Array, Image
from edge_app.core.errors import AisledError
from edge_app.inference.model import Network

RENDERINGS = 24
"""Worn views of each reference. Their mean hardly moves with more."""
LOOSE_EVERY = 6
"""One view in this many is framed as a hand-held photo, for `analyze --crop`."""
RECIPE = 1
"""Raise this when `describe_reference` or `wear` changes, so that catalogues embed their references again."""
LOCAL_SCALE = 127
"""A cell of unit length is stored in signed bytes, multiplied by this."""


@dataclass(frozen=True)
class Descriptions:
    """What an embedder makes of some crops."""

    vectors: Array
    """N x D, of unit length."""
    local: Array
    """N x cells x d, each cell of unit length."""

    def __getitem__(self, rows: slice | Array | list[int]) -> "Descriptions":
        return Descriptions(self.vectors[rows], self.local[rows])

    @classmethod
    def joined(cls, parts: Sequence["Descriptions"]) -> "Descriptions":
        return cls(np.concatenate([one.vectors for one in parts]), np.concatenate([one.local for one in parts]))


def unit(vectors: Array) -> Array:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)  # type: ignore[no-any-return]


class AnyEmbedder(Protocol):
    """The quick embedder or the expert's."""

    role: Role
    name: str
    """It changes whenever the vectors would, so that those of two embedders are never compared."""

    def describe(self, crops: Sequence[Image]) -> Descriptions: ...

    def describe_reference(self, cutout: Image) -> tuple[Array, Array]:
        """The vector and the local cells of a BGRA cut-out."""


class Embedder:
    """The quick embedder: a small int8 model that describes every pack, in about a millisecond each."""

    role: Role = "quick"

    def __init__(self, network: Network):
        self.network = network
        self.name = f"{network.digest[:16]}-{RECIPE}"

    def describe(self, crops: Sequence[Image]) -> Descriptions:
        outputs = self.network(crops)
        count, rows, columns, depth = outputs["local"].shape
        return Descriptions(
            unit(outputs["vector"].reshape(count, max(outputs["vector"].shape[1:]))),
            unit(outputs["local"].reshape(count, rows * columns, depth)),
        )

    def describe_reference(self, cutout: Image) -> tuple[Array, Array]:
        """The mean over shelf-worn renderings, which lies far nearer to real crops than the studio photo does."""
        rng, side = np.random.default_rng(0), self.network.size_wh[0]
        worn = self.describe([wear(cutout, rng, side, loose=index % LOOSE_EVERY == 0) for index in range(RENDERINGS)])
        return unit(worn.vectors.mean(0)), unit(worn.local.mean(0))


def describe_cutout(embedder: AnyEmbedder, digest: str, webp: bytes | None) -> Description:
    """Always from the stored cut-out, so that embedding again gives what a fresh build gives."""
    cutout = cv2.imdecode(np.frombuffer(webp, np.uint8), cv2.IMREAD_UNCHANGED) if webp else None
    if cutout is None:
        raise AisledError("a picture in the catalogue is damaged; delete the catalogue and build it again")
    if cutout.shape[2] == 3:
        cutout = cv2.cvtColor(cutout, cv2.COLOR_BGR2BGRA)
    vector, local = embedder.describe_reference(cutout)
    return Description(
        digest,
        embedder.role,
        embedder.name,
        aspect=cutout.shape[1] / cutout.shape[0],
        outlined=bool(cutout[..., 3].min() < 255),
        vector=vector.astype("<f2").tobytes(),
        local=np.rint(local * LOCAL_SCALE).astype(np.int8).tobytes(),
    )
