"""The packs of one scene, for every feature that asks."""

import numpy as np

from edge_app.catalog.embed import Descriptions
from edge_app.core.arrays import Array, Box, Image
from edge_app.core.boxes import as_xyxy, coverage
from edge_app.core.scene import Scene
from edge_app.features.shelf.findings import Product
from edge_app.features.shelf.task import ShelfTask

ON_THE_PACK = 0.8
"""A code or a date lies on a pack when the pack's box holds this share of it."""
LABEL_SHARE = 0.5
"""A box that a code or a date fills by more than this share is its label, not its pack."""


class Packs:
    """The packs of one frame. They are located once, and each is described at most once and only when asked for."""

    def __init__(self, image: Image, task: ShelfTask):
        self._image, self._task = image, task
        self.layout = task.locate(image)
        self._described: dict[int, tuple[Array, Array]] = {}

    def describe(self, indices: Array) -> Descriptions:
        """`indices` are places in `layout`, one at least."""
        if new := [index for index in indices.tolist() if index not in self._described]:
            seen = self._task.describe(self._image, self.layout.xyxy[new])
            self._described.update(zip(new, zip(seen.vectors, seen.local, strict=True), strict=True))
        vectors, local = zip(*(self._described[index] for index in indices.tolist()), strict=True)
        return Descriptions(np.array(vectors), np.array(local))

    def name(self, indices: Array) -> list[Product]:
        return self._task.name(self.layout.xyxy[indices], self.layout.scores[indices], self.describe(indices))

    def under(self, box: Box) -> tuple[Product, Array] | None:
        """The surest pack that holds a box, and its vector."""
        mine, xyxy = as_xyxy([box]), self.layout.xyxy
        holds = (coverage(mine, xyxy)[0] > ON_THE_PACK) & (coverage(xyxy, mine)[:, 0] < LABEL_SHARE)
        if not len(first := np.flatnonzero(holds)[:1]):
            return None
        return self.name(first)[0], self.describe(first).vectors[0]


def packs_in(scene: Scene, task: ShelfTask) -> Packs:
    return scene.once(Packs, task)
