"""Shares and circular spreads of columns, with intervals that treat each unit as one draw."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from proteinang.stats.angles import sin_cos
from proteinang.stats.uncertainty import t_quantile

MOST_GROUPS = 100
UNIFORM_DEVIATION = np.sqrt(2)  # 81°


@dataclass(frozen=True)
class Tally:
    """Some residues, each with its column, weight and unit.

    Intervals need `fewest` units in the column, and are NaN otherwise.
    """

    column: np.ndarray
    weight: np.ndarray
    unit: np.ndarray
    n_columns: int
    fewest: int

    @cached_property
    def _groups(self) -> int:
        return min(self.unit.max(initial=0) + 1, MOST_GROUPS)

    def _sums(self, rows: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
        """Weighted sums (count, groups) of `values`; a residue in row −1 is left out."""
        cells = (rows.astype(np.intp) + 1) * self._groups + self.unit % self._groups
        sums = np.bincount(cells, values * self.weight, (count + 1) * self._groups)
        return sums.astype(float).reshape(count + 1, -1)[1:]  # an empty count is of integers

    @cached_property
    def _mass(self) -> np.ndarray:
        return self._sums(self.column, np.ones(1), self.n_columns)

    @property
    def units(self) -> np.ndarray:
        """Groups of units in each column: the units themselves, unless there are very many."""
        return np.count_nonzero(self._mass, axis=1)

    def _jackknife(self, without: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The standard error from estimates (rows, groups) that each lack a group, and t."""
        present, count = self._mass[columns] > 0, self.units[columns]
        mean = np.sum(without, axis=1, where=present) / np.maximum(count, 1)
        squares = np.sum((without - mean[:, None]) ** 2, axis=1, where=present)
        se = np.sqrt(squares * (1 - 1 / np.maximum(count, 1)))
        return np.where(count >= self.fewest, se, np.nan), t_quantile(count - 1)

    def shares(self, state_of: np.ndarray, columns: np.ndarray) -> dict[str, np.ndarray]:
        """Populations of states, given each residue's state (or −1) and each state's column.

        The interval is Wilson's, at the sample size that the standard error implies, so it stays
        open when every residue is in one state.
        """
        inside, mass = self._sums(state_of, np.ones(1), len(columns)), self._mass[columns]
        size = mass.sum(axis=1)
        share = np.minimum(inside.sum(axis=1) / size, 1)
        se, t = self._jackknife(_rest(inside) / np.maximum(_rest(mass), 1e-300), columns)
        se[se < 1e-9] = 0
        implied = share * (1 - share) / np.maximum(se, 1e-9) ** 2
        size = np.where(se == 0, size, np.minimum(size, implied))
        pull = t * t / size
        middle = (share + pull / 2) / (1 + pull)
        margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
        return {
            "population": share,
            "se_population": se,
            "population_low": np.clip(middle - margin, 0, share),
            "population_high": np.clip(middle + margin, share, 1),
        }

    def variation(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        """The root mean square, over angles, of each column's angular deviation √(2 − 2R).

        Unlike the circular standard deviation, it stays finite for two opposite states.
        """
        sin, cos, mass = (
            np.stack([self._sums(self.column, each, self.n_columns) for each in values.T])
            for values in (*sin_cos(theta), np.isfinite(theta))
        )
        squares = np.stack(
            [
                self._sums(self.column, each * self.weight, self.n_columns)
                for each in np.isfinite(theta).T
            ]
        )
        whole = _log_spread(*(part.sum(axis=-1) for part in (sin, cos, mass, squares)))
        without = _log_spread(*map(_rest, (sin, cos, mass, squares)))
        se, t = self._jackknife(without, np.arange(self.n_columns))
        most = np.log(UNIFORM_DEVIATION)
        # Evenly balanced states hide their error from a jackknife; a uniform angle's R has 1/√(2n).
        se = np.maximum(se, (whole >= most) / np.sqrt(8 * np.maximum(self.units, 1)))
        whole = np.minimum(whole, most)
        return {
            "variation": np.degrees(np.exp(whole)),
            "variation_low": np.degrees(np.exp(whole - t * se)),
            "variation_high": np.degrees(np.exp(np.minimum(whole + t * se, most))),
        }


def _rest(sums: np.ndarray) -> np.ndarray:
    return sums.sum(axis=-1, keepdims=True) - sums


def _log_spread(
    sin: np.ndarray, cos: np.ndarray, mass: np.ndarray, squares: np.ndarray
) -> np.ndarray:
    """From sums with the angles first. R² is taken over distinct pairs, which removes its bias."""
    pairs = mass**2 - squares
    usable = pairs > 1e-6 * mass**2 + 1e-12
    square = (sin**2 + cos**2 - squares) / np.where(usable, pairs, 1)
    # By chance R² may be negative. Keeping its sign lets the jackknife see its scatter.
    variance = np.maximum(2 - 2 * np.sign(square) * np.sqrt(np.abs(square)), 1e-12) * usable
    angles = usable.sum(axis=0)
    return np.log(np.where(angles > 0, variance.sum(axis=0) / np.maximum(angles, 1), np.nan)) / 2
