"""A wrapped normal's covariance from trigonometric moments, and back: equation (16)."""

import numpy as np

from proteinang.stats.angles import sin_cos, weighted_sum
from proteinang.stats.linalg import outer, with_diagonal

SMALLEST_RESULTANT = 1e-12  # a variance of 55: uniform to twelve digits


def covariance_from_moments(cosines: np.ndarray, sines: np.ndarray) -> np.ndarray:
    """S from E cos θ (..., p) and E sin θ sin θᵀ (..., p, p). It may not be positive definite."""
    cosines = np.clip(cosines, SMALLEST_RESULTANT, 1)
    return with_diagonal(np.arcsinh(sines / outer(cosines, cosines)), -2 * np.log(cosines))


def moment_covariance(
    theta: np.ndarray, mu: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """S of a sample (..., n, p). Each moment is averaged over the rows that have its angles."""
    s, c = sin_cos(theta - mu[..., None, :])
    seen = np.isfinite(theta).astype(float)
    mass = seen if weights is None else seen * weights[..., None]
    cosines = weighted_sum(c, weights) / np.maximum(mass.sum(axis=-2), 1e-300)
    return covariance_from_moments(cosines, (s * mass).mT @ s / np.maximum(mass.mT @ seen, 1e-300))
