"""A test of whether the values of a variable fall into two groups with a gap between them.

Two things must hold, since either alone is common in a sample from one state.

1. *No normal law explains the split.* In a normal sample of n, the share R² of the variance that
   lies between two fixed groups is Beta(1/2, (n − 2)/2). Adding its tail over all the ways of
   choosing groups of these sizes, and over the sizes, bounds the p-value of the best split.
2. *The density dips between the groups.* A flat or long-tailed law is not normal either, but it is
   never thinner between two places than at both of them.

The values are binned first, so the cost is linear in the number of observations.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, gammaln

BINS = 64  # a bin is then narrower than any cluster that the test can tell from its neighbour
CELLS_AT_ONCE = 1 << 18  # values; this many stay in the processor's cache
# An outlier or a third cluster can hide a gap, so the larger side of a split is searched again.
# These are the shares of the error rate that the three rounds get.
ROUNDS = (0.8, 0.15, 0.05)
MODE_HALF_WIDTH = 1.2  # standard deviations; the window holds three quarters of a normal group
# The density in the gap, as a share of that in the thinner group. Two equal normal groups give 0.5
# when 3.8 standard deviations apart, and a pendulum's positions give 0.57.
SHALLOWEST_DIP = 0.5
DIP_P = 0.01
# A group of a few observations cannot reach DIP_P, so a gap this near to empty is enough.
EMPTY_DIP = 0.15


@dataclass(frozen=True)
class Gaps:
    """The clearest gap in each of several variables. Every attribute has shape (variables,).

    Attributes
    ----------
    log_p
        The logarithm of an upper bound on the p-value under one normal law; 0 without a gap.
    threshold
        The middle of the gap; NaN without one.
    shift
        The difference between the means of the groups on its two sides.
    low, high
        The range of the values in those groups. Others lie beyond another split.
    """

    log_p: np.ndarray
    threshold: np.ndarray
    shift: np.ndarray
    low: np.ndarray
    high: np.ndarray


def find_gaps(
    values: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    resolution: ArrayLike = 0.0,
    least_shift: ArrayLike = 0.0,
    least_count: float = 3,
) -> Gaps:
    """Find and test the clearest gap in each variable.

    Parameters
    ----------
    values
        (variables, observations); NaN where missing. Give angles through `cut_circle` first.
    weights
        (observations,) or like `values`: how many independent observations each counts as.
    resolution
        The error of measurement, a number or one per variable. It is added to every standard
        deviation, so that values that nearly coincide are not overwhelming evidence.
    least_shift
        The smallest difference between two groups' means that counts, likewise.
    least_count
        The smallest weight of a group.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> two_groups = rng.normal(size=60) + np.repeat([0, 8], 30)
    >>> gaps = find_gaps([two_groups, rng.uniform(size=60)])
    >>> (gaps.log_p < np.log(0.001)).tolist(), gaps.threshold.round().tolist()
    ([True, False], [4.0, nan])
    """
    values = np.atleast_2d(values)
    count, n = values.shape
    mass = np.broadcast_to(np.ones(n) if weights is None else weights, values.shape)
    errors, shifts = np.broadcast_to(resolution, count), np.broadcast_to(least_shift, count)
    found = np.full((5, count), np.nan)
    step = max(CELLS_AT_ONCE // max(n, 4 * BINS), 1)
    for start in range(0, count, step):
        rows = slice(start, start + step)
        found[:, rows] = _search(values[rows], mass[rows], errors[rows], shifts[rows], least_count)
    return Gaps(*found)


def cut_circle(theta: np.ndarray) -> np.ndarray:
    """Angles (variables, observations) in radians as values on a line, unchanged modulo 2π.

    Each circle is cut where its angles are sparsest, so that no cluster is cut in two.
    """
    turn = 2 * np.pi
    centres = (np.arange(BINS) + 0.5) * turn / BINS
    counts = _histograms(theta % turn * (BINS / turn), np.broadcast_to(1.0, theta.shape))
    # A kernel of about 20° bridges the chance gaps within a cluster.
    density = counts @ np.exp(8 * np.cos(centres[:, None] - centres))
    cut = centres[density.argmin(axis=1), None].astype(theta.dtype)
    return (theta - cut) % turn + cut - turn


def _histograms(scaled: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weights (variables, BINS) of values from 0 to BINS. Missing ones are left out."""
    bins = np.fmin(np.minimum(scaled, BINS - 1), BINS).astype(np.intp)
    bins += (BINS + 1) * np.arange(len(bins))[:, None]
    counts = np.bincount(bins.ravel(), weights.ravel(), len(bins) * (BINS + 1))
    return counts.reshape(-1, BINS + 1)[:, :BINS]


