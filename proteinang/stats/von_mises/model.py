"""The multivariate von Mises distribution."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from proteinang.errors import UserError
from proteinang.stats.angles import (
    Seed,
    as_numbers,
    as_points,
    checked_count,
    checked_symmetric,
    checked_vector,
    wrap,
)
from proteinang.stats.result import Fit, ShowsParameters
from proteinang.stats.von_mises.density import log_density
from proteinang.stats.von_mises.importance import Target, importance_sample
from proteinang.stats.von_mises.normalizer import by_method, log_normalizer
from proteinang.stats.von_mises.sampling import sample


class MultivariateVonMises(ShowsParameters):
    """The density ∝ exp(κ·c + ½ sᵀΛs), with c = cos(θ − μ) and s = sin(θ − μ).

    One angle gives the von Mises distribution, and two the sine model.

    Parameters
    ----------
    mu : (p,) the mean directions, in radians.
    kappa : (p,) the concentrations, 0 or more. A large κ is about 1/variance, per square radian.
    lam : (p, p) the couplings Λ: symmetric, with zeros on the diagonal. For two angles it may be
        the one number λ₁₂. Without it the angles are independent.

    Examples
    --------
    >>> model = MultivariateVonMises(mu=[0, 0], kappa=[20, 15], lam=-10)
    >>> round(model.log_normalizer(), 6)
    34.181691
    >>> model.sample(5, rng=0).shape
    (5, 2)
    """

    def __init__(self, mu: ArrayLike, kappa: ArrayLike, lam: ArrayLike | None = None) -> None:
        self.mu = wrap(checked_vector(mu, "mu"))
        p = len(self.mu)
        self.kappa = checked_vector(kappa, "kappa", p)
        if (self.kappa < 0).any():
            raise UserError("kappa must not be negative")
        couplings = as_numbers(np.zeros((p, p)) if lam is None else lam, "lam")
        if p == 2 and couplings.size == 1:
            couplings = np.fliplr(np.diag([couplings.item()] * 2))
        self.lam = checked_symmetric(couplings, "lam", p)
        if self.lam.diagonal().any():
            raise UserError("lam must have zeros on its diagonal")

    @staticmethod
    def fit(
        theta: ArrayLike,
        method: str = "sme",
        weights: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
        *,
        time_series: bool = False,
        prior_cov: ArrayLike | None = None,
        prior_weight: float = 3.0,
        band: int | None = None,
        penalty: float = 0.0,
    ) -> Fit["MultivariateVonMises"]:
        """Fit one mode, with standard errors that do not assume the model to be true.

        Parameters
        ----------
        theta : (n, p) in radians, with NaN for a missing angle.
        method : "sme" (score matching), "mle", "composite", or "monte_carlo" for the MLE with an
            importance-sampled normaliser, whose error then enters `se`.
        weights : (n,). Their scale matters only against a prior or penalty.
        clusters : (n,) labels. Rows that share one may be dependent, and count once in the errors.
        time_series : the rows are frames in order, and any clusters are replicas.
        prior_cov, prior_weight : add this many observations from a wrapped normal, centred on the
            sample's mean, with this variance, variances (p,) or covariance (p, p) in rad².
        band : couple each angle only to this many on either side.
        penalty : shrink Λ by adding this many observations with independent angles.

        Returns
        -------
        A `Fit`, with `se.mu` (p,), `se.kappa` (p,) and `se.lam` (p, p). If the sample has several
        modes, its status is "one mode does not fit": use `fit_modes` or `VonMisesMixture.fit`.

        Examples
        --------
        >>> theta = MultivariateVonMises([-1.1, -0.7], [20, 15], -10).sample(5000, rng=0)
        >>> fit = MultivariateVonMises.fit(theta)
        >>> fit.status, fit.model.mu.round(1).tolist()
        ('ok', [-1.1, -0.7])
        """
        from proteinang.stats.von_mises.fitting.fit import fit

        options = prior_cov, prior_weight, band, penalty
        return fit(theta, method, weights, clusters, time_series, *options)

    @cached_property
    def _log_z(self) -> np.ndarray:
        return log_normalizer(self.kappa, self.lam)

    def log_normalizer(self, method: str = "auto") -> float:
        """log Z, by the `method` "quadrature", "propagation", "saddlepoint" or "importance".

        The default is exact for one or two angles, and good to 0.01 nats for seven.
        """
        return float(self._log_z) if method == "auto" else by_method(self.kappa, self.lam, method)

    def sample_log_normalizer(self, error: float = 0.003, rng: Seed = 0) -> tuple[float, float]:
        """log Z by importance sampling and its standard error, which aims at `error` nats.

        `rng` is a NumPy generator or a seed.
        """
        target = Target(self.kappa, self.lam, np.zeros_like(self.kappa))
        draws = importance_sample(target, np.random.default_rng(rng), error)
        return draws.log_z, draws.error

    def logpdf(self, theta: ArrayLike) -> np.ndarray:
        """The log densities (...) of `theta` (..., p) in radians. NaN angles are integrated out."""
        points = as_points(theta, len(self.mu))
        rows = points.reshape(-1, len(self.mu))
        values = log_density(rows, self.mu, self.kappa, self.lam, self._log_z)
        return values.reshape(points.shape[:-1])[()]

    def sample(self, n: int, rng: Seed = None) -> np.ndarray:
        """`n` independent draws (n, p) in (−π, π]. `rng` is a NumPy generator or a seed."""
        return sample(self.mu, self.kappa, self.lam, checked_count(n), np.random.default_rng(rng))
