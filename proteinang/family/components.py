"""Multivariate von Mises components of many positions, in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from proteinang.stats.von_mises.system import diagonal, outer, with_diagonal

UNIFORM_PRECISION = 1 / (2 * np.pi)  # a normal law this precise peaks at the uniform density


@dataclass(frozen=True)
class Components:
    """A row per component. `observed` is false for an angle that none of its residues has."""

    column: np.ndarray  # (M,), from 0
    population: np.ndarray  # (M,)
    mu: np.ndarray  # (M, p), radians
    kappa: np.ndarray  # (M, p)
    lam: np.ndarray  # (M, p, p)
    observed: np.ndarray  # (M, p)

    def __len__(self) -> int:
        return len(self.column)

    def __getitem__(self, rows: np.ndarray) -> "Components":
        return Components(*(values[rows] for values in vars(self).values()))

    @classmethod
    def none(cls, p: int) -> "Components":
        rows = np.empty((0, p))
        return cls(np.empty(0, int), np.empty(0), rows, rows, np.empty((0, p, p)), rows > 0)

    @classmethod
    def join(cls, parts: Sequence["Components"]) -> "Components":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def order(self) -> np.ndarray:
        """Rows by column, then by falling population."""
        return np.lexsort((-self.population, self.column))

    def rank(self) -> np.ndarray:
        """Each row's place within its column, from 0. The rows must be in `order`."""
        return np.arange(len(self)) - np.searchsorted(self.column, self.column)

    def rough_spread(self) -> np.ndarray:
        """Standard deviations (M, p) in the normal approximation, capped for a uniform angle."""
        precision = with_diagonal(-self.lam, self.kappa + UNIFORM_PRECISION)
        return np.sqrt(diagonal(np.linalg.inv(precision)))

    def to_dict(self) -> dict[str, Any]:
        stored = {name: values.tolist() for name, values in vars(self).items() if name != "column"}
        return {"position": (self.column + 1).tolist(), **stored}

    @classmethod
    def from_dict(cls, stored: dict[str, Any], p: int) -> "Components":
        return cls(
            np.array(stored["position"], int) - 1,
            np.array(stored["population"], float),
            np.array(stored["mu"], float).reshape(-1, p),
            np.array(stored["kappa"], float).reshape(-1, p),
            np.array(stored["lam"], float).reshape(-1, p, p),
            np.array(stored["observed"], bool).reshape(-1, p),
        )


def rough_log_peaks(kappa: np.ndarray, lam: np.ndarray, scale: float = 1) -> np.ndarray:
    """Each angle's share (M, p) of the log density at the mean, in the normal approximation.

    Summing over a residue's observed angles approximates the peak of their marginal. It is good
    enough to assign and to rank residues; every density that is reported is normalised exactly.
    """
    precision = scale * kappa + UNIFORM_PRECISION
    unit = np.sqrt(scale / precision)
    scaled = lam * outer(unit, unit)
    if kappa.shape[1] == 2:
        coupling = np.log1p(-(scaled[:, 0, 1] ** 2))
    else:
        coupling = np.linalg.slogdet(with_diagonal(-scaled, 1))[1]
    return (np.log(precision / (2 * np.pi)) + coupling[:, None] / kappa.shape[1]) / 2


def runs(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The ranges start, start + 1, … of the given lengths, end to end."""
    return np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
