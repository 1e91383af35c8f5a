"""The SME for hundreds or thousands of angles, in O(np + p²) memory.

Functions take sines and cosines (n, p) about the mean, both 0 for a missing angle.
"""

import numpy as np
from numpy.typing import ArrayLike

from proteinang.stats.linalg import with_diagonal
from proteinang.stats.sandwich import Sandwich
from proteinang.stats.uncertainty import cluster_codes
from proteinang.stats.von_mises import sparse
from proteinang.stats.von_mises.conjugate_gradients import (
    Preconditioner,
    conjugate_gradients,
    from_precision,
)
from proteinang.stats.von_mises.system import score, wrapped_normal_moments
from proteinang.stats.wrapped_normal.operator import SmaSystem

TOLERANCE = 1e-6  # of the relative residual; far below any sampling error
ROWS_AT_ONCE = 2048  # keeps a block's work in the processor's cache


def row_blocks(n: int, size: int = ROWS_AT_ONCE) -> list[slice]:
    return [slice(start, start + size) for start in range(0, n, size)]


def apply_w(s: np.ndarray, c: np.ndarray, weights: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """ΣW applied to P = diag κ − Λ, in two matrix products."""
    kappa, lam = from_precision(matrix)
    half, own = np.zeros_like(matrix), np.zeros_like(kappa)
    for rows in row_blocks(len(s)):
        psi = score(s[rows], c[rows], kappa, lam)
        psi *= weights[rows, None]
        own -= np.einsum("nj,nj->j", psi, s[rows])
        psi *= c[rows]
        half -= psi.T @ s[rows]
    half = with_diagonal(half, own)
    return half + half.T


def weighted_sines(s: np.ndarray, weights: np.ndarray) -> np.ndarray:
    rooted = s * np.sqrt(weights)[:, None]
    return rooted.T @ rooted


def as_covariance(prior_variance: np.ndarray) -> np.ndarray:
    return np.diag(prior_variance) if prior_variance.ndim == 1 else prior_variance


def solve_many(
    s: np.ndarray,
    c: np.ndarray,
    weights: np.ndarray,
    mask: np.ndarray | None = None,
    prior_variance: np.ndarray | None = None,
    prior_weight: float = 0,
) -> tuple[np.ndarray, np.ndarray, bool]:
    """κ, Λ and whether the solver converged.

    `mask` (p, p) marks the few couplings that are free. The prior is `prior_weight` observations
    from a wrapped normal with these variances (p,) or this covariance (p, p).
    """
    cov = None if prior_variance is None else as_covariance(prior_variance)
    if mask is not None:
        return *sparse.SparseSystem(s, c, weights, mask, cov, prior_weight).solve(), True
    # Single precision has little range, so weights are scaled to sum to 1.
    total = float(weights.sum() + prior_weight)
    weights, prior_weight = weights / total, prior_weight / total
    sines, square_cosines = weighted_sines(s, weights), np.einsum("n,nj,nj->j", weights, c, c)
    right = 2 * with_diagonal(-sines, weights @ c)
    mixed = np.zeros_like(sines)
    for rows in row_blocks(len(s)):
        mixed += (s[rows] * c[rows] * weights[rows, None]).T @ s[rows]
    prior = None if cov is None else SmaSystem(cov)
    if prior is not None:
        sines, right = sines + prior_weight * prior.sines, right + prior_weight * prior.d
        mixed += prior_weight * prior.mixed
        square_cosines += prior_weight * prior.cosines.diagonal()

    def apply(matrix: np.ndarray) -> np.ndarray:
        sin, cos, mass = data[matrix.dtype.type]
        image = apply_w(sin, cos, mass, matrix)
        return image if prior is None else image + prior_weight * prior.apply(matrix)

    precondition = Preconditioner(sines, square_cosines + 1e-12, mixed)
    data = {
        dtype: (s.astype(dtype, copy=False), c.astype(dtype, copy=False), weights.astype(dtype))
        for dtype in (np.float64, precondition.dtype)
    }
    matrix, converged = conjugate_gradients(apply, precondition, right, TOLERANCE)
    return *from_precision(matrix), converged


def coupling_errors(
    s: np.ndarray,
    c: np.ndarray,
    weights: np.ndarray,
    kappa: np.ndarray,
    lam: np.ndarray,
    clusters: ArrayLike | None = None,
    mask: np.ndarray | None = None,
    prior_variance: np.ndarray | None = None,
    prior_weight: float = 0,
) -> np.ndarray:
    """Standard errors (p, p) of Λ + diag κ from `solve_many` with the same arguments.

    With a mask this is the sandwich. Without, W⁻¹ is replaced by regressing each angle's score
    on the sines, which is exact for independent angles and at high concentration.
    """
    units = cluster_codes(clusters, len(s))
    count = units.max() + 1
    if count < 2:
        return np.full(lam.shape, np.inf)
    cov = None if prior_variance is None else as_covariance(prior_variance)
    if mask is not None:
        return sparse.SparseSystem(s, c, weights, mask, cov, prior_weight).errors(kappa, lam, units)

    sines = weighted_sines(s, weights)
    prior = 0 if cov is None else prior_weight * wrapped_normal_moments(cov)[1]
    inverse = np.linalg.inv(sines + prior)
    square_cosines = np.einsum("n,nj,nj->j", weights, c, c) / weights.sum()
    # λ_jk is estimated by angle j's score and by angle k's; each counts as W says it does.
    share = np.outer(square_cosines, 1 / inverse.diagonal())
    share = share / (share + share.T) / square_cosines[:, None]

    sandwich = Sandwich(diagonal=True)
    order = np.argsort(units, kind="stable")
    single = count == len(s)
    cuts = np.arange(0, count, ROWS_AT_ONCE)[1:] if single else np.cumsum(np.bincount(units))[:-1]
    for rows in np.split(order, cuts):
        sin, cos, mass = s[rows], c[rows], weights[rows, None]
        psi, dual = score(sin, cos, kappa, lam), sin @ inverse
        residual = mass * (sin - cos * psi)
        own = mass * (psi * dual + cos * inverse.diagonal())
        half = share * (residual.T @ dual)
        influence = with_diagonal(half + half.T, own.sum(axis=0))
        if single:  # each row is a unit, and the squares of their influences are products too
            product, masses = residual * dual, mass[:, 0]
            half = share**2 * (np.square(residual).T @ np.square(dual))
            half += share * share.T * (product.T @ product)
            squares = with_diagonal(half + half.T, np.square(own).sum(axis=0))
        else:
            masses, squares = mass.sum(axis=0), influence**2
        sandwich.add_sums(masses, influence, masses.mean() * influence, squares)
    fitted = np.vdot(inverse, sines)  # the regressions' degrees of freedom
    return sandwich.standard_errors() * np.sqrt(len(s) / max(len(s) - fitted, 1))
