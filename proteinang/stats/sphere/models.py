"""The Fisher–Bingham family and its two halves. Densities are per unit of surface area."""

from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from proteinang.errors import UserError
from proteinang.stats import result
from proteinang.stats.angles import (
    Seed,
    as_numbers,
    checked_count,
    checked_symmetric,
    checked_vector,
)
from proteinang.stats.canonical import (
    against_uniform,
    check_size,
    complete_rows,
    degeneracy,
    direction_se,
    fit_canonical,
)
from proteinang.stats.result import Fit, ShowsParameters
from proteinang.stats.sphere import estimation, integral
from proteinang.stats.von_mises.bessel import MAX_KAPPA

LENGTH_TOLERANCE = 0.01  # allows coordinates rounded to two or three decimals

OnSphere = TypeVar("OnSphere", bound="FisherBingham")


def unit_vectors(values: ArrayLike, name: str, q: int | None = None) -> np.ndarray:
    x = np.atleast_1d(as_numbers(values, name))
    if x.shape[-1] < 2 or x.shape[-1] != (q or x.shape[-1]):
        raise UserError(f"{name} has shape {x.shape}; its last axis must be {q or 'at least 2'}")
    length = np.linalg.norm(x, axis=-1, keepdims=True)
    if (wrong := np.abs(length - 1) > LENGTH_TOLERANCE).any():
        raise UserError(f"{name} must hold unit vectors, but one has length {length[wrong][0]:.4g}")
    return x / length


def with_status(
    fit: Fit[OnSphere], x: np.ndarray, weights: np.ndarray, count: int
) -> Fit[OnSphere]:
    if fit.status != result.OK:
        return fit
    log_area = np.log(2) + x.shape[1] / 2 * np.log(np.pi) - gammaln(x.shape[1] / 2)
    return replace(fit, status=against_uniform(fit.model.logpdf(x) + log_area, weights, count))


