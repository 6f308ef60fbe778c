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
from tools.training.whitening import part_scales, real_noise, whitening

VIEWS = 5
"""Of each product: the clean picture first, then heavily worn views."""
DIMENSIONS, CELL_DIMENSIONS = 512, 64
PART_WEIGHTS = (1, 1, 1, 0.7)
"""For layer 6, layer 12, the pooled output and colour, once each has unit total variance. Stores' lights differ."""
RIDGE, CELL_RIDGE = 1.0, 0.5
"""Shares of the mean eigenvalue. Less fits the drawn wear better, and real shelves worse."""
PAIRS_A_PRODUCT = 50
"""Pairs of cells, taken evenly from the better matching half: the other half is mostly shelf and neighbours."""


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


def fit_head(parts: list[Array], cells: Array, real: Array) -> PackHead:
    """Each of `parts`, and `cells`, has a row for every drawn view, product by product. `real` has the parts joined."""
    scale = part_scales(parts, PART_WEIGHTS)
    drawn, real = (np.hstack(parts) * scale).reshape(-1, VIEWS, len(scale)), real * scale
    mean, rough = whitening(drawn, DIMENSIONS, RIDGE)
    real_against_drawn = real.mean(0) - mean
    noise = real_noise(real, unit((real - mean) @ rough)) + np.outer(real_against_drawn, real_against_drawn)
    mean, projection = whitening(drawn, DIMENSIONS, RIDGE, noise)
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
