"""A molecule's slowest motions, by time-lagged independent component analysis (TICA).

TICA (Pérez-Hernández et al. 2013) finds the combinations of the torsions' cosines and sines that
keep most correlation over a lag. The lag is short, unless blending in a long one finds a clearly
slower component in held-out frames. TICA's own times are too short, because every combination also
holds some fast motion. So each time comes from the combination's whole autocorrelation.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh

from proteinang.errors import UserError
from proteinang.stats.diffusion.arguments import checked_time
from proteinang.stats.diffusion.kinetics.fitting import fit_timescales
from proteinang.stats.diffusion.kinetics.runs import Runs, jackknife_means
from proteinang.stats.diffusion.kinetics.spectrum import (
    CANNOT_TELL,
    LEAST_CORRELATION,
    RIDGE,
    SHORTEST_TIME,
    SMALLEST_RATIO,
    compare_lags,
    main_component,
)
from proteinang.stats.diffusion.series import Series

MOST_MOTIONS = 5
MOST_TORSIONS = 96  # the slowest; others add cost and chance combinations, but little signal
# With fewer frames, some combination of the torsions would look slow by chance.
FEWEST_FRAMES, FRAMES_PER_TORSION = 100, 10
# In a blend, one pair of every four has the shorter lag. With more, many pure but fairly fast
# torsions would mix with a slower and noisier motion.
PAIRS_BY_LAG = 1, 3
LAGS_IN_ALL = 50  # the frames must span this many lags, or their correlations are mostly noise
FOLDS = 5
SAMPLED_PAIRS = 15_000  # a slow motion's frames are so correlated that more would add nothing
FRAMES_AT_ONCE = 1024  # so that their features stay in the processor's cache


@dataclass(frozen=True)
class SlowMotion:
    """One collective motion. Times are in the unit of `dt`.

    Attributes
    ----------
    time, low, high : float
        The relaxation time and its 95% limits. `high` is infinite if `lower_bound`.
    held_out_time : float
        The time when each fifth of the frames is projected on the motion found without it, or
        NaN if none is left. `time` and `low` allow for it.
    contributions : (p,)
        Each torsion's part in the motion; they sum to 1.
    projection : (frames,)
        Each complete frame's place along the motion, in standard deviations.
    ends : (int, int)
        The frames typical of its low and its high end.
    fitted_at : (2,)
        The shorter and the longer lag at which the motion was found; often the same.
    lags, apparent_times : (lags,)
        −lag/log ρ against the lag; `lag_check` says whether that has levelled off.
    """

    time: float
    low: float
    high: float
    lower_bound: bool
    held_out_time: float
    contributions: np.ndarray
    projection: np.ndarray
    ends: tuple[int, int]
    fitted_at: np.ndarray
    lags: np.ndarray
    apparent_times: np.ndarray
    lag_check: str


def slow_motions(path: ArrayLike | Sequence[ArrayLike], dt: float) -> list[SlowMotion]:
    """Find up to five slow motions of many torsions, slowest first. The lags are chosen for you.

    Parameters
    ----------
    path : (frames, p), or a list of such replicas
        Angles in radians. A frame with a NaN is left out.
    dt : float
        The time between frames, in any unit.

    Returns
    -------
    list of SlowMotion
        Empty for under 100 frames, or if nothing is slower than the frames.

    Examples
    --------
    >>> from proteinang.stats import WrappedOUSum
    >>> together = 0.1 * np.outer([1, 1, 0], [1, 1, 0])
    >>> model = WrappedOUSum([0, 1, 2], [50], [together], fast_cov=0.1 * np.eye(3))
    >>> first = slow_motions(model.simulate(1, 20_000, rng=0), dt=1)[0]
    >>> bool(first.low < 50 < first.high), first.contributions.round(1) + 0
    (True, array([0.5, 0.5, 0. ]))
    """
    series, dt = Series.from_paths(path), checked_time(dt, "dt")
    if not series.n_increments:
        raise UserError("path has no two consecutive frames")
    runs = Runs(series.follows)
    fits = [fit_timescales(angle[:, None], runs, dt) for angle in series.theta.T]
    times = np.array([fit.correlation_times.sum() for fit in fits])
    chosen = slowest_torsions(times, len(series.theta))
    motions = find_slow_motions(series.theta.T[chosen], times[chosen], runs, dt)
    places = np.equal.outer(np.arange(len(times)), chosen)
    return [replace(each, contributions=places @ each.contributions) for each in motions]


def slowest_torsions(times: np.ndarray, frames: int) -> np.ndarray:
    """The indices of the torsions with the longest correlation `times`, as many as fit."""
    most = min(MOST_TORSIONS, frames // FRAMES_PER_TORSION) if frames >= FEWEST_FRAMES else 0
    order = np.argsort(-times, kind="stable")[:most]
    return np.sort(order[times[order] > 0])


def find_slow_motions(
    torsions: np.ndarray, times: np.ndarray, runs: Runs, dt: float
) -> list[SlowMotion]:
    """`slow_motions` of complete `torsions` (p, n), given `TimescaleFit.correlation_times`."""
    p, n = torsions.shape
    if not p or len(runs.lags) < 2:
        return []
    # A short lag separates clean motions best. A slow but noisy one stands out only at a long lag.
    wanted = np.sort(times)[-MOST_MOTIONS:][0] / 2, 1.5 * times.max()
    short, long = np.clip(wanted, 1, max(min(runs.lags[-1] // 4, n // LAGS_IN_ALL), 1)).astype(int)
    lags, blend = np.array([short, short]), np.array([short, long])
    projections, contributions = _projected(torsions, runs, lags)
    if long > 2 * short:
        blended = _projected(torsions, runs, blend)
        own, other = (_longest_time(each[1], runs) for each in (projections, blended[0]))
        if other > SMALLEST_RATIO * own:
            lags, (projections, contributions) = blend, blended
    found = [
        _motion(own, held_out, part, runs, lags, dt)
        for own, held_out, part in zip(*projections, contributions.T, strict=True)
    ]
    return sorted((each for each in found if each), key=lambda each: (-each.time, -each.low))


def _projected(torsions: np.ndarray, runs: Runs, lags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frames on m components, fitted and held out (2, m, n), and the contributions (p, m)."""
    n, folds = len(runs.follows), runs.blocks * FOLDS // (runs.blocks[-1] + 1)
    vectors, contributions, mean = _components(torsions, runs, lags, folds)
    projections = np.empty((2, vectors.shape[2], n), np.float32)
    cuts = np.union1d(np.flatnonzero(np.diff(folds)) + 1, np.arange(0, n, FRAMES_AT_ONCE))
    for start, stop in zip(cuts, [*cuts[1:], n], strict=True):
        features = _features(torsions[:, start:stop]) - mean
        projections[..., start:stop] = vectors[[0, folds[start] + 1]].mT @ features
    return projections, contributions


