"""How far an MvM is from the wrapped normal with the same mean, over any leading axes."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from proteinang.stats.angles import TURN
from proteinang.stats.von_mises.conjugate_gradients import precision_matrix
from proteinang.stats.von_mises.normalizer import expected_statistics
from proteinang.stats.von_mises.system import diagonal, exponent
from proteinang.stats.wrapped_normal.operator import SmaSystem
from proteinang.stats.wrapped_normal.windings import log_density, unwrapped_mean

UNWRAPPED_VARIANCE = 0.25  # below it, under 1e-9 of the mass wraps, and closed forms hold
DRAWS = 20_000


@cache
def normal_nodes(p: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights for a standard normal: a grid for one or two angles, else fixed draws."""
    if p > 2:
        count = DRAWS * 7 // max(p, 7) + 500
        return np.random.default_rng(0).standard_normal((count, p)), np.full(count, 1 / count)
    count = 1400 if p == 1 else 80
    nodes = (np.indices((count,) * p).reshape(p, -1).T + 0.5) * 14 / count - 7
    weights = np.exp(-(nodes**2).sum(axis=1) / 2)
    return nodes, weights / weights.sum()


def wrapping_models(cov: np.ndarray) -> Iterator[tuple[tuple[int, ...], np.ndarray, np.ndarray]]:
    """Each model too broad for the closed forms: its index, and nodes and weights under it."""
    for index in map(tuple, np.argwhere(diagonal(cov).max(axis=-1) > UNWRAPPED_VARIANCE)):
        nodes, weights = normal_nodes(cov.shape[-1])
        yield index, nodes @ np.linalg.cholesky(cov[index]).T, weights


def hyvarinen_divergence(cov: np.ndarray, kappa: np.ndarray, lam: np.ndarray) -> np.ndarray:
    """½E‖∇log MvM − ∇log WN‖² under the wrapped normal: equation (1)."""
    inverse, matrix = np.linalg.inv(cov), precision_matrix(kappa, lam)
    system = SmaSystem(np.clip(cov, -1, 1))  # broader models are redone below
    objective = (matrix * (system.apply(matrix) / 2 - system.d)).sum(axis=(-2, -1))
    result = np.array(np.maximum(objective + diagonal(inverse).sum(axis=-1), 0) / 2)
    for i, x, weights in wrapping_models(cov):
        s = np.sin(x)
        gap = np.cos(x) * (s @ lam[i]) - kappa[i] * s + unwrapped_mean(x, cov[i]) @ inverse[i]
        result[i] = weights @ (gap**2).sum(axis=1) / 2
    return result


def kl_divergence(cov: np.ndarray, kappa: np.ndarray, lam: np.ndarray) -> np.ndarray:
    """E log(WN/MvM) under the wrapped normal, in nats. It is as accurate as the normaliser."""
    log_z = expected_statistics(kappa, lam)[0]
    entropy = np.linalg.slogdet(TURN * np.e * cov)[1] / 2
    sines = SmaSystem(np.clip(cov, -1, 1)).sines
    mean = (kappa * np.exp(-diagonal(cov) / 2)).sum(axis=-1) + (lam * sines).sum(axis=(-2, -1)) / 2
    result = np.array(log_z - mean - entropy)
    for i, x, weights in wrapping_models(cov):
        model = exponent(np.sin(x), np.cos(x), kappa[i], lam[i]) - log_z[i]
        result[i] = weights @ (log_density(x, cov[i]) - model)
    return np.maximum(result, 0)
