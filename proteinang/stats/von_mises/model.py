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
from proteinang.stats.von_mises.density import log_density
from proteinang.stats.von_mises.normalizer import log_normalizer
from proteinang.stats.von_mises.sampling import sample


class MultivariateVonMises:
    """The density ∝ exp(κ·c + ½ sᵀΛs), with c = cos(θ − μ) and s = sin(θ − μ).

    `lam` is Λ: symmetric, with zeros on its diagonal. For two angles it may be the one number
    λ₁₂. Without it the angles are independent. One angle gives the von Mises distribution, and
    two the sine model.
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

    def __repr__(self) -> str:
        return f"MultivariateVonMises(mu={self.mu!r}, kappa={self.kappa!r}, lam={self.lam!r})"

    @cached_property
    def _log_z(self) -> np.ndarray:
        return log_normalizer(self.kappa, self.lam)

    def log_normalizer(self) -> float:
        return float(self._log_z)

    def logpdf(self, theta: ArrayLike) -> np.ndarray:
        """The log density of each row, per radian. Angles given as NaN are integrated out."""
        points = as_points(theta, len(self.mu))
        rows = points.reshape(-1, len(self.mu))
        values = log_density(rows, self.mu, self.kappa, self.lam, self._log_z)
        return values.reshape(points.shape[:-1])[()]

    def sample(self, n: int, rng: Seed = None) -> np.ndarray:
        """Independent draws (n, p) in (−π, π]."""
        return sample(self.mu, self.kappa, self.lam, checked_count(n), np.random.default_rng(rng))
