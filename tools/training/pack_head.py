"""Fitting the expert's head for packs. It has a closed form, so it needs neither gradients nor PyTorch."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
from tqdm import tqdm

from edge_app.catalog.embed import unit
from edge_app.catalog.expert_embed import CELL_WEIGHTS, WORN_SIDE, PackHead, pack_features
from edge_app.core.arrays import Array, Image
from edge_app.core.images import to_bgr
from edge_app.inference.expert import Expert
from tools.render.heavy_wear import wear_heavily

VIEWS = 5
"""Of each product: the clean picture first, then heavily worn views."""
DIMENSIONS, CELL_DIMENSIONS = 512, 64
PART_WEIGHTS = (1, 1, 1, 0.7)
"""For layer 6, layer 12, the pooled output and colour, once each has unit total variance. Stores' lights differ."""
RIDGE, CELL_RIDGE = 1.0, 0.5
"""Shares of the mean eigenvalue. Drawn wear is not real wear, so no direction is trusted to be free of it."""
SAME_PRODUCT = 0.6
"""The cosine from which two real crops that are each other's nearest are taken to show one product."""
PAIRS_A_PRODUCT = 50
"""Pairs of cells, taken evenly from the better matching half: the other half is mostly shelf and neighbours."""


def whitening(groups: Array, dimensions: int, ridge: float, other_noise: Array | float = 0) -> tuple[Array, Array]:
    """The mean, and a projection that whitens the variation within groups and keeps the axes along which they differ.

    `groups` is groups x views x features. `other_noise` is a covariance that is whitened as well.
    """
    means = groups.mean(1)
    within = (groups - means[:, None]).reshape(-1, groups.shape[2])
    variances, axes = np.linalg.eigh(within.T @ within / len(within) + other_noise)
    whiten = axes / np.sqrt(variances + ridge * variances.mean())
    between = (means - means.mean(0)) @ whiten
    widest_first = np.linalg.eigh(between.T @ between)[1][:, ::-1]
    return means.mean(0), whiten @ widest_first[:, :dimensions]


def matching_cells(cells: Array) -> Array:
    """Pairs of a worn view's cell and the clean picture's cell that shows the same print, which wear has moved."""
    same_place = cells[:, :, ::4].transpose(0, 2, 1, 3).reshape(-1, VIEWS, cells.shape[3])
    mean, rough = whitening(same_place.astype(np.float32), 2 * CELL_DIMENSIONS, CELL_RIDGE)
    pairs = []
    for views in cells:
        clean, worn = views[0].astype(np.float32), np.concatenate(views[1:]).astype(np.float32)
        cosines = unit((worn - mean) @ rough) @ unit((clean - mean) @ rough).T
        best_first = np.argsort(-cosines.max(1) * np.tile(CELL_WEIGHTS, VIEWS - 1))
        chosen = best_first[: 2 * PAIRS_A_PRODUCT : 2]
        pairs.append(np.stack([worn[chosen], clean[cosines[chosen].argmax(1)]], 1))
    return np.concatenate(pairs)


def real_noise(drawn: Array, real: Array) -> Array:
    """A covariance that drawn wear lacks: how real crops of a product differ, and how all differ from drawings."""
    mean, rough = whitening(drawn, DIMENSIONS, RIDGE)
    vectors = unit((real - mean) @ rough)
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, 0)
    nearest = cosines.argmax(1)
    paired = (nearest[nearest] == np.arange(len(real))) & (cosines.max(1) > SAME_PRODUCT)
    apart, shift = (real - real[nearest])[paired], real.mean(0) - mean
    return apart.T @ apart / max(2 * len(apart), 1) + np.outer(shift, shift)  # type: ignore[no-any-return]


def fit_head(parts: list[Array], cells: Array, real: Array) -> PackHead:
    """Each of `parts`, and `cells`, has a row for every drawn view, product by product. `real` has the parts joined."""
    scales = [weight / np.sqrt(part.var(0).sum()) for weight, part in zip(PART_WEIGHTS, parts, strict=True)]
    scale = np.repeat(scales, [part.shape[1] for part in parts])
    drawn = (np.hstack(parts) * scale).reshape(-1, VIEWS, len(scale))
    mean, projection = whitening(drawn, DIMENSIONS, RIDGE, real_noise(drawn, real * scale))
    pairs = matching_cells(cells.reshape(-1, VIEWS, *cells.shape[1:]))
    return PackHead(mean / scale, projection * scale[:, None], *whitening(pairs, CELL_DIMENSIONS, CELL_RIDGE))


def save_head(head: PackHead, path: Path) -> None:
    with path.open("wb") as file:
        np.savez(file, **{name: array.astype(np.float16) for name, array in asdict(head).items()})


def train_head(expert: Expert, packs: list[Image], crops: list[Image], products: int) -> PackHead:
    """From that many of the studio `packs`, and from real `crops` with no names."""
    rng, wholes, cells = np.random.default_rng(0), [], []
    for index in tqdm(rng.permutation(len(packs))[:products], "drawn views", mininterval=5):
        worn = [wear_heavily(packs[index], rng, WORN_SIDE, packs) for _ in range(VIEWS - 1)]
        for view in (to_bgr(packs[index]), *worn):
            whole, its_cells = pack_features(expert, view)
            wholes.append(whole)
            cells.append(its_cells.astype(np.float16))
    real = [np.concatenate(pack_features(expert, crop)[0]) for crop in tqdm(crops, "real crops", mininterval=5)]
    return fit_head([np.stack(part) for part in zip(*wholes, strict=True)], np.stack(cells), np.stack(real))
