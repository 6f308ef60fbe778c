"""From the descriptions of a frame's packs to SKUs: search, the refinements, and the decision to stay silent."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from edge_app.arrays import Array
from edge_app.boxes import as_box, centres, sizes_wh
from edge_app.catalog.index import Index
from edge_app.catalog.store import Item
from edge_app.findings import Candidate, Product
from edge_app.shelf.embed import Descriptions

NEIGHBOURS = 12
CANDIDATES = 5


@dataclass(frozen=True)
class Refinements:
    """Calibrated with the embedder; a weight of 0 or a ratio of 1 turns a step off."""

    similarity: float
    """A pack less similar than this to its best reference is unknown."""
    shortfall: float
    """So is one this far below the frame's typical match: in a sharp, bright frame, true matches are all close."""
    ratio: float
    """The distance to the best product over that to the second; above this a pack is ambiguous."""
    local_weight: float
    category_weight: float
    neighbour_weight: float
    neighbour_similarity: float

    @classmethod
    def of(cls, thresholds: dict[str, float]) -> "Refinements":
        return cls(**{name: thresholds[name] for name in cls.__dataclass_fields__})


def agree_with_neighbours(xyxy: Array, vectors: Array, settings: Refinements) -> Array:
    """Pull each vector towards those of adjoining facings that look the same, which averages out glare and creases."""
    middles, sizes = centres(xyxy), sizes_wh(xyxy)
    apart = abs(middles[:, None] - middles) / ((sizes[:, None] + sizes) / 2)
    adjoining = (apart.min(2) < 0.5) & (apart.max(2) < 2.3)
    np.fill_diagonal(adjoining, False)
    likeness = (vectors @ vectors.T - settings.neighbour_similarity) / (1 - settings.neighbour_similarity)
    weights = adjoining * np.clip(likeness * 4, 0, 1) * settings.neighbour_weight
    # Not scaled back to unit length: a similarity stays a mean of real similarities.
    return ((vectors + weights @ vectors) / (1 + weights.sum(1, keepdims=True))).astype(np.float32)  # type: ignore[no-any-return]


def local_agreement(query: Array, references: Array) -> Array:
    """N x K: how well each cell of a crop finds a match in a reference. `references` is N x K x cells x d."""
    count, nearest, cells, depth = references.shape
    cosines = references.reshape(count, -1, depth) @ query.transpose(0, 2, 1)
    return cosines.reshape(count, nearest, cells, cells).max(2).mean(2)  # type: ignore[no-any-return]


def name_packs(xyxy: Array, scores: Array, seen: Descriptions, index: Index, settings: Refinements) -> list[Product]:
    vectors = agree_with_neighbours(xyxy, seen.vectors, settings) if settings.neighbour_weight else seen.vectors
    labels, similarities = index.search(vectors, NEIGHBOURS)
    items = [[index.references[label].item for label in row] for row in labels.tolist()]
    if labels.size and settings.local_weight:
        distinct, where = np.unique(labels, return_inverse=True)
        local = np.array([index.references[label].local for label in distinct], np.float32) / 127
        agreement = local_agreement(seen.local, local[where].reshape(*labels.shape, *seen.local.shape[1:]))
        similarities = similarities + settings.local_weight * (agreement - agreement.max(1, keepdims=True))
    if labels.size and settings.category_weight:
        category, votes = Counter(row[0].category for row in items).most_common(1)[0]
        if category and votes > max(len(items) / 2, 2):
            strays = np.array([[item.category not in (category, None) for item in row] for row in items])
            similarities = similarities - settings.category_weight * strays
    best = similarities.max(1, initial=-1)
    if len(matches := best[best >= settings.similarity]) >= 4:
        settings = replace(
            settings, similarity=max(settings.similarity, float(np.median(matches)) - settings.shortfall)
        )
    return [
        _decide(box, score, row, values, settings)
        for box, score, row, values in zip(xyxy.tolist(), scores.tolist(), items, similarities.tolist(), strict=True)
    ]


def _decide(box: list[float], score: float, items: list[Item], values: list[float], settings: Refinements) -> Product:
    best: dict[str, tuple[Item, float]] = {}
    for item, value in sorted(zip(items, values, strict=True), key=lambda pair: -pair[1]):
        best.setdefault(item.sku, (item, min(value, 1)))
    ranked = list(best.values())[:CANDIDATES]
    candidates = [Candidate(item.sku, round(value, 3)) for item, value in ranked]
    if ranked and ranked[0][1] >= settings.similarity:
        (item, first), second = ranked[0], ranked[1][1] if len(ranked) > 1 else -1
        if 1 - first < settings.ratio * (1 - second):
            return Product(as_box(box), round(score, 3), item.sku, item.name, candidates)
    return Product(as_box(box), round(score, 3), candidates=candidates)
