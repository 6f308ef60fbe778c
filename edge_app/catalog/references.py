"""From a product's pictures to what is searched. A crop of a shelf is blended into its product's studio picture.

As a reference of its own, such a crop would attract every other crop of that store: they share its light, its camera
and its shelves.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_app.catalog.embed import unit
from edge_app.catalog.store import Description, Item
from edge_app.core.arrays import Array

CROP_WEIGHT = 0.6
"""What a product's crops count for together, beside 1 for its studio picture."""
CROP_HANDICAP = 0.86
"""The length of a vector with a crop in it. At 1, it wins packs from look-alikes that have no crop yet."""


@dataclass(frozen=True, slots=True)
class Picture:
    """One picture of a product, as one embedder described it."""

    description: Description
    added_on_device: bool = False


@dataclass(frozen=True, slots=True)
class Reference:
    """One entry of an index: a studio picture with the crops that were blended into it, or crops alone."""

    item: Item
    digest: str
    """Of its first picture."""
    vector: bytes
    """In half precision."""
    local: bytes
    """The cells of the studio picture, if there is one."""
    aspect: float | None = None
    crop_locals: tuple[bytes, ...] = ()
    """The cells of each crop."""


def vectors_of(references: Sequence[Reference | Description]) -> Array:
    halves = np.frombuffer(b"".join(one.vector for one in references), "<f2")
    return halves.reshape(len(references), -1 if references else 0).astype(np.float32)


def references_of(item: Item, pictures: Sequence[Picture]) -> list[Reference]:
    """`pictures` are all of one product's, in the order in which they were given."""
    studio = [one.description for one in pictures if _is_studio(one)]
    crops = [one.description for one in pictures if not _is_studio(one)]
    if not studio and not pictures[0].added_on_device:
        # The studio picture of a box often fills its frame, and so has no outline. It is the one listed first.
        studio, crops = crops[:1], crops[1:]
    if not studio:
        return [_blended(item, None, crops)]
    if not crops:
        return [_blended(item, one, []) for one in studio]
    nearest = (vectors_of(crops) @ vectors_of(studio).T).argmax(1)
    return [
        _blended(item, one, [crops[index] for index in np.flatnonzero(nearest == number)])
        for number, one in enumerate(studio)
    ]


def _is_studio(picture: Picture) -> bool:
    """What format 1 described has no record of an outline, and stays a reference of its own as it was then."""
    return picture.description.outlined is None or bool(picture.description.outlined)


def _blended(item: Item, studio: Description | None, crops: list[Description]) -> Reference:
    first = studio or crops[0]
    if not crops:
        return Reference(item, first.digest, first.vector, first.local, first.aspect)
    vector = unit(vectors_of(crops).mean(0))
    if studio:
        vector = unit(vectors_of([studio])[0] + CROP_WEIGHT * vector)
    stored = (CROP_HANDICAP * vector).astype("<f2").tobytes()
    crop_locals = tuple(one.local for one in crops)
    return Reference(item, first.digest, stored, studio.local if studio else b"", first.aspect, crop_locals)
