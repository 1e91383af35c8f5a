"""How far an MvM is from the wrapped normal with the same mean, over any leading axes."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from proteinang.stats.angles import TURN, sin_cos
from proteinang.stats.linalg import diagonal
from proteinang.stats.von_mises.conjugate_gradients import precision_matrix
from proteinang.stats.von_mises.normalizer import log_normalizer
from proteinang.stats.von_mises.system import exponent, wrapped_normal_moments
from proteinang.stats.wrapped_normal.operator import SmaSystem
from proteinang.stats.wrapped_normal.windings import log_density, unwrapped_mean

# Below these variances, wrapping adds under 1e-6 and 1e-4 to the closed forms of the divergences.
HYVARINEN_VARIANCE, KL_VARIANCE = 0.25, 0.5
DRAWS = 4000  # which give a divergence to a few per cent


@cache
def normal_nodes(p: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights for a standard normal: a grid for one or two angles, else fixed draws."""
    if p > 2:
        return np.random.default_rng(0).standard_normal((DRAWS, p)), np.full(DRAWS, 1 / DRAWS)
    count = 1400 if p == 1 else 56
    nodes = (np.indices((count,) * p).reshape(p, -1).T + 0.5) * 14 / count - 7
    weights = np.exp(-(nodes**2).sum(axis=1) / 2)
    return nodes, weights / weights.sum()


def wrapping_models(
    cov: np.ndarray, variance: float
) -> Iterator[tuple[tuple[int, ...], np.ndarray, np.ndarray]]:
    """Each model too broad for the closed forms: its index, and nodes and weights under it."""
    for index in map(tuple, np.argwhere(diagonal(cov).max(axis=-1) > variance)):
        nodes, weights = normal_nodes(cov.shape[-1])
        yield index, nodes @ np.linalg.cholesky(cov[index]).T, weights


def hyvarinen_divergence(cov: np.ndarray, kappa: np.ndarray, lam: np.ndarray) -> np.ndarray:
    """½E‖∇log MvM − ∇log WN‖² under the wrapped normal: equation (1)."""
    inverse, matrix = np.linalg.inv(cov), precision_matrix(kappa, lam)
    system = SmaSystem(np.clip(cov, -1, 1))  # broader models are redone below
    objective = (matrix * (system.apply(matrix) / 2 - system.d)).sum(axis=(-2, -1))
    result = np.array(np.maximum(objective + diagonal(inverse).sum(axis=-1), 0) / 2)
    for i, x, weights in wrapping_models(cov, HYVARINEN_VARIANCE):
        s = np.sin(x)
        gap = np.cos(x) * (s @ lam[i]) - kappa[i] * s + unwrapped_mean(x, cov[i]) @ inverse[i]
        result[i] = weights @ (gap**2).sum(axis=1) / 2
    return result


def kl_divergence(cov: np.ndarray, kappa: np.ndarray, lam: np.ndarray) -> np.ndarray:
    """E log(WN/MvM) under the wrapped normal, in nats. It is as accurate as the normaliser."""
    log_z, (cosines, sines) = log_normalizer(kappa, lam), wrapped_normal_moments(cov)
    log_det = np.linalg.slogdet(TURN * cov)[1]
    mean = (kappa * cosines).sum(axis=-1) + (lam * sines).sum(axis=(-2, -1)) / 2
    result = np.array(log_z - mean - (log_det + cov.shape[-1]) / 2)
    for i, x, weights in wrapping_models(cov, KL_VARIANCE):
        wrapped = log_density(x, cov[i])
        normal = -(log_det[i] + np.square(normal_nodes(len(x.T))[0]).sum(axis=1)) / 2
        model = exponent(*sin_cos(x), kappa[i], lam[i]) - log_z[i]
        # Correct the closed form or average directly, whichever varies less.
        result[i] = weights @ min(result[i] + wrapped - normal, wrapped - model, key=np.var)
    return np.maximum(result, 0)
