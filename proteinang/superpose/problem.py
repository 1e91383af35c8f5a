"""Two sets of points to be matched, and the sizes that follow from them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree


def occupied_volume(points: np.ndarray) -> float:
    """The volume of the uniform ellipsoid that has the covariance of the `points` (n, 3).

    It is thickened by the points' spacing, so that a flat molecule has a volume too.
    """
    distinct = np.unique(points, axis=0)
    spacing = np.median(cKDTree(distinct).query(distinct, 2)[0][:, 1])
    variances = np.linalg.eigvalsh(np.cov(points.T)) + spacing**2 / 4
    return 4 / 3 * np.pi * np.sqrt(np.prod(5 * variances))


@dataclass(frozen=True)
class Problem:
    """The points `a` (m, 3) and `b` (n, 3), in Å, with the settings of their matching."""

    a: np.ndarray
    b: np.ndarray
    linked: tuple[np.ndarray, np.ndarray] | None  # whether each point follows the last in a chain
    volume: float  # over which the hidden points are spread
    overlap: float  # κ is at least what would match this share of the smaller set

    @property
    def scale(self) -> float:
        """Half the mean spacing of the points: about 2.8 Å for Cα atoms."""
        return (self.volume / max(len(self.a), len(self.b))) ** (1 / 3) / 2

    @property
    def length(self) -> float:
        """The geometric mean of the two numbers of points."""
        return (len(self.a) * len(self.b)) ** 0.5

    @property
    def tm_distance(self) -> float:
        """The TM-score's d₀, in Å."""
        return max(1.24 * np.cbrt(self.length - 15) - 1.8, 0.5)
