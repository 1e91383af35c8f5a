"""Where EM starts: score matching on scattered seeds, and changes to a mixture already fitted."""

import numpy as np

from proteinang.stats.angles import sin_cos
from proteinang.stats.mixture.components import Components, tractable
from proteinang.stats.mixture.em import exponentiate
from proteinang.stats.mixture.observations import Sample
from proteinang.stats.von_mises.bessel import MAX_KAPPA
from proteinang.stats.von_mises.system import (
    keep_unimodal,
    sample_d,
    sample_w,
    solve_system,
    with_diagonal,
    wrapped_normal_system,
)

SEED_ROWS = 1000
LLOYD_STEPS = 3
MOST_ANGLES_COUPLED = 12  # above this the SME's system is large, and Λ starts at 0


def draw(chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One index from each row of unnormalised `chances`."""
    cumulative = np.cumsum(chances + 1e-300, axis=-1)
    return (cumulative < rng.random((len(chances), 1)) * cumulative[:, -1:]).sum(axis=-1)


def partition(
    points: np.ndarray, weights: np.ndarray, starts: int, size: int, rng: np.random.Generator
) -> np.ndarray:
    """k-means++ and a few of Lloyd's steps: each row's weight in each group (starts, size, n)."""
    squares = (points**2).sum(axis=1)
    centres, nearest = np.empty((starts, size, points.shape[1])), np.full((starts, 1), 1e3)
    for k in range(size):
        chosen = draw(weights * nearest, rng)
        centres[:, k] = points[chosen]
        distance = squares + squares[chosen, None] - 2 * points[chosen] @ points.T
        nearest = np.minimum(nearest, np.maximum(distance, 0))
    for _ in range(LLOYD_STEPS):
        closeness = centres @ points.T - (centres**2).sum(axis=-1, keepdims=True) / 2
        groups = (closeness.argmax(axis=1)[:, None] == np.arange(size)[:, None]) * weights
        centres = groups @ points / (groups.sum(axis=-1, keepdims=True) + 1e-300)
    return groups


def scattered(sample: Sample, starts: int, size: int, rng: np.random.Generator) -> Components:
    """The SME of each group of random partitions, with a wrapped-normal prior of their spread."""
    sample = sample.thinned(max(SEED_ROWS, 20 * size))
    sin, cos = sin_cos(sample.theta)
    p = sin.shape[1]
    groups = partition(np.hstack([sin, cos]), sample.weights, starts, size, rng)
    resultant = groups @ (cos + 1j * sin)
    seen = groups @ np.isfinite(sample.theta)
    variance = 2 * (seen - np.abs(resultant)).sum(axis=1) / (seen.sum(axis=1) + 1e-300)
    variance = np.where(seen.any(axis=1), np.maximum(variance, 1 / MAX_KAPPA), 2)[:, None]
    mu, prior = np.angle(resultant), (p + 1) / sample.size
    log_weights = np.log(groups.sum(axis=-1) + prior)
    if p > MOST_ANGLES_COUPLED:
        return Components(log_weights, mu, np.ones(mu.shape) / variance, np.zeros((*mu.shape, p)))
    # A row belongs to one group of each partition, so it is centred once for each.
    own_mean = np.take_along_axis(mu, groups.argmax(axis=1)[..., None], axis=1)
    s, c = (part[:, None] for part in sin_cos(sample.theta - own_mean))
    w, d = wrapped_normal_system(with_diagonal(np.zeros((p, p)), variance))
    w, d = prior * w + sample_w(s, c, groups), prior * d + sample_d(s, c, groups)
    return Components(log_weights, mu, *keep_unimodal(*solve_system(w, d), limit=0.9))


def altered(
    sample: Sample, mixture: Components, starts: int, drop: int, add: int, rng: np.random.Generator
) -> Components:
    """Copies of one mixture, each without `drop` of its components and with `add` new ones.

    Those least missed tend to go. A new one is a narrower copy of the component that now holds a
    random row, moved onto that row; rows of low density are favoured.
    """
    sample = sample.thinned(4 * SEED_ROWS)
    log_weights, mu, kappa, lam = (part[0] for part in mixture)
    shares, log_density = np.empty((len(mu), len(sample.theta))), np.empty(len(sample.theta))
    for rows, terms, _ in sample.blocks(mixture, tractable(*mixture[2:])[1].log_z):
        total, log_density[rows] = exponentiate(terms[0])
        shares[:, rows] = terms[0] / total
    missed = -(np.log1p(1e-9 - shares) + shares) @ sample.weights
    order = np.argsort(np.log(missed.clip(1e-12)) + rng.gumbel(size=(starts, len(mu))), axis=1)
    kept = Components(*(part[0][order[:, drop:]] for part in mixture))

    surprise = 1 + log_density.max() - log_density
    chances = sample.weights * surprise ** rng.integers(3, size=(starts * add, 1))
    rows = draw(chances, rng).reshape(starts, add)
    parent = shares.argmax(axis=0)[rows]
    centre = np.where(np.isnan(sample.theta[rows]), mu[parent], sample.theta[rows])
    narrow = keep_unimodal(2 * np.abs(kappa[parent]) + 2, lam[parent], limit=0.7)
    return kept.join(Components(log_weights[parent] - 2, centre, *narrow), axis=1)
