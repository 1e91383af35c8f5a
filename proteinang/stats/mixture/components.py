"""Components as arrays, and the harmonics in which their log densities are linear.

With z = exp(iθ), an MvM's exponent is a linear function of z_j, z_j z_k and z_j z̄_k, whatever its
mean. So all components meet all observations in one matrix product, and a second one gives
everything that the next estimates need.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from proteinang.stats.linalg import pairs, parameter_index, with_diagonal
from proteinang.stats.von_mises.normalizer import expected_statistics, tolerance
from proteinang.stats.von_mises.propagation import propagate


@dataclass(frozen=True, eq=False)
class Components:
    """The parameters of von Mises components, in arrays with any leading axes.

    EM climbs R mixtures of K components at once, so its leading axes are (R, K). While it runs,
    weights need not sum to 1 nor κ be positive. Indexing applies to every array.
    """

    weights: np.ndarray  # (...)
    mu: np.ndarray  # (..., p), radians
    kappa: np.ndarray  # (..., p)
    lam: np.ndarray  # (..., p, p)

    def __getitem__(self, index: Any) -> Self:
        return type(self)(*(part[index] for part in self))

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(vars(self).values())

    @classmethod
    def join(cls, parts: Sequence[Self], axis: int = 0) -> Self:
        return cls(*(np.concatenate(each, axis) for each in zip(*parts, strict=True)))

    @property
    def log_weights(self) -> np.ndarray:
        return np.log(self.weights + 1e-300)

    def normalised(self) -> Self:
        return replace(self, weights=self.weights / self.weights.sum(axis=-1, keepdims=True))


class Expected(NamedTuple):
    """log Z and its gradient: E cos θ and E sin θ sin θᵀ about the mean."""

    log_z: np.ndarray
    cosines: np.ndarray
    sines: np.ndarray


class Moments(NamedTuple):
    """Means about μ: c_j and s_j, and for j ≠ k c_j c_k, c_j s_k and s_j s_k."""

    c: np.ndarray
    s: np.ndarray
    cc: np.ndarray
    cs: np.ndarray
    ss: np.ndarray


def harmonics(z: np.ndarray) -> np.ndarray:
    """z_j, then z_j z_k and z_j z̄_k for j < k: (..., p) to (..., p²)."""
    first, second = (z.take(index, axis=-1) for index in pairs(z.shape[-1]))
    return np.concatenate([z, first * second, first * second.conj()], axis=-1)


def amplitudes(kappa: np.ndarray, lam: np.ndarray) -> np.ndarray:
    """κ·c + ½sᵀΛs is the sum of these times the real parts of the harmonics about μ."""
    first, second = pairs(kappa.shape[-1])
    half = lam[..., first, second] / 2
    return np.concatenate([kappa, -half, half], axis=-1)


def moments(centred: np.ndarray) -> Moments:
    """From harmonics about μ, or their means."""
    p = round(centred.shape[-1] ** 0.5)
    index = parameter_index(p)
    above = np.sign(np.arange(p) - np.arange(p)[:, None])
    plus = centred[..., index] * np.abs(above)
    minus = centred[..., index + np.abs(above) * len(pairs(p)[0])] * np.abs(above)
    return Moments(
        c=centred[..., :p].real,
        s=centred[..., :p].imag,
        cc=(minus.real + plus.real) / 2,
        cs=(plus.imag - above * minus.imag) / 2,
        ss=(minus.real - plus.real) / 2,
    )


def mean_gradient(found: Moments, kappa: np.ndarray, lam: np.ndarray) -> np.ndarray:
    """The derivative of the exponent in μ."""
    return kappa * found.s - np.einsum("...jk,...jk->...j", lam, found.cs)


def spread(cosines: np.ndarray, sines: np.ndarray) -> np.ndarray:
    """G, with 2(1 − E c_j) on its diagonal and E s_j s_k off it: a covariance as κ → ∞.

    With P = diag κ − Λ the mean exponent is Σκ − ½ tr PG, and G is always positive definite.
    """
    return with_diagonal(sines, 2 * (1 - cosines))


def statistics(components: Components, precision: float = 3e-3) -> tuple[Expected, np.ndarray]:
    """Each component's statistics by a fast method, and whether they can be trusted.

    Above two angles they cannot if the component has split into several modes.
    """
    shape, kappa, lam = components.weights.shape, components.kappa, components.lam
    p = kappa.shape[-1]
    if p <= 2:
        return Expected(*expected_statistics(kappa, lam)), np.ones(shape, dtype=bool)
    size = np.abs(kappa).reshape(-1, p)
    parts = propagate(size, lam.reshape(-1, p, p), 0 * size, precision)
    log_z, cosines, sines, error = (part.reshape(shape + part.shape[1:]) for part in parts)
    return Expected(log_z, np.copysign(cosines, kappa), sines), error <= tolerance(p)


def tractable(components: Components) -> tuple[Components, Expected]:
    """The components, with Λ weakened where their statistics could not be trusted."""
    for share in (0.95, 0.8, 0.5, 0, 0):
        expected, trusted = statistics(components)
        if trusted.all():
            break
        weakened = components.lam * np.where(trusted, 1, share)[..., None, None]
        components = replace(components, lam=weakened)
    return components, expected
