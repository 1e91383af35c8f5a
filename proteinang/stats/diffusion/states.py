"""Diffusion within states, and jumps between them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr, gammaincinv, log_softmax, logsumexp

from proteinang.errors import UserError
from proteinang.stats.angles import TURN, circular_mean
from proteinang.stats.diffusion.arguments import checked_time
from proteinang.stats.diffusion.checks import SMALLEST_VARIANCE
from proteinang.stats.diffusion.fitting import DiffusionFit, fit_series
from proteinang.stats.diffusion.series import Series
from proteinang.stats.mixture.em import climb
from proteinang.stats.mixture.model import VonMisesMixture
from proteinang.stats.mixture.observations import Sample
from proteinang.stats.mixture.starts import scattered
from proteinang.stats.uncertainty import BLOCK_TIMES, MIN_BLOCKS, autocorrelation_time, t_quantile
from proteinang.stats.wrapped_normal.moments import moment_covariance

MOST_COMPONENTS = 6
FRAMES_FOR_MIXTURE = 2000
EM_STEPS = 20
FEWEST_FRAMES = 10
LEAST_PURITY = 0.6  # how sure a state's own frames are of it, on average
LEAST_GAIN = 0.025  # nats per frame, for two states over one normal
CORE = 0.8
BINS = 2048


def rough_mixture(theta: np.ndarray, size: int) -> VonMisesMixture:
    """One short climb. Further steps mostly move borders that merging will erase."""
    sample = Sample.of(theta, np.ones(len(theta)))
    start = scattered(sample, 1, min(size, len(sample.theta)), np.random.default_rng(0))
    return VonMisesMixture.from_components(climb(sample, start, EM_STEPS, 1e-4).components)


def gain_from_splitting(theta: np.ndarray, shares: np.ndarray) -> float:
    """Nats per frame by which two normals beat one, for frames with these `shares` (2, n)."""
    weights = np.vstack([shares, shares.sum(axis=0)])
    mass = weights.sum(axis=1)
    cov = moment_covariance(theta, circular_mean(theta, weights), weights)
    costs = mass * np.linalg.slogdet(cov + SMALLEST_VARIANCE * np.eye(theta.shape[1]))[1] / 2
    costs += entr(mass) - entr(weights).sum(axis=1)
    return (costs[2] - costs[0] - costs[1]) / mass[2]


def distinct_groups(theta: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(states, K): which components of a mixture form each state, given their `shares` (K, n).

    One basin may take several components. A group joins the one that it is most often mistaken
    for if it is tiny, if it has no ground of its own, or if the two together are one normal.
    """
    groups = np.eye(len(shares))
    while len(groups) > 1:
        own = groups @ shares
        overlap, mass = own @ own.T, own.sum(axis=1)
        purity = overlap.diagonal() / np.maximum(mass, 1e-300) * (mass >= FEWEST_FRAMES)
        np.fill_diagonal(overlap, -1)
        rival = overlap.argmax(axis=1)
        for group in np.argsort(purity, kind="stable"):
            pair = own[[group, rival[group]]]
            if purity[group] < LEAST_PURITY or gain_from_splitting(theta, pair) < LEAST_GAIN:
                groups[rival[group]] += groups[group]
                groups = np.delete(groups, group, axis=0)
                break
        else:
            break
    return groups


