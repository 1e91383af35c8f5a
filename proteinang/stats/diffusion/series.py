"""Frames in time, and the trigonometric moments of their angles and increments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from proteinang.errors import UserError
from proteinang.stats.angles import checked_sample, sin_cos, warn_if_degrees
from proteinang.stats.diffusion.arguments import as_replicas
from proteinang.stats.linalg import diagonal, outer, with_diagonal
from proteinang.stats.wrapped_normal.moments import SMALLEST_RESULTANT, covariance_from_moments

SLICES = 240  # sums are kept for so many stretches of time, to be merged into jackknife blocks
PAIRS_PER_LONG_LAG = 25_000  # their noise in ρ is a tenth of what the checks allow


@dataclass(frozen=True)
class Moments:
    """Sums over frames or increments, with any leading axes."""

    size: np.ndarray  # (...)
    cos: np.ndarray  # (..., p)
    sin: np.ndarray  # (..., p)
    sines: np.ndarray  # (..., p, p) of sin sinᵀ
    cosines: np.ndarray  # (..., p, p) of cos cosᵀ

    @classmethod
    def of(cls, present: np.ndarray, cos: np.ndarray, sin: np.ndarray) -> "Moments":
        """From `cos` and `sin` (..., p, n), which are 0 where `present` (..., n) is false."""
        size = present.sum(axis=-1)
        return cls(size, cos.sum(axis=-1), sin.sum(axis=-1), sin @ sin.mT, cos @ cos.mT)

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter((self.size, self.cos, self.sin, self.sines, self.cosines))

    @cached_property
    def total(self) -> "Moments":
        return Moments(*(sums.sum(axis=0) for sums in self))

    def without_each(self, firsts: np.ndarray) -> "Moments":
        """The totals less each block of slices; blocks begin at `firsts`."""
        return Moments(*(sums.sum(axis=0) - np.add.reduceat(sums, firsts) for sums in self))

    def means(self) -> tuple[np.ndarray, np.ndarray]:
        size = np.maximum(self.size, 1)[..., None]
        return self.cos / size, self.sines / size[..., None]

    @cached_property
    def covariance(self) -> np.ndarray:
        """S by moments. The stronger a correlation, the more of it comes from E cos(θⱼ ∓ θₖ).

        From sines alone, the noise of broad angles would swamp their narrow difference or sum.
        """
        cos, sines = self.means()
        cov = covariance_from_moments(cos, sines)
        variances = np.maximum(diagonal(cov), 1e-300)
        narrower = self.cosines / np.maximum(self.size, 1)[..., None, None] + np.abs(sines)
        excess = np.log(np.maximum(narrower, SMALLEST_RESULTANT)) - np.abs(cov)
        excess += (variances[..., :, None] + variances[..., None, :]) / 2
        correlation = np.clip(cov / outer(np.sqrt(variances), np.sqrt(variances)), -1, 1)
        return with_diagonal(cov + correlation * excess, diagonal(cov))


@dataclass(frozen=True)
class Series:
    """Complete frames `theta` (n, p); `follows` marks those one step after the frame before."""

    theta: np.ndarray
    follows: np.ndarray

    @classmethod
    def from_paths(cls, path: ArrayLike | Sequence[ArrayLike]) -> "Series":
        """One path, or a list of paths that each have shape (frames, angles)."""
        paths = [checked_sample(each)[0] for each in as_replicas(path, ndim=2)]
        if len({each.shape[1] for each in paths}) > 1:
            raise UserError("every replica must have the same number of angles")
        if len(paths[0]) < paths[0].shape[1] > 50:
            raise UserError(
                f"path must have shape (frames, angles), not {paths[0].shape}; give replicas as "
                "a list of such arrays"
            )
        warn_if_degrees(paths[0])
        follows = np.concatenate([np.arange(len(each)) > 0 for each in paths])
        return cls(np.concatenate(paths), follows).complete()

    def complete(self) -> "Series":
        """The frames that have every angle. A run ends wherever one is left out."""
        if not (missing := np.isnan(self.theta)).any():
            return self
        kept = ~missing.any(axis=1)
        rows = np.flatnonzero(kept)
        return Series(self.theta.take(rows, axis=0), self.follows[rows] & kept[rows - 1])

    @cached_property
    def age(self) -> np.ndarray:
        """Steps since each frame's unbroken run began: the longest lag that may end there."""
        frames = np.arange(len(self.theta))
        return frames - np.maximum.accumulate(frames * ~self.follows)

    @cached_property
    def n_increments(self) -> int:
        return int(np.count_nonzero(self.follows))


class Trigonometry:
    """A series' cosines and sines about its circular mean `mu`, from which all moments follow.

    `frames` and `steps` hold the sums of θ − μ and of increments in each slice of `width` frames.
    """

    def __init__(self, series: Series) -> None:
        n, p = series.theta.shape
        self.age, self.width = series.age, max(-(-n // SLICES), 1)
        padded = -(-n // self.width) * self.width
        sin, cos = sin_cos(np.ascontiguousarray(series.theta.T))
        self.mu = np.arctan2(sin.sum(axis=1), cos.sum(axis=1))
        centred, steps = np.zeros((2, 2, p, padded))
        mean = np.cos(self.mu)[:, None], np.sin(self.mu)[:, None]
        _difference((cos, sin), mean, centred[..., :n])
        self._centred = centred[..., :n]
        present = np.zeros((2, padded), bool)
        present[0, :n], present[1, :n] = True, series.follows
        _difference(self._centred[..., 1:], self._centred[..., :-1], steps[..., 1:n])
        steps[..., np.flatnonzero(~series.follows)] = 0
        self.frames, self.steps = self._sliced(present[0], centred), self._sliced(present[1], steps)

    def _sliced(self, present: np.ndarray, values: np.ndarray) -> Moments:
        cos, sin = values.reshape(*values.shape[:2], -1, self.width).swapaxes(1, 2)
        return Moments.of(present.reshape(-1, self.width), cos, sin)

    def increments(self, lag: int) -> Moments:
        """The total for increments over `lag` frames, evenly thinned if there are very many."""
        stride = max(len(self.age) // PAIRS_PER_LONG_LAG, 1)
        present = self.age[lag::stride] >= lag
        ends, starts = self._centred[..., lag::stride], self._centred[..., :-lag:stride]
        values = _difference(ends, starts, np.empty(ends.shape))
        values[..., np.flatnonzero(~present)] = 0
        return Moments.of(present, *values)


def _difference(end: np.ndarray | tuple, start: np.ndarray | tuple, out: np.ndarray) -> np.ndarray:
    """The cosine and sine of end − start from theirs: far cheaper than computing them anew."""
    np.multiply(end[0], start[0], out=out[0])
    out[0] += end[1] * start[1]
    np.multiply(end[1], start[0], out=out[1])
    out[1] -= end[0] * start[1]
    return out
