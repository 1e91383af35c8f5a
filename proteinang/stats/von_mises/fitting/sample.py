"""Observations as sines and cosines, which turn to a new mean without more trigonometry."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from proteinang.stats.angles import rotate, sin_cos
from proteinang.stats.von_mises.fitting.totals import Totals, harmonics
from proteinang.stats.von_mises.matrix_free import row_blocks
from proteinang.stats.von_mises.system import unpack


def split(estimate: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """μ, κ and Λ from estimates (..., p(p + 3)/2)."""
    p = int(np.sqrt(2 * estimate.shape[-1] + 2.25) - 1)
    return estimate[..., :p], *unpack(estimate[..., p:])


@dataclass(frozen=True)
class Sample:
    s: np.ndarray  # (n, p), with each angle's column contiguous; both 0 where it is missing
    c: np.ndarray
    weights: np.ndarray
    units: np.ndarray  # (n,) the independent unit of each row
    totals: Totals | None = None  # further complete rows, from a stream

    @classmethod
    def of(
        cls, theta: np.ndarray, weights: np.ndarray, units: np.ndarray, totals: Totals | None = None
    ) -> "Sample":
        return cls(*sin_cos(np.asfortranarray(theta)), weights, units, totals)

    def rows(self, chosen: np.ndarray | slice) -> "Sample":
        if isinstance(chosen, slice):
            s, c = self.s[chosen], self.c[chosen]
        else:
            s, c = self.s.T.take(chosen, axis=1).T, self.c.T.take(chosen, axis=1).T
        return replace(self, s=s, c=c, weights=self.weights[chosen], units=self.units[chosen])

    @cached_property
    def missing(self) -> np.ndarray:
        return (self.s == 0) & (self.c == 0)

    @cached_property
    def resultant(self) -> np.ndarray:
        """Σw exp(iθ)."""
        own = self.weights @ self.c + 1j * (self.weights @ self.s)
        return own if self.totals is None else own + self.totals.resultant()

    @cached_property
    def mean(self) -> np.ndarray:
        return np.angle(self.resultant)

    @cached_property
    def centred(self) -> tuple[np.ndarray, np.ndarray]:
        return rotate(self.s, self.c, self.mean)

    @cached_property
    def second_moments(self) -> np.ndarray:
        """Of (1, cos, sin) about the mean, where small spreads keep their digits."""
        total = np.zeros((2 * len(self.mean) + 1,) * 2)
        for rows in row_blocks(len(self.s), 1 << 13):
            z = harmonics(*rotate(self.s[rows], self.c[rows], self.mean))
            total += (z * self.weights[rows]) @ z.T
        return total / self.weights.sum()

    def about(self, mu: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return rotate(self.s, self.c, mu)

    @property
    def unit_count(self) -> int:
        streamed = 0 if self.totals is None else self.totals.counts
        return int(
            np.count_nonzero(np.bincount(self.units, minlength=np.size(streamed)) + streamed)
        )

    @property
    def total_weight(self) -> float:
        return self.weights.sum() + (0 if self.totals is None else self.totals.weight())


class Estimator(Protocol):
    """The root of Σw g(θ; estimate) = 0."""

    def estimate(self, sample: Sample, start: np.ndarray | None) -> tuple[np.ndarray, bool]:
        """The estimate, on the branch of `start` if there is one, and whether it converged."""

    def equations(self, sample: Sample, estimate: np.ndarray) -> np.ndarray:
        """g for each row, give or take a constant."""

    def information(self, sample: Sample, estimate: np.ndarray) -> np.ndarray:
        """Minus the Jacobian of Σw g."""
