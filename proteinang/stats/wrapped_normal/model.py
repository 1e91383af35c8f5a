"""The wrapped normal distribution."""

import numpy as np
from numpy.typing import ArrayLike

from proteinang.errors import UserError
from proteinang.stats.angles import (
    Seed,
    as_points,
    checked_count,
    checked_root,
    checked_symmetric,
    checked_vector,
    missing_patterns,
    wrap,
)
from proteinang.stats.result import Fit, ShowsParameters
from proteinang.stats.wrapped_normal.windings import log_density


class WrappedNormal(ShowsParameters):
    """A normal distribution whose coordinates are each taken modulo 2π.

    Parameters
    ----------
    mu : (p,) the mean, in radians.
    cov : (p, p) the covariance before wrapping, in square radians; positive definite.

    Examples
    --------
    >>> round(float(WrappedNormal([0], [[0.6]]).trigonometric_moment(1).real), 4)  # exp(−0.3)
    0.7408
    """

    def __init__(self, mu: ArrayLike, cov: ArrayLike) -> None:
        self.mu = wrap(checked_vector(mu, "mu"))
        self.cov = checked_symmetric(cov, "cov", len(self.mu))
        self._root = checked_root(self.cov, "cov")

    @staticmethod
    def fit(
        theta: ArrayLike,
        method: str = "moments",
        weights: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
        *,
        time_series: bool = False,
    ) -> Fit["WrappedNormal"]:
        """Fit one mode.

        Parameters
        ----------
        theta : (n, p) in radians, with NaN for a missing angle.
        method : "moments" (trigonometric) or "mle" (maximum likelihood).
        weights : (n,), not negative; by default equal.
        clusters : (n,) labels. Rows that share one may be dependent, and count once in the errors.
        time_series : the rows are frames in order, and any clusters are replicas.

        Returns
        -------
        A `Fit`, with `se.mu` (p,) and `se.cov` (p, p).
        """
        from proteinang.stats.wrapped_normal.fit import fit

        return fit(theta, method, weights, clusters, time_series)

    def logpdf(self, theta: ArrayLike) -> np.ndarray:
        """The log densities (...) of `theta` (..., p) in radians. NaN angles are integrated out."""
        points = as_points(theta, len(self.mu))
        delta = points.reshape(-1, len(self.mu)) - self.mu
        values = np.zeros(len(delta))
        for rows, seen in missing_patterns(delta):
            values[rows] = log_density(delta[rows][:, seen], self.cov[np.ix_(seen, seen)])
        return values.reshape(points.shape[:-1])[()]

    def sample(self, n: int, rng: Seed = None) -> np.ndarray:
        """`n` independent draws (n, p) in (−π, π]. `rng` is a NumPy generator or a seed."""
        white = np.random.default_rng(rng).standard_normal((checked_count(n), len(self.mu)))
        return wrap(self.mu + white @ self._root.T)

    def trigonometric_moment(self, order: ArrayLike) -> np.ndarray:
        """E exp(i k·θ) for whole numbers k = `order` (..., p). Its real part is E cos(k·θ)."""
        k = as_points(order, len(self.mu), "order")
        if (k != np.round(k)).any():
            raise UserError("the order of a trigonometric moment must be whole numbers")
        return np.exp(1j * (k @ self.mu) - ((k @ self.cov) * k).sum(axis=-1) / 2)
