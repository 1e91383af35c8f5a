"""Standard errors for observations that lie in independent units, such as entries or replicas."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from proteinang.stats.uncertainty import cluster_codes, summed_autocovariance

# More units than this are dealt into as many blocks, and fewer replicas are cut into about as many.
# That is enough to follow an autocorrelation to its end, and t(127) is within 1% of the normal.
MOST_BLOCKS = 128
FEWEST_BLOCKS_PER_REPLICA = 4
# A lone run with fewer degrees of freedom cannot measure its own autocorrelation time.
FEWEST_DEGREES = 4
# Blocks of time know nothing of states that no replica reached, so beside replicas they count for
# this share of their degrees of freedom. With all of them, intervals from three replicas of GB3
# covered its main states 87% of the time instead of 92%.
TRUST_IN_BLOCKS = 0.1


@dataclass(frozen=True)
class Units:
    """Which observations are independent of each other.

    Attributes
    ----------
    unit : (n,) each observation's independent unit, from 0: a protein, an entry or a replica.
    part : (n,) what it belongs to within its unit: an entry of the protein or, in a time series,
        a frame, numbered in order of time. Observations of one part are never told apart.
    is_series : whether the units are replicas, whose parts are frames.
    most_blocks : about how many blocks `error` works with; fewer if each costs a refit.

    Examples
    --------
    >>> units = Units.of(["a", "a", "b", "b", "c", "c"])
    >>> mean, se, dof = units.mean(np.array([1.0, 1, 2, 2, 3, 3]))
    >>> float(mean), round(float(se), 3), float(dof)
    (2.0, 0.577, 2.0)
    """

    unit: np.ndarray
    part: np.ndarray
    is_series: bool = False
    most_blocks: int = MOST_BLOCKS

    @classmethod
    def of(cls, unit: ArrayLike, part: ArrayLike | None = None, is_series: bool = False) -> "Units":
        """From labels (n,) of any kind. Without `part`, a series' rows are in order of time."""
        codes = cluster_codes(unit, np.size(unit))
        if part is None:
            return cls(codes, np.arange(len(codes)) if is_series else codes, is_series)
        return cls(codes, cluster_codes(part, len(codes)), is_series)

    def __getitem__(self, rows: np.ndarray | slice) -> "Units":
        """The units of some observations, numbered afresh."""
        return Units.of(self.unit[rows], self.part[rows], self.is_series)

    @property
    def count(self) -> int:
        """The number of units."""
        return int(self.unit.max(initial=-1)) + 1

    @property
    def shape(self) -> tuple[int, int]:
        """The blocks, as (units, blocks of time in each)."""
        if not self.is_series or self.count > self.most_blocks // 2:
            return min(self.count, self.most_blocks), 1
        return self.count, max(self.most_blocks // max(self.count, 1), FEWEST_BLOCKS_PER_REPLICA)

    @property
    def n_blocks(self) -> int:
        return self.shape[0] * self.shape[1]

    @cached_property
    def block(self) -> np.ndarray:
        """(n,) each observation's block, below `n_blocks`. `error` needs sums over these only."""
        units, stretches = self.shape
        if stretches == 1:
            return self.unit % max(units, 1)
        return self.unit * stretches + self.stretch(stretches)

    def stretch(self, count: int) -> np.ndarray:
        """(n,) numbers below `count` that cut each replica into equal stretches of time."""
        span = np.int64(self.part.max(initial=0)) + 1
        frames, frame_of = np.unique(self.unit * span + self.part, return_inverse=True)
        lengths = np.bincount(frames // span)
        elapsed = frame_of - (np.cumsum(lengths) - lengths)[self.unit]
        return elapsed * np.minimum(lengths, count)[self.unit] // lengths[self.unit]

    def sums(self, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Weighted sums of `values` (n, ...) by block: (n_blocks, ...)."""
        n = len(values)
        weights = np.ones(n) if weights is None else weights
        adder = sparse.csr_array((weights, (self.block, np.arange(n))), (self.n_blocks, n))
        return (adder @ values.reshape(n, -1)).reshape(self.n_blocks, *values.shape[1:])

    def error(self, influence: np.ndarray, mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The standard error of any estimates, and its degrees of freedom for Student's t.

        It is the jackknife over units, linearised. In a simulation it is the larger of that and
        what the autocorrelation within replicas implies, for each estimate separately.

        Parameters
        ----------
        influence : (n_blocks, ...) each block's contribution to each estimate's error. For a
            weighted mean that is Σ w (x − mean) over the block, divided by the total weight.
        mass : the weight of each block's observations, broadcastable to that shape.

        Returns
        -------
        se, dof : (...). The error is NaN with one unit, unless it is a run long enough to show it.
        """
        variance, dof, units = self.variance(influence, mass)
        return np.sqrt(np.where((units > 1) | (dof >= FEWEST_DEGREES), variance, np.nan)), dof

    def variance(
        self, influence: np.ndarray, mass: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Like `error`: the variance however poorly it is known, its dof, and the units seen."""
        shape = (*self.shape, *influence.shape[1:])
        mass = np.broadcast_to(mass, influence.shape).reshape(shape)
        influence = np.where(mass > 0, influence.reshape(shape), 0)
        share = mass.sum(axis=1) / np.maximum(mass.sum(axis=(0, 1)), 1e-300)
        units = np.count_nonzero(share, axis=0)
        left_out = influence.sum(axis=1) / np.maximum(1 - share, 1e-9)
        between = (left_out**2).sum(axis=0) * (units - 1) / np.maximum(units, 1)
        if shape[1] == 1:
            return between, np.maximum(units - 1.0, 0), units

        within, dof = _series_variance(influence, np.count_nonzero(mass, axis=(0, 1)))
        variance = np.maximum(between, within)
        # Satterthwaite's rule: what only the replicas' disagreement shows is as uncertain as that.
        excess = (variance - within) / np.maximum(variance, 1e-300)
        dof = 1 / ((1 - excess) ** 2 / np.maximum(dof, 1e-9) + excess**2 / np.maximum(units - 1, 1))
        dof = np.where(units > 1, np.maximum(TRUST_IN_BLOCKS * dof, units - 1), dof * units)
        return variance, dof, units

    def mean(
        self, values: np.ndarray, weights: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Weighted means of `values` (n, ...), skipping NaN: mean, se and dof, each (...)."""
        mass = self.sums(~np.isnan(values), weights)
        sums = self.sums(np.nan_to_num(values), weights)
        total = np.where(mass.any(axis=0), mass.sum(axis=0), np.nan)
        mean = sums.sum(axis=0) / total
        return mean, *self.error(np.nan_to_num((sums - mass * mean) / total), mass)


def _series_variance(influence: np.ndarray, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance of a sum (replicas, time, ...) by Geyer's positive sequence, and its dof."""
    squares, total = summed_autocovariance(influence)
    time = np.maximum(total / np.maximum(squares, 1e-300), 1)
    # The sum reaches over about 2·time − 1 lags, so the run holds this many independent windows.
    windows = np.maximum(blocks / (2 * time - 1), len(influence))
    return squares * time * windows / np.maximum(windows - 1, 1), windows - 1
