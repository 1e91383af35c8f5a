"""The conjugate family for the mean and concentration of one angle (Guttorp and Lockhart)."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import i0e

from proteinang.errors import UserError
from proteinang.stats import result
from proteinang.stats.angles import TURN, Seed, as_numbers, checked_count, wrap
from proteinang.stats.bayes.mean import whole_rows
from proteinang.stats.bayes.regions import DRAWS, angle_interval
from proteinang.stats.result import ShowsParameters
from proteinang.stats.uncertainty import tails
from proteinang.stats.von_mises.bessel import MAX_KAPPA

NODES = 4001  # of the grid of log κ
ZOOMS = 3  # each narrows the grid to where the mass is, by a factor of up to 2,000
DROP = 30.0  # nats below the peak at which the grid ends


class VonMisesConjugate(ShowsParameters):
    """The density ∝ exp(κ R cos(μ − direction)) / I₀(κ)^count of (μ, κ), with R = `resultant`.

    It is the posterior from a flat prior (the default) after `count` observations. Unless
    R < count it has no finite integral: κ is then cut off at 10⁸, and `status` says why.

    Parameters
    ----------
    count : the number of observations that the density stands for.
    direction : their mean direction, in radians.
    resultant : the length of the sum of their unit vectors, from 0 to `count`.

    Examples
    --------
    >>> posterior = VonMisesConjugate().update([0.9, 1.0, 1.1, 1.0])
    >>> low, high = posterior.interval("mu")
    >>> posterior.status, low < 1 < high
    ('ok', True)
    """

    def __init__(self, count: float = 0, direction: float = 0, resultant: float = 0) -> None:
        if not (0 <= resultant <= count < np.inf and np.isfinite(direction)):
            raise UserError("count and direction must be finite, with 0 ≤ resultant ≤ count")
        self.count, self.direction, self.resultant = count, float(wrap(direction)), resultant

    @property
    def status(self) -> str:
        """Either "ok", or why the density has no finite integral."""
        if self.count - self.resultant > self.count * 0.5 / MAX_KAPPA:
            return result.OK
        return result.TOO_FEW if self.count <= 1 else result.IDENTICAL

    def update(self, theta: ArrayLike, weights: ArrayLike | None = None) -> "VonMisesConjugate":
        """The posterior after `theta` (n,) in radians. `weights` (n,) count as observations."""
        if np.ndim(theta) > 1 and np.shape(theta)[-1] != 1:
            raise UserError("theta must be one angle; for several, use wishart_posterior")
        points, mass = whole_rows(theta, 1, weights)
        total = self.resultant * np.exp(1j * self.direction) + mass @ np.exp(1j * points[:, 0])
        count = float(self.count + mass.sum())
        return VonMisesConjugate(count, np.angle(total), min(float(abs(total)), count))

    def _at_best_mean(self, kappa: np.ndarray) -> np.ndarray:
        return (self.resultant - self.count) * kappa - self.count * np.log(i0e(kappa))

    @cached_property
    def _marginal(self) -> tuple[np.ndarray, np.ndarray, float]:
        """A grid of log κ closed in on the mass, the distribution function there, and log Z."""
        ends = np.log([1e-12, MAX_KAPPA])
        for _ in range(ZOOMS):
            grid = np.linspace(ends[0], ends[1], NODES)
            kappa = np.exp(grid)
            heights = self._at_best_mean(kappa) + np.log(TURN * i0e(self.resultant * kappa)) + grid
            inside = np.flatnonzero(heights > heights.max() - DROP)
            ends = grid[[max(inside[0] - 1, 0), min(inside[-1] + 1, NODES - 1)]]
        mass = np.exp(heights - heights.max())
        below = np.append(0, np.cumsum(mass[1:] + mass[:-1])) * (grid[1] - grid[0]) / 2
        return grid, below / below[-1], float(heights.max() + np.log(below[-1]))

    def _kappa_quantile(self, probability: np.ndarray) -> np.ndarray:
        grid, below, _ = self._marginal
        return np.exp(np.interp(probability, below, grid))

    def logpdf(self, points: ArrayLike) -> np.ndarray:
        """The log density (...) of `points` (..., 2), which are pairs of μ and κ."""
        pairs = as_numbers(points, "points")
        if pairs.shape[-1:] != (2,):
            raise UserError(f"points must be pairs of mu and kappa, not of shape {pairs.shape}")
        mu, kappa = pairs[..., 0], pairs[..., 1]
        away = 2 * kappa * self.resultant * np.sin((mu - self.direction) / 2) ** 2
        value = self._at_best_mean(kappa) - away - self._marginal[2]
        return np.where(kappa < 0, -np.inf, value)[()]

    def sample(self, n: int, rng: Seed = None) -> np.ndarray:
        """`n` draws (n, 2) of μ, in radians, and κ. `rng` is a NumPy generator or a seed."""
        rng = np.random.default_rng(rng)
        kappa = self._kappa_quantile(rng.random(checked_count(n)))
        return np.stack([rng.vonmises(self.direction, kappa * self.resultant), kappa], axis=-1)

    def interval(self, name: str, level: float = 0.95) -> tuple[float, float]:
        """Equal-tailed marginal limits of probability `level`, for the `name` "mu" or "kappa"."""
        if name == "kappa":
            lower, upper = self._kappa_quantile(tails(level))
        elif name == "mu":
            (lower,), (upper,) = angle_interval(self.sample(5 * DRAWS, 0)[:, :1], level)
        else:
            raise UserError(f"name must be 'mu' or 'kappa', not {name!r}")
        return float(lower), float(upper)