def _longest_time(projections: np.ndarray, runs: Runs) -> float:
    """The largest area under the autocorrelation of any of the `projections` (m, n)."""
    if not len(projections):
        return 0
    scaled = projections / np.maximum(projections.std(axis=1, keepdims=True), 1e-6)
    products = runs.lagged_products(scaled[..., None]).sum(axis=0).T
    return float(runs.area_under(products / runs.pair_counts.sum(axis=0)).max())


def _features(torsions: np.ndarray) -> np.ndarray:
    """(2p, n): the sines, then the cosines."""
    torsions = torsions.astype(np.float32, copy=False)
    return np.concatenate([np.sin(torsions), np.cos(torsions)])


def _components(
    torsions: np.ndarray, runs: Runs, lags: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The vectors (1 + FOLDS, 2p, m), the torsions' contributions (p, m), and the mean (2p, 1).

    The first vectors are those of all the frames. The others each leave out a fold, and are
    matched to the first in order and sign.
    """
    starts, size = runs.some_starts(lags.max(), SAMPLED_PAIRS), 2 * len(torsions)
    shifts = 0, np.resize(np.repeat(lags, PAIRS_BY_LAG), len(starts))
    before, after = (_features(torsions.take(starts + shift, axis=1)) for shift in shifts)
    mean = (before.mean(axis=1, keepdims=True) + after.mean(axis=1, keepdims=True)) / 2
    # The scatters of these two add to the covariance, and differ by the lagged covariance.
    halves = (after + before) / 2 - mean, (after - before) / 2
    edges = np.searchsorted(folds[starts], np.arange(1, FOLDS))
    counts = np.diff(edges, prepend=0, append=len(starts))[:, None, None]
    middles, steps = (np.split(half, edges, axis=1) for half in halves)
    centres = jackknife_means(np.array([x.sum(axis=1, keepdims=True) for x in middles]), counts)
    slow, fast = (
        jackknife_means(np.array([x @ x.T for x in parts], float), counts)
        for parts in (middles, steps)
    )
    slow -= centres * centres.mT
    covs = slow + fast + RIDGE * np.eye(size)
    top = [max(size - 2 * MOST_MOTIONS, 0), size - 1]
    solutions = [eigh(*pair, subset_by_index=top) for pair in zip(slow - fast, covs, strict=True)]
    values, own = (each[..., ::-1][..., :MOST_MOTIONS] for each in solutions[0])
    own = own[:, values > LEAST_CORRELATION / 2]
    shapes, vectors = covs[0] @ own, [own]
    for _, others in solutions[1:]:
        overlaps = others.T @ shapes / np.sqrt((others * (covs[0] @ others)).sum(axis=0))[:, None]
        best = np.abs(overlaps).argmax(axis=0)
        matched = others[:, best]
        vectors.append(matched / (matched * shapes).sum(axis=0) * np.abs(overlaps).max(axis=0))
    # Features that move together may get large opposite weights, so judge each by its covariance
    # with the motion: that is how far it moves along it.
    parts = (shapes**2).reshape(2, len(torsions), -1).sum(axis=0)
    return np.array(vectors, np.float32), parts / parts.sum(axis=0), mean


class _Relaxation(NamedTuple):
    time: float
    low: float
    high: float
    curve: np.ndarray


def _relaxation(series: np.ndarray, runs: Runs) -> _Relaxation:
    """In frames, the slowest main component of a series; NaN if it has none."""
    spectrum, curve = main_component(series, runs)
    if not len(spectrum.times):
        return _Relaxation(np.nan, np.nan, np.nan, curve)
    low, high = spectrum.interval()
    return _Relaxation(spectrum.times[0], low[0], high[0], curve)


def _motion(
    own: np.ndarray,
    held_out: np.ndarray,
    parts: np.ndarray,
    runs: Runs,
    fitted_at: np.ndarray,
    dt: float,
) -> SlowMotion | None:
    found, checked = _relaxation(own, runs), _relaxation(held_out, runs)
    if np.isnan(found.time):
        return None
    usable = np.logical_and.accumulate((found.curve > LEAST_CORRELATION) & (found.curve < 1))
    lags = runs.lags[usable]
    apparent, verdict = -lags / np.log(found.curve[usable]), CANNOT_TELL
    if len(lags) > 2:
        last = max(int(np.searchsorted(lags, found.time, "right")) - 1, 2)
        verdict = compare_lags(apparent[last - 2], apparent[last], len(own))
    own = (own - own.mean()) / own.std()
    own *= np.sign((own**3).sum()) or 1  # the rarer end is the high one
    return SlowMotion(
        # Fitting makes the first too long, and holding out makes the second too short.
        time=np.sqrt(found.time * np.fmin(found.time, checked.time)) * dt,
        low=min(found.low, np.nan_to_num(checked.low, nan=SHORTEST_TIME)) * dt,
        high=found.high * dt,
        lower_bound=bool(np.isinf(found.high)),
        held_out_time=checked.time * dt,
        contributions=parts,
        projection=own,
        ends=_typical_ends(own),
        fitted_at=fitted_at * dt,
        lags=lags * dt,
        apparent_times=apparent * dt,
        lag_check=verdict,
    )


def _typical_ends(projection: np.ndarray) -> tuple[int, int]:
    """The median frame on each side of the best split in two, for a projection of mean 0."""
    stride = -(-len(projection) // SAMPLED_PAIRS)
    order = np.argsort(projection[::stride], kind="stable") * stride
    values, below = projection[order].astype(float), np.arange(1, len(order))
    split = np.argmax(np.cumsum(values - values.mean())[:-1] ** 2 / (below * below[::-1])) + 1
    return int(order[split // 2]), int(order[(split + len(order)) // 2])
