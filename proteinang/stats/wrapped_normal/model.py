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
from proteinang.stats.result import Fit
from proteinang.stats.wrapped_normal.windings import log_density


class WrappedNormal:
    """A normal distribution with mean `mu` and covariance `cov`, each coordinate modulo 2π."""

    def __init__(self, mu: ArrayLike, cov: ArrayLike) -> None:
        self.mu = wrap(checked_vector(mu, "mu"))
        self.cov = checked_symmetric(cov, "cov", len(self.mu))
        self._root = checked_root(self.cov, "cov")

    def __repr__(self) -> str:
        return f"WrappedNormal(mu={self.mu!r}, cov={self.cov!r})"

    @staticmethod
    def fit(
        theta: ArrayLike,
        method: str = "moments",
        weights: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
        *,
        time_series: bool = False,
    ) -> Fit["WrappedNormal"]:
        """Fit by "moments" or "mle". Other arguments are as in `MultivariateVonMises.fit`."""
        from proteinang.stats.wrapped_normal.fit import fit

        return fit(theta, method, weights, clusters, time_series)

    def logpdf(self, theta: ArrayLike) -> np.ndarray:
        """The log density of each row, per radian. Angles given as NaN are integrated out."""
        points = as_points(theta, len(self.mu))
        delta = points.reshape(-1, len(self.mu)) - self.mu
        values = np.zeros(len(delta))
        for rows, seen in missing_patterns(delta):
            values[rows] = log_density(delta[rows][:, seen], self.cov[np.ix_(seen, seen)])
        return values.reshape(points.shape[:-1])[()]

    def sample(self, n: int, rng: Seed = None) -> np.ndarray:
        """Independent draws (n, p) in (−π, π]."""
        white = np.random.default_rng(rng).standard_normal((checked_count(n), len(self.mu)))
        return wrap(self.mu + white @ self._root.T)

    def trigonometric_moment(self, order: ArrayLike) -> np.ndarray:
        """E exp(i k·θ) for integer vectors k (..., p): its real part is E cos(k·θ)."""
        k = as_points(order, len(self.mu), "order")
        if (k != np.round(k)).any():
            raise UserError("the order of a trigonometric moment must be whole numbers")
        return np.exp(1j * (k @ self.mu) - ((k @ self.cov) * k).sum(axis=-1) / 2)
