"""The unbroken runs of a time series, the blocks that judge its errors, and its variogram."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from proteinang.stats.uncertainty import cluster_covariance

ENOUGH_RUNS = 10  # with fewer, an error from whole runs would have too few degrees of freedom
BLOCKS_OF_FEW_RUNS = 20
MOST_BLOCKS = 40  # more would narrow an interval by under 3%


@dataclass(frozen=True)
class Runs:
    """Frames laid end to end. `follows` (n,) marks those one step after the frame before."""

    follows: np.ndarray

    @cached_property
    def bounds(self) -> np.ndarray:
        """(runs, 2): each run's first frame, and the frame after its last."""
        edges = np.append(np.flatnonzero(~self.follows), len(self.follows))
        return np.column_stack([edges[:-1], edges[1:]])

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)[:, 0]

    @cached_property
    def remaining(self) -> np.ndarray:
        """(n,): how many frames of its run come after each frame."""
        return np.repeat(self.bounds[:, 1], self.lengths) - np.arange(len(self.follows)) - 1

    @cached_property
    def usual_length(self) -> int:
        """The length of run that the median frame is in."""
        return int(np.quantile(self.lengths, 0.5, weights=self.lengths, method="inverted_cdf"))

    @cached_property
    def lags(self) -> np.ndarray:
        """1, 2, 3, 4, 6, 8, 11, 16, … frames, up to a third of a run."""
        longest = max(self.usual_length // 3, 1)
        count = int(np.ceil(2 * np.log2(longest))) + 1
        return np.unique(np.geomspace(1, longest, count).round().astype(int))

    @property
    def blocks_are_runs(self) -> bool:
        return len(self.follows) >= (ENOUGH_RUNS - 0.5) * self.usual_length

    @cached_property
    def blocks(self) -> np.ndarray:
        """(n,): each frame's block, from 0. Many runs stay whole, and a few are cut up."""
        n = len(self.follows)
        cuts = np.ones_like(self.lengths)
        if not self.blocks_are_runs:
            cuts = np.maximum(np.round(self.lengths * BLOCKS_OF_FEW_RUNS / n), 1).astype(int)
        firsts = np.concatenate(
            [
                start + np.arange(k) * (stop - start) // k
                for (start, stop), k in zip(self.bounds, cuts, strict=True)
            ]
        )
        labels = np.unique(firsts * MOST_BLOCKS // n, return_inverse=True)[1]
        return np.repeat(labels, np.diff(firsts, append=n))

    @cached_property
    def _pairs(self) -> np.ndarray:
        """Rows of cell, lag, start and stop, for each stretch within one run and one block.

        The frames from start to stop are the earlier ones of pairs at that lag. The cell is their
        flat index in (blocks, lags).
        """
        starts = np.flatnonzero(~self.follows | (np.diff(self.blocks, prepend=-1) > 0))
        ends = starts + self.remaining[starts] + 1
        stops = np.minimum(np.append(starts[1:], len(self.follows)), ends - self.lags[:, None]).T
        piece, index = np.nonzero(stops > starts[:, None])
        cells = self.blocks[starts[piece]] * len(self.lags) + index
        return np.array([cells, self.lags[index], starts[piece], stops[piece, index]])

    def _by_block_and_lag(self, values: np.ndarray) -> np.ndarray:
        size = (self.blocks[-1] + 1) * len(self.lags)
        return np.bincount(self._pairs[0], values, size).reshape(-1, len(self.lags))

    @cached_property
    def pair_counts(self) -> np.ndarray:
        """(blocks, lags): pairs of frames in one run. A pair is in its earlier frame's block."""
        return self._by_block_and_lag(self._pairs[3] - self._pairs[2])

    def lagged_products(self, values: np.ndarray) -> np.ndarray:
        """(blocks, lags, p): Σ xₜ·xₜ₊ₗ over the pairs, for p series of vectors (p, n, d)."""
        flat = values.reshape(len(values), -1)
        sums = [
            np.vecdot(flat[:, start:stop], flat[:, start + lag : stop + lag])
            for lag, start, stop in (values.shape[2] * self._pairs[1:].T).tolist()
        ]
        return np.dstack([self._by_block_and_lag(each) for each in np.array(sums).T])

    def lagged_squares(self, values: np.ndarray) -> np.ndarray:
        """(blocks, lags): Σ (xₜ² + xₜ₊ₗ²)/2 over the pairs, for one series (n,)."""
        total, (_, lag, start, stop) = np.append(0, np.cumsum(values**2)), self._pairs
        both = total[stop] - total[start] + total[stop + lag] - total[start + lag]
        return self._by_block_and_lag(both / 2)

    @cached_property
    def block_sizes(self) -> np.ndarray:
        return np.bincount(self.blocks)

    def block_sums(self, values: np.ndarray, axis: int = 0) -> np.ndarray:
        return np.add.reduceat(values, np.cumsum(self.block_sizes) - self.block_sizes, axis)

    def area_under(self, correlations: np.ndarray) -> np.ndarray:
        """In frames, under autocorrelations (..., lags), up to where they are lost in noise."""
        clear = correlations > max(0.05, 4 / np.sqrt(len(self.follows)))
        clear = np.logical_and.accumulate(clear, axis=-1)
        return (correlations * clear) @ np.diff(self.lags, prepend=0)

    def some_starts(self, lag: int, most: int) -> np.ndarray:
        """Up to about `most` evenly spaced frames that have a frame `lag` later in their run."""
        stride = -(-len(self.follows) // most)
        return np.flatnonzero(self.remaining[::stride] >= lag) * stride


def jackknife_means(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """From sums and counts per block (G, ...), the mean and then those without each block."""
    kept = [
        np.concatenate([[each.sum(axis=0)], each.sum(axis=0) - each]) for each in (sums, counts)
    ]
    return np.where(kept[1] > 0, kept[0] / np.maximum(kept[1], 1), kept[0][0] / kept[1][0])


def block_errors(influence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Standard errors (m,) from the blocks' `influence` (G, m), and their degrees of freedom.

    Where a few blocks hold all the events, an error rests on those few. Satterthwaite's
    approximation then gives it fewer degrees of freedom than G − 1.
    """
    covariance, dof = cluster_covariance(influence)
    squares = (influence - influence.mean(axis=0)) ** 2 + 1e-100
    effective = 3 * squares.sum(axis=0) ** 2 / (squares**2).sum(axis=0)
    return np.sqrt(np.maximum(covariance.diagonal(), 0)), np.minimum(effective, dof)