def _search(
    values: np.ndarray,
    weights: np.ndarray,
    resolution: np.ndarray,
    least_shift: np.ndarray,
    least_count: float,
) -> np.ndarray:
    """The attributes of `Gaps`, as (5, variables). Lengths are in bins until the last lines."""
    origin = np.fmin.reduce(values, axis=1)
    width = np.fmax((np.fmax.reduce(values, axis=1) - origin) / BINS, np.float32(1e-30))
    counts = _histograms((values - origin[:, None]) / width[:, None], weights)
    floor = np.minimum(resolution / width, BINS) ** 2 + 1 / 12
    found = np.full((5, len(values)), np.nan)
    found[0] = 0
    rows, bins = np.arange(len(values)), np.arange(BINS)
    for share in ROUNDS:
        cut = _best_cuts(counts, floor[rows])
        sides = np.stack([counts * (bins <= cut[:, None]), counts * (bins > cut[:, None])])
        size = sides.sum(axis=2)
        mean = sides @ (bins + 0.5) / np.maximum(size, 1e-12)
        variance = sides @ (bins + 0.5) ** 2 / np.maximum(size, 1e-12) - mean**2 + floor[rows]
        shift = mean[1] - mean[0]
        large = (size.min(axis=0) > least_count - 1e-6) & (shift * width[rows] >= least_shift[rows])
        at = np.flatnonzero(large)
        log_p = _log_p(size[:, at], shift[at], variance[:, at]) - np.log(share)
        at, log_p = at[better := log_p < found[0, rows[at]]], log_p[better]
        dips = _dips(counts[at], mean[:, at], np.sqrt(variance[:, at]))
        at, log_p = at[dips], log_p[dips]
        filled = sides[:, at] > 0
        first, last = filled.argmax(axis=2), BINS - filled[..., ::-1].argmax(axis=2)
        found[:, rows[at]] = log_p, (last[0] + first[1]) / 2, shift[at], first[0], last[1]

        counts = sides[size.argmax(axis=0), np.arange(len(rows))]
        span = BINS - (counts > 0).argmax(axis=1) - (counts[:, ::-1] > 0).argmax(axis=1)
        wide = span * width[rows] >= least_shift[rows]
        rows, counts = rows[wide], counts[wide]
    # Half a bin of slack keeps rounding from putting a group's last value outside its range.
    found[3:] += [[-0.5], [0.5]]
    found[1:] *= width
    found[[1, 3, 4]] += origin
    return found


def _best_cuts(counts: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """The last bin of the lower group in the split of greatest classification likelihood."""
    counts = counts.astype(np.float32)
    n = np.maximum(counts.sum(axis=1, keepdims=True), 1e-12)
    bins = np.arange(BINS, dtype=np.float32)
    shares = counts / n
    centred = bins - shares @ bins[:, None]
    moments = shares * centred
    total = (moments * centred).sum(axis=1, keepdims=True) + floor[:, None].astype(np.float32)
    below = np.cumsum(shares, axis=1).clip(1e-6, 1 - 1e-6)
    above = 1 - below
    within = np.maximum(total - np.cumsum(moments, axis=1) ** 2 / (below * above), 1 / 12)
    cost = np.log(within) * (0.5 - 1 / n) - below * np.log(below) - above * np.log(above)
    cost[np.minimum(below, above) < 1e-5] = np.inf
    return cost.argmin(axis=1)


def _log_p(size: np.ndarray, shift: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The bound on p for groups of `size` and `variance` (2, variables), `shift` apart."""
    n = size.sum(axis=0)
    within, between = (size * variance).sum(axis=0), size.prod(axis=0) / n * shift**2
    explained, half = between / (within + between), np.maximum(n / 2 - 1, 1e-6)
    # P(R² > r) ≤ (1 − r)^b / √(π b r) for R² ~ Beta(1/2, b); it cannot underflow in logarithms.
    tail = half * np.log1p(-explained) - np.log(np.pi * half * explained) / 2
    partitions = gammaln(n + 1) - gammaln(size + 1).sum(axis=0)
    return tail + partitions + np.log(n / 2)


def _dips(counts: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Whether a third of the way between the groups' means is thinner than both groups."""
    edges = np.arange(BINS)

    def weight_within(centre: np.ndarray, reach: np.ndarray) -> np.ndarray:
        start, end = (centre - reach)[..., None], (centre + reach)[..., None]
        return (counts * ((end - edges).clip(0, 1) - (start - edges).clip(0, 1))).sum(axis=-1)

    shift = mean[1] - mean[0]
    # The thinnest place lies nearer to the narrower group.
    centre = mean[0] + shift * (sd[0] / sd.sum(axis=0)).clip(0.35, 0.65)
    gap_reach, mode_reach = shift / 6, MODE_HALF_WIDTH * sd
    in_gap, in_modes = weight_within(centre, gap_reach), weight_within(mean, mode_reach)
    depth = (in_gap / gap_reach) / np.maximum(in_modes / mode_reach, 1e-12)
    # Under a flat density, the counts in two windows are binomial in the windows' widths.
    p = betainc(np.maximum(in_modes, 1e-12), in_gap + 1, mode_reach / (mode_reach + gap_reach))
    return ((depth <= EMPTY_DIP) | ((depth <= SHALLOWEST_DIP) & (p <= DIP_P))).all(axis=0)
