"""The law of one angle given everything before it: heavy-tailed peaks and a uniform share.

A peak of width s about μ is the law of θ when 2·tan((θ − μ)/2)/s follows Student's t. Near μ it is
a von Mises density with κ ≈ 1.2/s². Its normaliser is that of the t, so no integral is needed.
"""

from math import gamma, pi, sqrt
from typing import NamedTuple

import numpy as np

from proteinang.stats.angles import TURN

DEGREES_OF_FREEDOM = 5  # odd, so the density is a whole power and needs no logarithm
PEAK = gamma(3) / gamma(2.5) / sqrt(DEGREES_OF_FREEDOM * pi)  # the t density at 0


def peak_density(deviation: np.ndarray, width: np.ndarray) -> np.ndarray:
    """The density of a peak at this deviation from its centre. Both are in radians.

    >>> grid = np.linspace(-np.pi, np.pi, 1000, endpoint=False)
    >>> round(float(peak_density(grid, np.array(0.3)).mean()) * 2 * np.pi, 6)
    1.0
    """
    square = deviation.__array_namespace__().tan(deviation / 2) ** 2
    fall = 1 / (1 + square * (4 / DEGREES_OF_FREEDOM / width**2))
    return PEAK / width * (1 + square) * fall * fall * fall


class AngleLaw(NamedTuple):
    """For each of n chains: a narrow and a wide peak at the consensus, and one for each relative.

    Whatever the weights leave of 1 is spread evenly round the circle.
    """

    centre: np.ndarray  # (n,) the consensus
    weights: np.ndarray  # (n, 2) of its narrow and wide peaks
    widths: np.ndarray  # (n, 2)
    relative_centres: np.ndarray  # (n, relatives)
    relative_weights: np.ndarray  # (n, relatives)
    relative_width: np.ndarray  # (n, 1)

    def density(self, theta: np.ndarray) -> np.ndarray:
        """The density (n,) of an angle (n,) of each chain."""
        consensus = peak_density((theta - self.centre)[:, None], self.widths) - 1 / TURN
        relatives = peak_density(theta[:, None] - self.relative_centres, self.relative_width)
        xp = theta.__array_namespace__()
        peaks = xp.vecdot(self.weights, consensus)
        return 1 / TURN + peaks + xp.vecdot(self.relative_weights, relatives - 1 / TURN)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        """An angle (n,) for each chain, not yet wrapped."""
        rows, count = np.arange(len(self.centre)), self.relative_weights.shape[1]
        peak = choose(np.hstack([self.weights, self.relative_weights]), rng)
        own = self.relative_centres[rows, np.clip(peak - 2, 0, count - 1)]
        width = np.hstack([self.widths, self.relative_width])[rows, np.minimum(peak, 2)]
        deviation = 2 * np.arctan(width * rng.standard_t(DEGREES_OF_FREEDOM, len(rows)) / 2)
        theta = np.where(peak < 2, self.centre, own) + deviation
        return np.where(peak < 2 + count, theta, rng.uniform(-pi, pi, len(rows)))


def choose(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An index for each row of `weights` (n, k); k itself with the chance that they leave of 1."""
    return (weights.cumsum(axis=1) < rng.random((len(weights), 1))).sum(axis=1)
