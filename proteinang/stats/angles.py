"""Arrays of angles: radians, a row per observation, NaN where an angle is missing."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from proteinang.errors import UserError

TURN = 2 * np.pi
Seed = np.random.Generator | int | None


def wrap(angles: ArrayLike) -> np.ndarray:
    """Returns the same `angles`, of any shape and in radians, in (−π, π]. Those there stay exact.

    >>> np.degrees(wrap(np.radians([190, -180]))).round().tolist()
    [-170.0, 180.0]
    """
    angles = np.asarray(angles, dtype=float)
    return angles - TURN * np.ceil(angles / TURN - 0.5)


def sin_cos(angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sines and cosines, both 0 for a missing angle so that it drops out of every sum."""
    sin = np.tan(angles / 2)  # NumPy's tangent is vectorised, and often ten times as fast
    cos = 2 / (1 + sin * sin)
    sin *= cos
    cos -= 1
    missing = np.isnan(angles)
    if missing.any():
        sin[missing] = cos[missing] = 0
    return sin, cos


def weighted_sum(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Sum `values` (..., n, p) over observations, with `weights` (..., n)."""
    weights = np.ones(values.shape[-2]) if weights is None else weights
    return (weights[..., None, :] @ values)[..., 0, :]


def circular_mean(theta: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Returns the mean direction (..., p) of `theta` (..., n, p) in radians.

    `weights` (..., n) are equal by default. NaN is skipped, and an angle that was never observed
    gets 0.

    >>> np.degrees(circular_mean(np.radians([[170], [-150]]))).round().tolist()
    [-170.0]
    """
    sin, cos = sin_cos(theta)
    return np.arctan2(weighted_sum(sin, weights), weighted_sum(cos, weights))


def as_numbers(values: ArrayLike, name: str) -> np.ndarray:
    """A masked value becomes NaN: what lies under a mask is no observation."""
    try:
        if hasattr(values, "filled"):
            return np.ma.asarray(values, dtype=float).filled(np.nan)
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise UserError(f"{name} must be an array of numbers: {error}") from None


def as_points(theta: ArrayLike, p: int, name: str = "theta") -> np.ndarray:
    """Points at which to evaluate a model of `p` angles, with shape (..., p)."""
    points = as_numbers(theta, name)
    if p == 1 and (points.ndim < 2 or points.shape[-1] != 1):
        points = points[..., None]
    if points.shape[-1:] != (p,):
        raise UserError(f"{name} has shape {points.shape}, but the model has {p} angles")
    if np.isinf(points).any():
        raise UserError(f"{name} holds an infinite value; a missing angle is NaN")
    return points


def checked_weights(weights: ArrayLike | None, n: int) -> np.ndarray:
    if weights is None:
        return np.ones(n)
    weights = as_numbers(weights, "weights")
    if weights.shape != (n,):
        raise UserError(f"weights has shape {weights.shape}, but there are {n} observations")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise UserError("weights must be finite and not negative")
    return weights


def warn_if_degrees(theta: np.ndarray) -> None:
    """Only a warning, since unwrapped radians are valid too."""
    if 3 * TURN < np.fmax.reduce(np.abs(theta), axis=None, initial=0) <= 360:
        warnings.warn("theta looks like degrees; convert it with numpy.radians", stacklevel=4)


def checked_sample(
    theta: ArrayLike, weights: ArrayLike | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """A user's sample as angles (n, p) and weights (n,). A flat array is one angle."""
    sample = as_numbers(theta, "theta")
    if sample.ndim == 1:
        sample = sample[:, None]
    if sample.ndim != 2 or sample.shape[1] == 0:
        raise UserError(f"theta must have shape (observations, angles), not {sample.shape}")
    sample = as_points(sample, sample.shape[1])
    return sample, checked_weights(weights, len(sample))


def checked_vector(values: ArrayLike, name: str, p: int | None = None) -> np.ndarray:
    vector = np.array(as_numbers(values, name), ndmin=1)
    if vector.ndim != 1 or len(vector) == 0 or len(vector) != (p or len(vector)):
        raise UserError(f"{name} must have a value per angle, but its shape is {vector.shape}")
    if not np.isfinite(vector).all():
        raise UserError(f"{name} must be finite")
    return vector


def checked_symmetric(values: ArrayLike, name: str, p: int) -> np.ndarray:
    matrix = np.array(as_numbers(values, name), ndmin=2)
    if matrix.shape != (p, p):
        raise UserError(f"{name} must be {p} by {p}, but its shape is {matrix.shape}")
    if not np.isfinite(matrix).all():
        raise UserError(f"{name} must be finite")
    if np.abs(matrix - matrix.T).max() > 1e-8 * np.abs(matrix).max():
        raise UserError(f"{name} must be symmetric")
    return (matrix + matrix.T) / 2


def checked_root(matrix: np.ndarray, name: str) -> np.ndarray:
    """The Cholesky factor of a symmetric matrix that the user gave."""
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        raise UserError(f"{name} must be positive definite") from None


def checked_count(n: int) -> int:
    if not isinstance(n, int | np.integer) or n < 0:
        raise UserError(f"n must be a whole number of draws, not {n!r}")
    return int(n)


def missing_patterns(theta: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Rows that have the same angles, and a mask of those. Rows with none are left out."""
    seen = ~np.isnan(theta)
    if seen.all():
        return [(np.arange(len(theta)), np.ones(theta.shape[1], dtype=bool))]
    order = np.lexsort(np.packbits(seen, axis=1).T)
    changes = np.flatnonzero((seen[order[1:]] != seen[order[:-1]]).any(axis=1)) + 1
    return [(rows, seen[rows[0]]) for rows in np.split(order, changes) if seen[rows[0]].any()]


def rotate(s: np.ndarray, c: np.ndarray, mu: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """sin(θ − μ) and cos(θ − μ) from sin θ and cos θ."""
    sin, cos = np.sin(mu), np.cos(mu)
    return s * cos - c * sin, c * cos + s * sin
