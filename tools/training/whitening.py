"""The closed form behind both embedders' projections: damp what differs between views of one product."""

from collections.abc import Sequence

import numpy as np

from edge_app.core.arrays import Array

SAME_PRODUCT = 0.6
"""The expert's cosine from which two real crops that are each other's nearest are taken to show one product."""


def part_scales(parts: Sequence[Array], weights: Sequence[float]) -> Array:
    """A factor for each column of the joined parts, which gives each part a total deviation of its weight."""
    scales = [weight / np.sqrt(part.var(0).sum()) for weight, part in zip(weights, parts, strict=True)]
    return np.repeat(scales, [part.shape[1] for part in parts])


def whitening(groups: Array, dimensions: int, ridge: float, other_noise: Array | float = 0) -> tuple[Array, Array]:
    """The mean, and a projection that whitens the variation within groups and keeps the axes along which they differ.

    `groups` is groups x views x features. `other_noise` is a covariance that is whitened as well. `ridge` is a share of
    the mean eigenvalue: drawn wear is not real wear, so no direction is trusted to be free of it.
    """
    means = groups.mean(1)
    within = (groups - means[:, None]).reshape(-1, groups.shape[2])
    variances, axes = np.linalg.eigh(within.T @ within / len(within) + other_noise)
    whiten = axes / np.sqrt(variances + ridge * variances.mean())
    between = (means - means.mean(0)) @ whiten
    widest_first = np.linalg.eigh(between.T @ between)[1][:, ::-1]
    return means.mean(0), whiten @ widest_first[:, :dimensions]


def real_noise(features: Array, expert_vectors: Array) -> Array:
    """The covariance between real crops of one product. They have no names, so the expert pairs them."""
    cosines = expert_vectors @ expert_vectors.T
    np.fill_diagonal(cosines, 0)
    nearest = cosines.argmax(1)
    paired = (nearest[nearest] == np.arange(len(features))) & (cosines.max(1) > SAME_PRODUCT)
    apart = (features - features[nearest])[paired]
    return apart.T @ apart / max(2 * len(apart), 1)  # type: ignore[no-any-return]
