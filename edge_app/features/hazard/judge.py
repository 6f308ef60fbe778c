"""The expert's second look at a floor: a small head on its frozen tokens."""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge_app.core.arrays import Array, Image
from edge_app.core.errors import AisledError
from edge_app.inference.expert import DIGEST, Expert, ExpertView, layer_norm
from edge_app.inference.manifest import SHIPPED

HEAD_FILE = "hazard_judge.npz"
LAYERS = ("narrow", "join", "map")
SCENE_WEIGHT = 0.6
"""Logits for each point by which the whole picture is more like the words for a mess than those for a clean store."""
THRESHOLD = 0.5
"""The logit from which the expert alone would call a cell a hazard."""


def joined_tokens(view: ExpertView) -> Array:
    """Layer 8 still knows edges and gloss, and layer 12 knows what a thing is."""
    return np.concatenate([layer_norm(view.layer8), layer_norm(view.layer12)], axis=-1)


class Head:
    """From tokens to logits of spill, debris and floor: a 1x1 convolution, a 3x3 and a 1x1."""

    def __init__(self, path: Path):
        with np.load(path) as stored:
            if (stored["format"], stored["expert"]) != (1, DIGEST):
                raise AisledError(f"{path} is for another expert or a newer aisled; train it again")
            self._layers = {name: (stored[name].astype(np.float32), stored[f"{name}_bias"]) for name in LAYERS}
            self._mess: Array = stored["mess"]

    @classmethod
    def beside(cls, models: Path) -> "Head":
        """The head is made for the expert, not for a quick model, so the shipped one serves any folder without one."""
        return cls((models if (models / HEAD_FILE).exists() else SHIPPED) / HEAD_FILE)

    def _apply(self, layer: str, cells: Array) -> Array:
        weights, bias = self._layers[layer]
        rows, columns = cells.shape[:2]
        result: Array = cells.reshape(rows * columns, -1) @ weights + bias
        return result.reshape(rows, columns, -1)

    def narrowed(self, tokens: Array) -> Array:
        return self._apply("narrow", tokens)

    def logits(self, narrowed: Array) -> Array:
        padded = np.pad(np.maximum(narrowed, 0), ((1, 1), (1, 1), (0, 0)))
        windows = sliding_window_view(padded, (3, 3), axis=(0, 1)).transpose(0, 1, 3, 4, 2)
        return self._apply("map", np.maximum(self._apply("join", windows), 0))

    def messiness(self, pooled: Array) -> float:
        """SigLIP's own opinion. It has seen real floods and wrecks, which no renderer draws well."""
        return float(pooled @ self._mess / np.linalg.norm(pooled))


class Judge:
    """The expert with its head."""

    def __init__(self, expert: Expert, head: Head):
        self._expert, self._head = expert, head

    def __call__(self, image: Image) -> Array:
        """For 14 x 14 cells, how far the logits of spill and of debris lie above the threshold."""
        view = self._expert(image)
        logits = self._head.logits(self._head.narrowed(joined_tokens(view)))
        return logits[..., :2] + np.float32(SCENE_WEIGHT * self._head.messiness(view.pooled) - THRESHOLD)
