"""The Bessel functions of the von Mises distribution, free of overflow."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import i0e, i1e

MAX_KAPPA = 1e8  # a spread of 0.006°: what identical observations are given


def log_i0(kappa: ArrayLike) -> np.ndarray:
    return np.log(i0e(kappa)) + np.abs(kappa)


def mean_resultant(kappa: ArrayLike) -> np.ndarray:
    """A(κ) = I₁(κ)/I₀(κ) = E cos θ."""
    return i1e(kappa) / i0e(kappa)


def mean_square_sine(kappa: ArrayLike) -> np.ndarray:
    """A(κ)/κ = E sin²θ, which is ½ at κ = 0."""
    kappa = np.maximum(np.abs(kappa), 1e-100)
    return mean_resultant(kappa) / kappa


def inverse_mean_resultant(resultant: ArrayLike) -> np.ndarray:
    """The κ with A(κ) = `resultant`, at most `MAX_KAPPA`."""
    r = np.clip(resultant, 0, 1 - 0.5 / MAX_KAPPA)
    kappa = r * (2 - r**2) / (1 - r**2)
    for _ in range(6):
        # Newton's method. A′ = 1 − A² − A/κ cancels at large κ, where it is 1/2κ².
        a = mean_resultant(kappa)
        slope = np.where(kappa < 1e4, 1 - a**2 - mean_square_sine(kappa), 0.5 / (1 + kappa**2))
        kappa = kappa - (a - r) / slope
    return np.minimum(kappa, MAX_KAPPA)
