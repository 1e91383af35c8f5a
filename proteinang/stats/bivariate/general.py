"""The general von Mises family: each pair of angles coupled through all four of their products."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from proteinang.errors import UserError
from proteinang.stats.angles import (
    TURN,
    Seed,
    as_points,
    checked_count,
    checked_symmetric,
    checked_vector,
    wrap,
)
from proteinang.stats.annealing import Annealed, anneal
from proteinang.stats.bivariate.marginal import Marginal, unit
from proteinang.stats.result import ShowsParameters
from proteinang.stats.von_mises.bessel import log_i0

FEWEST_DRAWS = 4000  # which give log Z to about 0.1 nats


def rotation(angles: np.ndarray) -> np.ndarray:
    """The block-diagonal R with u(θ − angles) = R u(θ)."""
    cos, sin = np.diag(np.cos(angles)), np.diag(np.sin(angles))
    return np.kron(cos, np.eye(2)) + np.kron(sin, [[0, 1], [-1, 0]])


def about_own_means(
    linear: np.ndarray, coupling: np.ndarray, centre: np.ndarray | float = 0.0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """μ, κ and the coupling about μ, of the exponent linear·u + ½ uᵀ coupling u about `centre`."""
    x, y = linear.reshape(-1, 2).T
    turn = rotation(shift := np.arctan2(y, x))
    return wrap(centre + shift), np.hypot(x, y), turn @ coupling @ turn.T


class GeneralVonMises(ShowsParameters):
    """The density ∝ exp(κ·cos(θ − μ) + ½ uᵀCu), with u = (c₁, s₁, c₂, s₂, …) about μ.

    The normaliser and draws are exact for one or two angles, and by sequential Monte Carlo above.

    Parameters
    ----------
    mu : (p,) in radians.
    kappa : (p,) the concentrations.
    coupling : (2p, 2p), C: symmetric, with zero 2 × 2 blocks on its diagonal.
    """

    def __init__(self, mu: ArrayLike, kappa: ArrayLike, coupling: ArrayLike) -> None:
        self.mu = wrap(checked_vector(mu, "mu"))
        p = len(self.mu)
        self.kappa = checked_vector(kappa, "kappa", p)
        self.coupling = checked_symmetric(coupling, "coupling", 2 * p)
        if self.coupling.reshape(p, 2, p, 2).diagonal(0, 0, 2).any():
            raise UserError("coupling must have zero 2 × 2 blocks on its diagonal")
        self.linear = np.kron(self.kappa, [1, 0])

    @cached_property
    def _marginal(self) -> Marginal:
        return Marginal(self.linear[:2], self.linear[2:], self.coupling[:2, 2:])

    def _exponent(self, delta: np.ndarray) -> np.ndarray:
        u = np.nan_to_num(unit(delta)).reshape(*delta.shape[:-1], len(self.linear))
        return ((self.linear + u @ self.coupling / 2) * u).sum(axis=-1)

    def _annealed(self, n: int, rng: np.random.Generator) -> Annealed:
        p = len(self.mu)
        uniform = rng.uniform(-np.pi, np.pi, (max(n, FEWEST_DRAWS), p))
        return anneal(uniform, lambda x: np.full(len(x), -p * np.log(TURN)), self._exponent, p, rng)

    @cached_property
    def _log_z(self) -> float:
        if len(self.mu) == 1:
            return float(np.log(TURN) + log_i0(self.kappa[0]))
        if len(self.mu) == 2:
            return self._marginal.log_normalizer()
        return self._annealed(0, np.random.default_rng(0)).log_ratio

    def log_normalizer(self) -> float:
        """log Z. Above two angles its Monte Carlo error is about 0.1 nats."""
        return self._log_z

    def logpdf(self, theta: ArrayLike) -> np.ndarray:
        """Log densities (...) of `theta` (..., p) in radians. One NaN a row is integrated out."""
        delta = as_points(theta, len(self.mu)) - self.mu
        value, missing = self._exponent(delta) - self._log_z, np.isnan(delta)
        if missing.any():
            count = missing.sum(axis=-1)
            if ((count > 1) & (count < len(self.mu))).any():
                raise UserError("this model can integrate out only one missing angle of a row")
            u = np.nan_to_num(unit(delta))
            pull = self.linear + u.reshape(*count.shape, -1) @ self.coupling
            alone = log_i0(np.linalg.norm(pull.reshape(u.shape), axis=-1)) + np.log(TURN)
            value = np.where(count == len(self.mu), 0, value + (alone * missing).sum(axis=-1))
        return value[()]

    def sample(self, n: int, rng: Seed = None) -> np.ndarray:
        """`n` draws (n, p) in (−π, π]. `rng` is a NumPy generator or a seed."""
        n, rng = checked_count(n), np.random.default_rng(rng)
        if len(self.mu) == 1:
            delta = rng.vonmises(np.pi * (self.kappa < 0), np.abs(self.kappa), (n, 1))
        elif len(self.mu) == 2:
            delta = self._marginal.sample(n, rng)
        else:
            delta = self._annealed(n, rng).draws[:n]
        return wrap(self.mu + delta)
