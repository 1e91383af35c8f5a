"""Score matching on the unit sphere in q dimensions, over any leading axes.

The statistics are spherical harmonics, so each Laplacian is a multiple of the statistic itself:
−(q − 1) for linear ones and −2q for quadratic ones (Mardia's equation (5)).
"""

import numpy as np

from proteinang.stats.angles import weighted_sum
from proteinang.stats.canonical import Terms
from proteinang.stats.score_matching import solve, system
from proteinang.stats.von_mises.bessel import MAX_KAPPA


def polar(vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Direction and length. The zero vector points along the first axis."""
    length = np.linalg.norm(vector, axis=-1, keepdims=True)
    first_axis = np.eye(1, vector.shape[-1])[0]
    return np.where(length > 0, vector / np.maximum(length, 1e-300), first_axis), length[..., 0]


def traceless_basis(q: int) -> np.ndarray:
    """The matrices B (m, q, q) whose xᵀBx are x_i² − x_q² and 2 x_i x_j."""
    rows, columns = (index[:-1] for index in np.triu_indices(q))
    each = np.arange(len(rows))
    basis = np.zeros((len(rows), q, q))
    basis[each, rows, columns] = basis[each, columns, rows] = 1
    basis[rows == columns, -1, -1] = -1
    return basis


def linear_terms(x: np.ndarray, axes: np.ndarray) -> Terms:
    """For the statistics a·x, with `axes` (..., m, q)."""
    values = x @ axes.mT
    gradients = axes[..., None, :, :] - values[..., None] * x[..., None, :]
    return gradients, -(x.shape[-1] - 1) * values


def quadratic_terms(x: np.ndarray) -> Terms:
    images = np.tensordot(x, traceless_basis(x.shape[-1]), axes=(-1, -1))
    values = np.einsum("...mq,...q->...m", images, x)
    return 2 * (images - values[..., None] * x[..., None, :]), -2 * x.shape[-1] * values


def all_terms(x: np.ndarray) -> Terms:
    gradients, laplacians = zip(
        linear_terms(x, np.eye(x.shape[-1])), quadratic_terms(x), strict=True
    )
    return np.concatenate(gradients, axis=-2), np.concatenate(laplacians, axis=-1)


def von_mises_fisher_sme(
    x: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Score matching for many von Mises–Fisher samples at once, without standard errors.

    Parameters
    ----------
    x : (..., n, q) unit vectors: a sample for each leading index. They are not checked.
    weights : (..., n); by default equal.

    Returns
    -------
    The mean directions μ (..., q), and κ (...).
    """
    mu, _ = polar(weighted_sum(x, weights))
    w, d = system(*linear_terms(x, mu[..., None, :]), weights)
    return mu, solve(np.maximum(w, d[..., None] / MAX_KAPPA), d)[..., 0]


def fisher_bingham_sme(
    x: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Score matching for many Fisher–Bingham samples at once, without standard errors.

    Parameters
    ----------
    x : (..., n, q) unit vectors: a sample for each leading index. They are not checked.
    weights : (..., n); by default equal.

    Returns
    -------
    b = κμ (..., q) and the traceless A (..., q, q) of the density ∝ exp(b·x + xᵀAx).
    """
    q = x.shape[-1]
    natural = solve(*system(*all_terms(x), weights))
    return natural[..., :q], np.tensordot(natural[..., q:], traceless_basis(q), 1)


def bingham_sme(x: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Score matching for many Bingham samples at once, without standard errors.

    Parameters
    ----------
    x : (..., n, q) unit vectors: a sample for each leading index. They are not checked.
    weights : (..., n); by default equal.

    Returns
    -------
    The traceless A (..., q, q) of the density ∝ exp(xᵀAx).
    """
    natural = solve(*system(*quadratic_terms(x), weights))
    return np.tensordot(natural, traceless_basis(x.shape[-1]), 1)
