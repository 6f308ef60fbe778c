"""The products that an embedder learns to tell apart."""

import re
from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.catalog.cutout import cut_out
from edge_app.catalog.wear import wear
from edge_app.core.arrays import Array, Image
from edge_app.core.boxes import crop
from edge_app.core.images import read_image, resize, shrink
from edge_app.render.packs import made_up_pack
from edge_app.render.paint import expose, opaque, paste, pick, recolour, soften
from tools.render.heavy_wear import wear_heavily
from tools.render.views import random_view, warp
from tools.training.corpus import Corpus, photo, whole_packs
from tools.training.labels import Label

TAUGHT_STUDIO_PACKS = 2700
"""How many studio packs the expert describes, at 55 ms each. The rest are learnt by contrast alone."""
HEAVY_SHARE = 0.6
"""Of second views. A first view is always lightly worn, as a catalogue's references are."""


@dataclass(eq=False)
class Identity:
    """One product, as pictures to draw views from."""

    cutouts: list[Image]
    family: str
    """Two identities of one family may be the same product, so neither is a negative for the other."""
    photos: tuple[Image, ...] = ()
    """Real views, which need no wear."""
    taught: bool = False
    """Whether the expert is asked what it looks like."""

    def view(self, rng: Generator, side: int, clutter: list[Image], real: bool) -> Image:
        if self.photos and (real or not self.cutouts):
            image = resize(pick(rng, self.photos), (side * 3 // 2, side * 3 // 2))
            view = random_view(rng, image, (side, side), rng.uniform(0.66, 0.85), tilt=2, mirror=False)
            return soften(expose(warp(image, view, (side, side)), rng), rng)
        if real and rng.random() < HEAVY_SHARE:
            return wear_heavily(pick(rng, self.cutouts), rng, side, clutter)
        return wear(pick(rng, self.cutouts), rng, side, clutter, loose=rng.random() < 0.15)


def sibling(pack: Image, donor: Image, rng: Generator) -> Image:
    """Another flavour of the same brand: other colours around the same logo, or another picture on the same ground."""
    height, width = pack.shape[:2]
    size = rng.uniform((0.45, 0.25), (0.85, 0.45)) * (width, height)
    x, y = (width - size[0]) / 2, rng.uniform(0.1, 0.9) * (height - size[1])
    box = (x, y, x + size[0], y + size[1])
    if rng.random() < 0.6:
        result, patch = recolour(pack, rng), crop(pack, box).copy()
    else:
        result, patch = pack.copy(), crop(resize(donor, (width, height)), box).copy()
    oval = np.zeros((32, 32), np.uint8)
    cv2.circle(oval, (16, 16), 15, (255,), -1)
    patch[..., 3] = np.minimum(patch[..., 3], cv2.resize(cv2.blur(oval, (3, 3)), patch.shape[1::-1]))
    colours = np.ascontiguousarray(result[..., :3])
    paste(colours, patch, round(x), round(y))
    return cv2.merge([colours, pack[..., 3]])


def _histogram(image: Image) -> Array:
    counts = cv2.calcHist([np.ascontiguousarray(image)], [0, 1, 2], None, [4] * 3, [0, 256] * 3).ravel()
    return np.sqrt(counts / counts.sum())  # type: ignore[no-any-return]


def _facings(label: Label, family: str, least_side: int) -> list[Identity]:
    """Each pack of a photo with no SKUs; packs of like shape and colours in it count as one product."""
    groups: list[list[Image]] = []
    for pack in whole_packs(label, least_side):
        for group in groups:
            aspect = pack.shape[0] * group[0].shape[1] / (pack.shape[1] * group[0].shape[0])
            if 0.8 < aspect < 1.25 and _histogram(pack) @ _histogram(group[0]) > 0.95:
                group.append(pack)
                break
        else:
            groups.append([pack])
    return [Identity([opaque(shrink(pack, 192)) for pack in group], family, taught=True) for group in groups]


def _named(labels: list[Label]) -> dict[str, tuple[Image, ...]]:
    crops = defaultdict(list)
    for label in labels:
        for product in label.products or []:
            if product.sku and product.sku_status == "labelled":
                crops[product.sku].append(crop(photo(label.image), product.box))
    return {sku: tuple(images) for sku, images in crops.items()}


def unnamed_crops(corpus: Corpus) -> tuple[list[Identity], list[Identity]]:
    """Real packs with no SKU: those of close-ups, and those of whole shelves."""
    close_ups = [
        identity
        for label in corpus.labels("shelf/freiburg")
        for identity in _facings(label, re.sub(r"\d", "", label.image.stem), 45)
    ]
    shelved = [
        identity
        for label in corpus.model_labels("shelf/student-shelves", "shelf/mexico-store")
        for identity in _facings(label, label.image.parent.parent.name, 48)[:12]
    ]
    return close_ups, shelved


def identity_pools(corpus: Corpus) -> list[tuple[float, list[Identity]]]:
    """Groups of identities, each with its share of a batch."""
    rng = np.random.default_rng(0)
    packs = corpus.all_studio_packs
    taught = set(np.random.default_rng(0).permutation(len(packs))[:TAUGHT_STUDIO_PACKS].tolist())
    studio = [Identity([pack], f"studio {index}", taught=index in taught) for index, pack in enumerate(packs)]
    drawn = [Identity([made_up_pack(rng)], f"drawn {index}") for index in range(600)]
    close_ups, shelved = unnamed_crops(corpus)
    paired = [
        Identity([cut_out(read_image(folder / "references" / f"{sku}.jpg"))], sku, photos)
        for folder in corpus.folders("shelf/grocery-store")
        for sku, photos in _named(corpus.labels("shelf/grocery-store")).items()
    ]
    paired += [Identity([], sku, photos) for sku, photos in _named(corpus.labels("shelf/iran-counter")).items()]
    own = [Identity([], sku, photos) for sku, photos in _named(corpus.own_labels).items()]
    pools = [(0.5, studio), (0.03, drawn), (0.34, close_ups), (0.06, shelved), (0.07, paired), (0.4, own)]
    return [(share, pool) for share, pool in pools if pool]
