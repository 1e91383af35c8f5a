"""Credible intervals and regions."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from proteinang.stats.angles import Seed, circular_mean, wrap
from proteinang.stats.uncertainty import tails

DRAWS = 20_000  # puts the probability of a 95% region within ±0.15% (one standard error)


class Distribution(Protocol):
    def logpdf(self, points: ArrayLike, /) -> np.ndarray: ...

    def sample(self, n: int, rng: Seed = None) -> np.ndarray: ...


def angle_interval(draws: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Equal tails about the circular mean of draws (n, p). The limits are not wrapped."""
    centre = circular_mean(draws)
    lower, upper = centre + np.quantile(wrap(draws - centre), tails(level), axis=0)
    return lower, upper


@dataclass(frozen=True)
class CredibleRegion:
    """The smallest set of probability `level`: where the log density is above `threshold`."""

    distribution: Distribution
    level: float
    threshold: float

    def contains(self, points: ArrayLike) -> np.ndarray:
        """Whether each of the points (..., p) lies in the region."""
        return self.distribution.logpdf(points) >= self.threshold


def credible_region(posterior: Distribution, level: float = 0.95, rng: Seed = 0) -> CredibleRegion:
    """The region of highest density, which may be in several pieces.

    Parameters
    ----------
    posterior : any distribution with `sample` and `logpdf`.
    level : the probability to be covered.
    rng : a NumPy generator or a seed, for the 20,000 draws that are used.

    Returns
    -------
    A `CredibleRegion`.
    """
    outside = 2 * tails(level)[0]
    heights = posterior.logpdf(posterior.sample(DRAWS, rng))
    return CredibleRegion(posterior, level, float(np.quantile(heights, outside)))


def credible_interval(
    posterior: Distribution, level: float = 0.95, rng: Seed = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Lower and upper limits for each angle of a distribution on the torus.

    Parameters
    ----------
    posterior : any distribution with `sample` and `logpdf`.
    level : the probability to be covered.
    rng : a NumPy generator or a seed, for the 20,000 draws that are used.

    Returns
    -------
    Equal-tailed limits in radians, each (p,). They are not wrapped.
    """
    return angle_interval(posterior.sample(DRAWS, rng), level)
