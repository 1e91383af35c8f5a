"""The leading principal components of a table with missing values."""

from dataclasses import dataclass

import numpy as np

# Subspace iteration (Halko, Martinsson and Tropp 2011) with this many spare directions and passes
# is exact to plotting accuracy, at a cost linear in both sides of the table.
SPARE_DIRECTIONS = 8
PASSES = 3
LEAST_SEEN = 0.5  # the share of a component's squared loadings that a score needs


@dataclass(frozen=True)
class Components:
    """Principal components, the largest first.

    Attributes
    ----------
    loadings
        (components, variables): unit vectors, each with its largest entry positive.
    scores
        (components, observations); NaN for an observation that lacks most of the component.
    sd, share
        (components,): each one's standard deviation, and its share of the total variance.
    """

    loadings: np.ndarray
    scores: np.ndarray
    sd: np.ndarray
    share: np.ndarray


def principal_components(values: np.ndarray, weights: np.ndarray, count: int) -> Components:
    """At most `count` components of `values` (variables, observations), with NaN where missing.

    A score is fitted by least squares to the values that the observation has. Filling the others
    with means would pull it to the centre, and observations that lack the same values would
    cluster there. Components with no variance are left out.

    >>> line = np.outer([3.0, 4.0], [-1, 0, 1])
    >>> principal_components(line, np.ones(3), 2).loadings.round(3).tolist()
    [[0.6, 0.8]]
    """
    dtype, shares = values.dtype, (weights / weights.sum()).astype(values.dtype)
    missing = np.isnan(values)
    seen, centred = (~missing).astype(dtype), np.where(missing, 0, values)
    centred -= (centred @ shares / np.maximum(seen @ shares, 1e-12))[:, None]
    centred *= seen
    total = np.einsum("vn,vn->n", centred, centred) @ shares

    size = min(count + SPARE_DIRECTIONS, *values.shape)
    root = np.sqrt(shares)[:, None]
    basis = np.random.default_rng(0).standard_normal((len(shares), size)).astype(dtype)
    for _ in range(PASSES):
        basis = np.linalg.qr(root * (centred.T @ (centred @ (root * basis))))[0]
    directions, sd, _ = np.linalg.svd(centred @ (root * basis), full_matrices=False)
    kept = np.flatnonzero(sd[:count] ** 2 > 1e-6 * total + 1e-10)
    loadings = directions.T[kept]
    for loading in loadings:
        loading *= np.sign(loading[np.abs(loading).argmax()])
    coverage = loadings**2 @ seen
    scores = loadings @ centred / np.where(coverage >= LEAST_SEEN, coverage, np.nan)
    return Components(loadings, scores, sd[kept], sd[kept] ** 2 / max(total, 1e-30))
