"""Estimates of F from rotations (n, p, p) with weights (n,) that sum to 1.

Each estimator returns F, every observation's influence (n, p²) on it, and whether the rotations
vary in enough directions for a finite F to exist; if not, F is merely very large.
"""

import numpy as np

from proteinang.geometry.rotations import proper_svd
from proteinang.stats.matrix_fisher.normalizer import moments, precisions
from proteinang.stats.newton import find_roots
from proteinang.stats.score_matching import solve

SMALLEST_VARIANCE = 1e-11  # in square radians; less cannot be told from rounding
NEWTON_STEPS = 30  # at most; the start is exact for concentrated data, and a few suffice
Estimate = tuple[np.ndarray, np.ndarray, bool]


def score_matching(x: np.ndarray, weights: np.ndarray) -> Estimate:
    """F = W⁻¹d. The score is F − XFᵀX and ΔX = −(p − 1)X, so F − E(XFᵀX) = (p − 1) E(X)."""
    n, p, _ = x.shape
    flat = x.reshape(n, p * p)
    products = ((flat.T * weights) @ flat).reshape(p, p, p, p)
    w = np.eye(p * p) - products.transpose(0, 3, 2, 1).reshape(p * p, p * p)
    # Rotations of the plane span only two of the four dimensions of F.
    exists = np.linalg.eigvalsh(w)[2 if p == 2 else 0] > SMALLEST_VARIANCE
    w += SMALLEST_VARIANCE * np.eye(p * p)
    f = solve(w, (p - 1) * weights @ flat).reshape(p, p)
    if p == 2:
        f = (f + f[::-1, ::-1] * [[1, -1], [-1, 1]]) / 2
    residuals = ((p - 1) * x - f + x @ f.T @ x).reshape(n, p * p)
    return f, weights[:, None] * residuals @ np.linalg.inv(w), exists


def mean_turns(mean_singular_values: np.ndarray) -> np.ndarray:
    """The mean (..., 3) of m = 2q² about the mean rotation, from the mean matrix's proper SVD."""
    return (1 + mean_singular_values - precisions(mean_singular_values)) / 2


def likeliest_singular_values(turns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The s (..., 3) under which m has the mean `turns`, and the covariance of m there."""
    goal = np.maximum(turns, SMALLEST_VARIANCE).reshape(-1, 3)
    covariance = np.empty((len(goal), 3, 3))

    def step(lam: np.ndarray, active: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, covariance[active] = moments(lam)
        move = solve(covariance[active], mean - goal[active])
        return move, (np.abs(move) / (1 + np.abs(lam + move))).max(axis=1)

    start = 0.5 / goal - 0.5 / (2 - goal.sum(axis=1, keepdims=True))
    lam = find_roots(step, start, 1e-5, NEWTON_STEPS)[0].reshape(turns.shape)  # error: 1e-10
    return lam.sum(axis=-1, keepdims=True) / 2 - lam, covariance.reshape(*turns.shape, 3)


def maximum_likelihood(x: np.ndarray, weights: np.ndarray) -> Estimate:
    """On SO(3): F shares its singular vectors with the mean matrix, and matches that mean."""
    u, d, vt = proper_svd(np.tensordot(weights, x, 1))
    turns = mean_turns(d)
    s, covariance = likeliest_singular_values(turns)

    # The derivative of F in the mean matrix, in the basis of their singular vectors.
    to_singular = 0.5 - np.eye(3)
    slope = to_singular @ np.linalg.inv(covariance) @ to_singular
    errors = u.T @ x @ vt.T - np.diag(d)
    change = np.zeros_like(errors)
    for sign in (1, -1):
        gaps = d[:, None] - sign * d
        tied = np.abs(gaps) < SMALLEST_VARIANCE
        limit = np.diag(slope)[:, None] - sign * slope
        rate = np.where(tied, limit, (s[:, None] - sign * s) / np.where(tied, 1, gaps))
        change += rate * (errors + sign * errors.mT) / 2
    change[:, range(3), range(3)] = errors[:, range(3), range(3)] @ slope
    influence = weights[:, None] * (u @ change @ vt).reshape(len(x), 9)
    return u * s @ vt, influence, turns.min() > SMALLEST_VARIANCE
