"""The packs of one scene, for every feature that asks."""

import numpy as np

from edge_app.core.arrays import Array, Box, Image
from edge_app.core.boxes import as_xyxy, coverage
from edge_app.core.scene import Scene
from edge_app.features.shelf.findings import Product
from edge_app.features.shelf.looks import Look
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
        self._looks: dict[int, Look] = {}

    def looks(self, indices: Array) -> list[Look]:
        """`indices` are places in `layout`."""
        if new := [index for index in indices.tolist() if index not in self._looks]:
            looks = self._task.look(self._image, self.layout.xyxy[new], self.layout.scores[new])
            self._looks.update(zip(new, looks, strict=True))
        return [self._looks[index] for index in indices.tolist()]

    def under(self, box: Box) -> tuple[Product, Array] | None:
        """The surest pack that holds a box, by its quick name, and its vector."""
        mine, xyxy = as_xyxy([box]), self.layout.xyxy
        holds = (coverage(mine, xyxy)[0] > ON_THE_PACK) & (coverage(xyxy, mine)[:, 0] < LABEL_SHARE)
        if not (holds.any() and self._task.can_name):
            return None
        looks = self.looks(np.flatnonzero(holds)[:1])
        return self._task.name(looks)[0], looks[0].vector


def packs_in(scene: Scene, task: ShelfTask) -> Packs:
    return scene.once(Packs, task)
