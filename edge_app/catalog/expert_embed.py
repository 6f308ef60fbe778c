"""The expert's head for packs: from its tokens to a vector and a grid of cells that shelf wear changes little."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edge_app.catalog.embed import Descriptions, unit
from edge_app.catalog.store import Role
from edge_app.catalog.wear import wear
from edge_app.core.arrays import Array, Image
from edge_app.core.files import sha256_of
from edge_app.core.images import to_bgr
from edge_app.inference.expert import Expert, layer_norm
from edge_app.inference.manifest import SHIPPED

HEAD_FILE = SHIPPED / "pack_head.npz"
"""The head is made for the expert's one set of weights, so it comes with the program and not with a bundle."""
CELLS = 7
"""Cells a side: each is the mean of 2 x 2 tokens."""
_ACROSS = np.array([0.4, 0.9, 1, 1, 1, 0.9, 0.4], np.float32)
CELL_WEIGHTS = np.outer(_ACROSS, _ACROSS).ravel() / _ACROSS.sum() ** 2
"""The rim of a crop counts for less, since it is often the next pack or the shelf. The weights sum to 1."""
COLOUR_LEVELS, COLOUR_SIDE = 6, 16
"""The colour histogram has this many levels a channel, and counts a thumbnail of this many pixels a side."""
WORN_VIEWS, WORN_SIDE = 4, 176
"""Views of a reference beside the clean one, and their pixels a side. Two views lose two points of top-1."""
RECIPE = 1
"""Raise this when `describe_reference` or `wear` changes, so that catalogues embed their references again."""


def colour_histogram(image: Image) -> Array:
    """Each pixel is shared between its nearest bins. The square root keeps one large plain area from ruling."""
    pixels = cv2.resize(image, (COLOUR_SIDE, COLOUR_SIDE), interpolation=cv2.INTER_AREA).reshape(-1, 3, 1)
    in_levels = pixels * np.float32((COLOUR_LEVELS - 1) / 255)
    shares = np.maximum(1 - abs(in_levels - np.arange(COLOUR_LEVELS, dtype=np.float32)), 0)
    blue, green, red = shares.transpose(1, 0, 2)
    counts = blue.T @ (green[:, :, None] * red[:, None]).reshape(len(pixels), -1)
    return np.sqrt(counts.ravel() / len(pixels))  # type: ignore[no-any-return]


def pack_features(expert: Expert, crop: Image) -> tuple[list[Array], Array]:
    """What the head reads: the parts that sum up the whole pack, and the cells of layer 8.

    Layer 8 still knows what is printed where; by layer 12 each token has taken on the meaning of the whole.
    """
    view = expert(crop)
    early, cells, late = (
        tokens.reshape(CELLS, 2, CELLS, 2, -1).mean((1, 3)).reshape(CELLS * CELLS, -1)
        for tokens in (layer_norm(view.layer6), layer_norm(view.layer8), view.layer12)
    )
    return [CELL_WEIGHTS @ early, CELL_WEIGHTS @ late, view.pooled, colour_histogram(crop)], cells


@dataclass(frozen=True)
class PackHead:
    """Two linear maps, each of which damps the directions in which views of one product differ."""

    mean: Array
    projection: Array
    cell_mean: Array
    cell_projection: Array

    @classmethod
    def load(cls, path: Path) -> "PackHead":
        with np.load(path) as arrays:
            return cls(**{name: arrays[name].astype(np.float32) for name in arrays.files})

    def __call__(self, whole: Array, cells: Array) -> Descriptions:
        vectors = (whole - self.mean) @ self.projection
        return Descriptions(unit(vectors), unit((cells - self.cell_mean) @ self.cell_projection))


class ExpertEmbedder:
    """Describes packs as the quick embedder does, far better and at fifty times the cost."""

    role: Role = "expert"

    def __init__(self, expert: Expert, head_file: Path = HEAD_FILE):
        self._expert, self._head = expert, PackHead.load(head_file)
        self.name = f"expert-{expert.digest[:8]}-{sha256_of(head_file)[:8]}-{RECIPE}"

    @classmethod
    def of(cls, expert: Expert | None) -> "ExpertEmbedder | None":
        return cls(expert) if expert else None

    def describe(self, crops: Sequence[Image]) -> Descriptions:
        """There must be at least one crop."""
        parts, cells = zip(*(pack_features(self._expert, crop) for crop in crops), strict=True)
        return self._head(np.stack([np.concatenate(whole) for whole in parts]), np.stack(cells))

    def describe_reference(self, cutout: Image) -> tuple[Array, Array]:
        """The mean vector of the clean picture and some worn views. The cells are the clean picture's, kept sharp."""
        rng = np.random.default_rng(0)
        views = self.describe([to_bgr(cutout), *(wear(cutout, rng, WORN_SIDE) for _ in range(WORN_VIEWS))])
        return unit(views.vectors.mean(0)), views.local[0]