def assign_states(series: Series) -> np.ndarray:
    """Each frame's state, from 0 by falling population.

    A frame on a border keeps the state of the last one that was clearly inside some state, so
    that hovering there does not count as crossing.
    """
    n, p = series.theta.shape
    sample = series.theta[:: -(-n // FRAMES_FOR_MIXTURE)]
    mixture = rough_mixture(sample, int(np.clip(n // (20 * p), 2, MOST_COMPONENTS)))
    groups = distinct_groups(sample, mixture.responsibilities(sample).T)
    shares = groups @ mixture.responsibilities(series.theta).T
    settled = (shares.max(axis=0) > CORE) | ~series.follows
    labels = shares.argmax(axis=0)[np.maximum.accumulate(np.arange(n) * settled)]
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


@dataclass(frozen=True)
class StateDiffusion:
    """`labels` gives the state of each complete frame, and `counts[i, j]` the steps from state i
    to j. `within` holds each state's fit to the increments that stay inside it.
    """

    dt: float
    labels: np.ndarray
    counts: np.ndarray
    within: list[DiffusionFit]

    @classmethod
    def fit(cls, path: ArrayLike | list[ArrayLike], dt: float) -> "StateDiffusion":
        """Find up to six states in frames given as for `WrappedNormalDiffusion.fit`."""
        series = Series.from_paths(path)
        if not series.n_increments:
            raise UserError("path has no two consecutive frames")
        return cls.of(series, assign_states(series), checked_time(dt, "dt"))

    @classmethod
    def of(cls, series: Series, labels: np.ndarray, dt: float) -> "StateDiffusion":
        size = labels.max() + 1
        steps = (labels[:-1] * size + labels[1:])[series.follows[1:]]
        counts = np.bincount(steps, minlength=size**2).reshape(size, size)
        within = [fit_series(series.where(labels == state), dt) for state in range(size)]
        return cls(dt, labels, counts, within)

    @property
    def populations(self) -> np.ndarray:
        return np.bincount(self.labels) / len(self.labels)

    @property
    def crossings(self) -> np.ndarray:
        return self.counts - np.diag(self.counts.diagonal())

    def population_interval(self) -> tuple[np.ndarray, np.ndarray]:
        """95% limits, symmetric in log odds; NaN for a state whose visits are too few."""
        n, size, share = len(self.labels), len(self.counts), self.populations
        bins = min(n, BINS)
        cells = np.arange(n) * bins // n * size + self.labels
        binned = np.bincount(cells, minlength=bins * size).reshape(bins, size)
        binned = binned / binned.sum(axis=1, keepdims=True)
        independent = bins / autocorrelation_time(binned)
        blocks = np.minimum(independent / BLOCK_TIMES, self.crossings.sum(axis=1))
        share = np.where(blocks >= MIN_BLOCKS, share, np.nan)
        error = np.sqrt(binned.var(axis=0) / independent) / (share * (1 - share))
        factor = np.exp(t_quantile(blocks - 1) * error)
        return share / (share + (1 - share) * factor), share / (share + (1 - share) / factor)

    def jump_rates(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Crossings from i to j per time in i, and Poisson 95% limits; NaN on the diagonal."""
        time = self.counts.sum(axis=1, keepdims=True) * self.dt
        time = np.where((time > 0) & ~np.eye(len(time), dtype=bool), time, np.nan)
        low = np.nan_to_num(gammaincinv(self.counts, 0.025))
        return self.counts / time, low / time, gammaincinv(self.counts + 1, 0.975) / time

    def transition_logpdf(self, theta: ArrayLike, theta0: ArrayLike) -> np.ndarray:
        """The log density of `theta` (n, p) one step after `theta0` (n, p).

        The process stays in its state and diffuses, or jumps to a fresh draw from another.
        One more state, uniform and worth one frame, stands for places that the run never saw.
        """
        ends, starts = np.asarray(theta, float), np.asarray(theta0, float)
        uniform = np.full(len(ends), -ends.shape[1] * np.log(TURN))

        def in_each_state(points: np.ndarray) -> np.ndarray:
            laws = [fit.stationary for fit in self.within]
            return np.array([law.logpdf(points) if law else uniform for law in laws] + [uniform])

        frames = np.append(np.bincount(self.labels), 1)
        before = log_softmax(in_each_state(starts) + np.log(frames)[:, None], axis=0)
        # A reversible process crosses each way equally often.
        flux = np.pad(self.counts + self.counts.T, (0, 1)) + 1
        log_moves = np.log(flux / flux.sum(axis=1, keepdims=True))
        after = log_moves[..., None] + in_each_state(ends)
        for state, fit in enumerate(self.within):
            if fit.model:
                diffused = fit.model.transition_logpdf(ends, starts, self.dt)
                after[state, state] = log_moves[state, state] + diffused
        return logsumexp(before[:, None] + after, axis=(0, 1))
