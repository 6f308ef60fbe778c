"""From the descriptions of a frame's packs to SKUs: search, the refinements, and the decision to stay silent."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from edge_app.catalog.embed import Descriptions
from edge_app.catalog.index import Index
from edge_app.catalog.store import Item
from edge_app.core.arrays import Array, Box
from edge_app.core.boxes import centres, near_pairs, sizes_wh
from edge_app.features.shelf.findings import Candidate, Product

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
    # The larger of two packs always reaches the smaller, so each pair found counts both ways.
    one, other = near_pairs(xyxy, xyxy, sizes * 2.3)
    across, down = (abs(middles[one] - middles[other]) / ((sizes[one] + sizes[other]) / 2)).T
    adjoining = (np.minimum(across, down) < 0.5) & (np.maximum(across, down) < 2.3) & (one != other)
    one, other = one[adjoining], other[adjoining]
    likeness = np.einsum("nd,nd->n", vectors[one], vectors[other]) - settings.neighbour_similarity
    weights = np.zeros((len(xyxy), len(xyxy)), np.float32)
    weights[one, other] = weights[other, one] = (
        np.clip(likeness * 4 / (1 - settings.neighbour_similarity), 0, 1) * settings.neighbour_weight
    )
    # Not scaled back to unit length: a similarity stays a mean of real similarities.
    return ((vectors + weights @ vectors) / (1 + weights.sum(1, keepdims=True))).astype(np.float32)  # type: ignore[no-any-return]


def local_agreement(query: Array, references: Array) -> Array:
    """N x K: how well each cell of a crop finds a match in a reference. `references` is N x K x cells x d."""
    count, nearest, cells, depth = references.shape
    cosines = (references.reshape(count, -1, depth) @ query.transpose(0, 2, 1)).reshape(count, nearest, cells, cells)
    return reduce(np.maximum, np.moveaxis(cosines, 2, 0)).mean(2)  # type: ignore[no-any-return]


def name_packs(xyxy: Array, scores: Array, seen: Descriptions, index: Index, settings: Refinements) -> list[Product]:
    vectors = agree_with_neighbours(xyxy, seen.vectors, settings) if settings.neighbour_weight else seen.vectors
    labels, similarities = index.search(vectors, NEIGHBOURS)
    items = [[index.references[label].item for label in row] for row in labels.tolist()]
    if labels.size and settings.local_weight:
        local = np.frombuffer(b"".join(index.references[label].local for label in labels.ravel().tolist()), np.int8)
        local = local.reshape(*labels.shape, *seen.local.shape[1:])
        agreement = local_agreement(seen.local / 127, local.astype(np.float32))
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
    boxes, sure = xyxy.astype(float).round(1).tolist(), scores.astype(float).round(3).tolist()
    rankings = np.argsort(-similarities, kind="stable").tolist()
    values = np.minimum(similarities, 1).astype(float).round(3).tolist()
    return [
        _decide(tuple(box), score, ((row[place], its[place]) for place in ranking), settings)
        for box, score, row, its, ranking in zip(boxes, sure, items, values, rankings, strict=True)
    ]


def _decide(box: Box, score: float, nearest: Iterable[tuple[Item, float]], settings: Refinements) -> Product:
    best: dict[str, tuple[Item, float]] = {}
    for match in nearest:
        best.setdefault(match[0].sku, match)
        if len(best) == CANDIDATES:
            break
    ranked = list(best.values())
    candidates = [Candidate(item.sku, value) for item, value in ranked]
    if ranked and ranked[0][1] >= settings.similarity:
        (item, first), second = ranked[0], ranked[1][1] if len(ranked) > 1 else -1
        if 1 - first < settings.ratio * (1 - second):
            return Product(box, score, item.sku, item.name, candidates)
    return Product(box, score, candidates=candidates)
