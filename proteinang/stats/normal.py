"""The normal distribution, for which score matching is maximum likelihood (Mardia's section 2)."""

import numpy as np
from numpy.typing import ArrayLike

from proteinang.stats import result
from proteinang.stats.angles import (
    TURN,
    Seed,
    as_points,
    checked_count,
    checked_root,
    checked_symmetric,
    checked_vector,
)
from proteinang.stats.canonical import Terms, check_size, complete_rows, degeneracy, fit_canonical
from proteinang.stats.linalg import parameter_index
from proteinang.stats.result import Fit, ShowsParameters, StandardErrors

SINGULAR = 1e-8  # the least eigenvalue of a correlation matrix that is told from 0


def normal_terms(x: np.ndarray) -> Terms:
    """For the statistics x_i, −x_i²/2 and −x_i x_j, whose parameters are Σ⁻¹μ and Σ⁻¹."""
    n, p = x.shape
    each = np.arange(p)
    gradients = np.zeros((n, p * (p + 3) // 2, p))
    gradients[:, each, each] = 1
    gradients[:, p + parameter_index(p), each[:, None]] = -x[:, None, :]
    laplacians = np.zeros(gradients.shape[:2])
    laplacians[:, p : 2 * p] = -1
    return gradients, laplacians


class Normal(ShowsParameters):
    """The normal distribution with mean `mu` (p,) and positive definite covariance `cov` (p, p)."""

    def __init__(self, mu: ArrayLike, cov: ArrayLike) -> None:
        self.mu = checked_vector(mu, "mu")
        self.cov = checked_symmetric(cov, "cov", len(self.mu))
        self._root = checked_root(self.cov, "cov")

    @staticmethod
    def fit(
        x: ArrayLike, weights: ArrayLike | None = None, clusters: ArrayLike | None = None
    ) -> Fit["Normal"]:
        """Score matching, which here equals maximum likelihood.

        Parameters
        ----------
        x : (n, p). Rows with NaN are left out.
        weights : (n,), not negative; by default equal.
        clusters : (n,) labels. Rows that share one may be dependent, and count once in the errors.

        Returns
        -------
        A `Fit`, with `se.mu` (p,) and `se.cov` (p, p).
        """
        points, mass, units = complete_rows(x, weights, clusters)
        n, p = points.shape
        check_size(n, p * (p + 3) // 2, p)
        # Standardising leaves the estimate as it is, and keeps W well conditioned.
        centre = np.average(points, axis=0, weights=mass)
        scale = np.sqrt(np.average((points - centre) ** 2, axis=0, weights=mass))
        scale = np.maximum(scale, 1e-8 * np.abs(centre) + 1e-100)
        scaled, scales = (points - centre) / scale, np.outer(scale, scale)
        correlation = (scaled.T * mass) @ scaled / mass.sum()
        if np.linalg.eigvalsh(correlation)[0] < SINGULAR:
            model = Normal(centre, (correlation + SINGULAR * np.eye(p)) * scales)
            se = StandardErrors(mu=np.full(p, np.inf), cov=np.full((p, p), np.inf))
            return Fit(model, se, degeneracy(scaled, p + 1) or result.COLLINEAR, 0)

        def parameters(natural: np.ndarray) -> dict[str, np.ndarray]:
            cov = np.linalg.inv(natural[p + parameter_index(p)])
            return {"mu": centre + scale * (cov @ natural[:p]), "cov": (cov + cov.T) / 2 * scales}

        return fit_canonical(Normal, parameters, normal_terms(scaled), mass, units, None)

    def logpdf(self, x: ArrayLike) -> np.ndarray:
        """The log densities (...) of points `x` (..., p)."""
        whitened = (as_points(x, len(self.mu)) - self.mu) @ np.linalg.inv(self._root).T
        log_z = np.log(np.sqrt(TURN) * self._root.diagonal()).sum()
        return -(whitened**2).sum(axis=-1) / 2 - log_z

    def sample(self, n: int, rng: Seed = None) -> np.ndarray:
        """`n` independent draws (n, p). `rng` is a NumPy generator or a seed."""
        noise = np.random.default_rng(rng).standard_normal((checked_count(n), len(self.mu)))
        return self.mu + noise @ self._root.T