class FisherBingham(ShowsParameters):
    """The density ∝ exp(κ μ·x + xᵀAx) of a unit vector x. Fits give A a trace of 0.

    Parameters
    ----------
    mu : (q,) a unit vector.
    kappa : the concentration about it, 0 or more.
    A : (q, q) symmetric.
    """

    def __init__(self, mu: ArrayLike, kappa: float, A: ArrayLike) -> None:
        self.mu = unit_vectors(checked_vector(mu, "mu"), "mu")
        self.kappa = float(checked_vector(kappa, "kappa", 1)[0])
        if self.kappa < 0:
            raise UserError("kappa must not be negative")
        self.A = checked_symmetric(A, "A", len(self.mu))

    @staticmethod
    def fit(
        x: ArrayLike, weights: ArrayLike | None = None, clusters: ArrayLike | None = None
    ) -> Fit[Any]:
        """Score matching, for all parameters at once.

        Parameters
        ----------
        x : (n, q) unit vectors. Rows with NaN are left out.
        weights : (n,), not negative; by default equal.
        clusters : (n,) labels. Rows that share one may be dependent, and count once in the errors.

        Returns
        -------
        A `Fit`, with `se.mu` (q,), `se.kappa` and `se.A` (q, q).
        """
        points, mass, units = complete_rows(unit_vectors(x, "x"), weights, clusters)
        n, q = points.shape
        check_size(n, count := q * (q + 3) // 2 - 1, q)
        basis = estimation.traceless_basis(q)

        def parameters(natural: np.ndarray) -> dict[str, Any]:
            mu, kappa = estimation.polar(natural[:q])
            return {"mu": mu, "kappa": kappa, "A": np.tensordot(natural[q:], basis, 1)}

        terms, status = estimation.all_terms(points), degeneracy(points, q + 2)
        fit = fit_canonical(FisherBingham, parameters, terms, mass, units, status)
        return with_status(fit, points, mass, count)

    @cached_property
    def _principal(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scales, axes = np.linalg.eigh(-self.A)
        return self.kappa * self.mu @ axes, scales, axes

    def log_normalizer(self) -> float:
        """The log of the integral of exp(κ μ·x + xᵀAx) over the sphere."""
        return integral.log_normalizer(*self._principal[:2])

    def logpdf(self, x: ArrayLike) -> np.ndarray:
        """The log densities (...) of unit vectors `x` (..., q)."""
        points = unit_vectors(x, "x", len(self.mu))
        exponent = ((self.kappa * self.mu + points @ self.A) * points).sum(axis=-1)
        return exponent - self.log_normalizer()

    def sample(self, n: int, rng: Seed = None) -> np.ndarray:
        """`n` independent draws (n, q). `rng` is a NumPy generator or a seed."""
        b, scales, axes = self._principal
        return integral.sample(b, scales, checked_count(n), np.random.default_rng(rng)) @ axes.T


class VonMisesFisher(FisherBingham):
    """The density ∝ exp(κ μ·x) of a unit vector x, for a unit vector `mu` (q,) and `kappa` ≥ 0.

    >>> fit = VonMisesFisher.fit(VonMisesFisher([0, 0, 1], 50).sample(500, rng=0))
    >>> round(float(fit.model.mu[2]), 2)
    1.0
    """

    def __init__(self, mu: ArrayLike, kappa: float) -> None:
        super().__init__(mu, kappa, np.zeros((np.size(mu), np.size(mu))))

    @staticmethod
    def fit(
        x: ArrayLike, weights: ArrayLike | None = None, clusters: ArrayLike | None = None
    ) -> Fit["VonMisesFisher"]:
        """The mean direction, and then κ by score matching.

        Parameters
        ----------
        x : (n, q) unit vectors. Rows with NaN are left out.
        weights : (n,), not negative; by default equal.
        clusters : (n,) labels. Rows that share one may be dependent, and count once in the errors.

        Returns
        -------
        A `Fit`, with `se.mu` (q,) and `se.kappa`.
        """
        points, mass, units = complete_rows(unit_vectors(x, "x"), weights, clusters)
        mu, length = estimation.polar(mass @ points)
        status = degeneracy(points, 2)

        def parameters(natural: np.ndarray) -> dict[str, Any]:
            return {"mu": mu, "kappa": MAX_KAPPA if status else np.abs(natural[0])}

        terms = estimation.linear_terms(points, mu[None])
        fit = fit_canonical(VonMisesFisher, parameters, terms, mass, units, status)
        if fit.status == result.OK:
            across = mass[:, None] * (points - np.outer(points @ mu, mu))
            fit.se["mu"] = direction_se(across, length, units)
        return with_status(fit, points, mass, len(mu))


class Bingham(FisherBingham):
    """The density ∝ exp(xᵀAx) of an axis (x and −x are alike), for a symmetric `A` (q, q)."""

    def __init__(self, A: ArrayLike) -> None:
        super().__init__(np.eye(len(np.atleast_2d(as_numbers(A, "A"))))[0], 0, A)

    @staticmethod
    def fit(
        x: ArrayLike, weights: ArrayLike | None = None, clusters: ArrayLike | None = None
    ) -> Fit["Bingham"]:
        """Score matching.

        Parameters
        ----------
        x : (n, q) unit vectors. Rows with NaN are left out.
        weights : (n,), not negative; by default equal.
        clusters : (n,) labels. Rows that share one may be dependent, and count once in the errors.

        Returns
        -------
        A `Fit`, with `se.A` (q, q).
        """
        points, mass, units = complete_rows(unit_vectors(x, "x"), weights, clusters)
        n, q = points.shape
        check_size(n, count := q * (q + 1) // 2 - 1, q)
        basis = estimation.traceless_basis(q)

        def parameters(natural: np.ndarray) -> dict[str, Any]:
            return {"A": np.tensordot(natural, basis, 1)}

        terms, status = estimation.quadratic_terms(points), degeneracy(points, q)
        fit = fit_canonical(Bingham, parameters, terms, mass, units, status)
        return with_status(fit, points, mass, count)
