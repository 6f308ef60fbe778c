"""Turn crops and references into vectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_app.catalog.wear import wear
from edge_app.core.arrays import Array, Image
from edge_app.inference.model import Network

RENDERINGS = 24
LOOSE_EVERY = 6
RECIPE = 1
"""Raise this when `describe_reference` or `wear` changes, so that catalogues embed their references again."""


@dataclass(frozen=True)
class Descriptions:
    vectors: Array
    """N x D, of unit length."""
    local: Array
    """N x cells x d, each cell of unit length."""


def unit(vectors: Array) -> Array:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)  # type: ignore[no-any-return]


class Embedder:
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
