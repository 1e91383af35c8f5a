"""Fits a wrapped sum of Ornstein–Uhlenbeck components through its autocorrelation.

Everything follows from E cos(θₜ₊ₗ − θₜ), which is 1 at lag 0 and falls to R², the squared length
of the mean of (cos θ, sin θ). If the angle is a wrapped sum, the logarithm of this curve is a sum
of exponentials. If it jumps between states, the curve itself is. The two agree for a narrow angle.
For a broad one, the kurtosis of its increments says which to fit.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import nnls

from proteinang.errors import UserError
from proteinang.stats.angles import sin_cos
from proteinang.stats.diffusion.checks import SMALLEST_VARIANCE, relative_kurtosis
from proteinang.stats.diffusion.kinetics.model import WrappedOUSum
from proteinang.stats.diffusion.kinetics.runs import Runs, jackknife_means
from proteinang.stats.diffusion.kinetics.spectrum import (
    FASTER_THAN_FRAMES,
    LEAST_CORRELATION,
    LEVEL_RATIO,
    MAIN_SHARE,
    RIDGE,
    Spectrum,
    decays,
    fit_spectrum,
    main_component,
)
from proteinang.stats.diffusion.series import Moments
from proteinang.stats.result import OK, TOO_SHORT, Fit, StandardErrors
from proteinang.stats.uncertainty import jackknife_se

NEVER_MOVES = "never moves"
FEWEST_FRAMES, SHORTEST_RUN = 20, 6  # fewer leave a block empty, or give only one lag
SAMPLED_PAIRS = 4000  # per lag; they fix a correlation between two angles to about 0.02
SMALLEST_R2 = 0.05  # below it an angle is nearly uniform, and the curve's logarithm is noise
JUMP_KURTOSIS = 1.3  # times a wrapped normal's, or more if sampling error could explain it


def _empty() -> np.ndarray:
    return np.empty(0)


@dataclass(frozen=True)
class TimescaleFit(Fit[WrappedOUSum | None]):
    """The time scales of a path, and the wrapped sum that reproduces its autocorrelation.

    Attributes
    ----------
    status : str
        "ok", "faster than the frames", or else "never moves" or "run too short", with no model.
    times, shares, lower_bound : (K,)
        Relaxation times in the unit of `dt`, slowest first; their shares of the variance; and
        whether the runs are too short to fix each. `interval("times")` gives limits.
    model : WrappedOUSum or None
        Its times equal `times` unless the angles jump. A broad component loses its correlation
        sooner than it relaxes, so it needs a longer time to imitate a jump.
    lags, observed, observed_se : (lags,)
        The autocorrelation that `model.autocorrelation(lags)` should match, and its error.
    parts : (K + 1, p)
        Each angle's share of the variance in each component, and last in what is faster.
    correlation_times : (p,)
        The area under each angle's autocorrelation, in frames; 0 without a time scale.
    """

    spectrum: Spectrum = field(default_factory=Spectrum.empty, repr=False)
    lags: np.ndarray = field(default_factory=_empty, repr=False)
    observed: np.ndarray = field(default_factory=_empty, repr=False)
    observed_se: np.ndarray = field(default_factory=_empty, repr=False)
    parts: np.ndarray = field(default_factory=_empty, repr=False)
    correlation_times: np.ndarray = field(default_factory=_empty, repr=False)

    @property
    def times(self) -> np.ndarray:
        return self.spectrum.times

    @property
    def shares(self) -> np.ndarray:
        return self.spectrum.shares

    @property
    def lower_bound(self) -> np.ndarray:
        return self.spectrum.lower_bound

    def interval(self, name: str = "times", level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper limits (K,) for the times. The upper one of a lower bound is infinite."""
        if name != "times":
            raise UserError(f"name must be times, not {name!r}")
        return self.spectrum.interval(level)


def fit_timescales(theta: np.ndarray, runs: Runs, dt: float, still: float = 1e-5) -> TimescaleFit:
    """`WrappedOUSum.fit` for complete frames `theta` (n, p) that lie in `runs`.

    Angles with a standard deviation under `still` radians never move.
    """
    if len(theta) < FEWEST_FRAMES or runs.usual_length < SHORTEST_RUN:
        return TimescaleFit(None, StandardErrors(times=_empty()), TOO_SHORT)
    points = np.empty((*theta.T.shape, 2))
    points[..., 1], points[..., 0] = sin_cos(np.ascontiguousarray(theta.T, float))
    sizes = runs.block_sizes[:, None, None]
    means = jackknife_means(runs.block_sums(points, axis=1).swapaxes(0, 1), sizes)
    # These two have a row for all the frames, then one without each block.
    r2 = (means**2).sum(axis=-1)[:, None]
    cosines = jackknife_means(runs.lagged_products(points), runs.pair_counts[..., None])
    if r2[0].min() > 1 - still**2:
        return TimescaleFit(None, StandardErrors(times=_empty()), NEVER_MOVES)

    observed = _normalised(cosines - r2, 1 - r2)
    by_angle = (cosines[0] - r2[0]) / np.maximum(1 - r2[0], SMALLEST_VARIANCE)
    increments = _sampled_increments(points.view(complex)[..., 0], runs)
    is_sum = r2.min() > SMALLEST_R2 and not _has_jumps(increments, runs)
    if is_sum:
        kept, variances = np.log(np.maximum(cosines, r2 / 2) / r2), -np.log(r2)
    else:
        kept, variances = cosines - r2, 1 - r2
    curves, totals = _normalised(kept, variances), variances.sum(axis=(1, 2))
    # A jump moves the cosines and sines together, so they count as only one series.
    spectrum = fit_spectrum(curves, totals, runs, _directions(points) if is_sum else 1)
    rare = None
    if len(spectrum.times) and not is_sum:
        longer = _with_rare_state(spectrum, curves, totals, points, runs)
        spectrum, rare = longer or (spectrum, None)

    times, parts = spectrum.times, _parts_by_angle(spectrum, runs, kept[0], variances[0, 0], rare)
    times, diagonals = (times, parts) if is_sum else _imitating_jumps(times, parts)
    # For jumps no wrapped normal may fit the increments, but their sines still have correlations.
    scatter = increments.covariance if is_sum else increments.means()[1]
    covs = _covariances(times, diagonals, scatter, runs)
    mu = np.arctan2(means[0, :, 1], means[0, :, 0])
    spectrum = replace(spectrum, times=spectrum.times * dt)
    return TimescaleFit(
        WrappedOUSum(mu, times * dt, covs[:-1], covs[-1]),
        StandardErrors(times=spectrum.errors * spectrum.times),
        OK if len(times) else FASTER_THAN_FRAMES,
        dof=len(sizes) - 1,
        spectrum=spectrum,
        lags=runs.lags * dt,
        observed=observed[0],
        observed_se=jackknife_se(observed[1:]),
        parts=parts / parts.sum(),
        correlation_times=runs.area_under(by_angle.T) * bool(len(times)),
    )


def _normalised(kept: np.ndarray, variances: np.ndarray) -> np.ndarray:
    return kept.sum(axis=-1) / np.maximum(variances.sum(axis=-1), SMALLEST_VARIANCE)


def _directions(points: np.ndarray) -> float:
    """The effective number of independent series, 1 to 2p, among cosines and sines (p, n, 2)."""
    sample = points[:, :: -(-points.shape[1] // SAMPLED_PAIRS)]
    cov = np.cov(sample.mT.reshape(2 * len(points), -1))
    return max(cov.trace() ** 2 / max((cov**2).sum(), 1e-300), 1)


def _sampled_increments(points: np.ndarray, runs: Runs) -> Moments:
    """The moments of increments at every other lag, from unit complex numbers (p, n)."""
    moments = []
    for lag in runs.lags[::2]:
        starts = runs.some_starts(lag, SAMPLED_PAIRS)
        turns = points.take(starts + lag, axis=1) * points.take(starts, axis=1).conj()
        moments.append(Moments.of(np.ones(len(starts), bool), turns.real.copy(), turns.imag.copy()))
    return Moments(*map(np.array, zip(*moments, strict=True)))


def _has_jumps(increments: Moments, runs: Runs) -> bool:
    independent = np.minimum(increments.size, len(runs.follows) / runs.lags[::2])
    # A normal sample's relative kurtosis has the standard error 1.63/√n; allow five of them.
    limits = np.maximum(JUMP_KURTOSIS, 1 + 8 / np.sqrt(np.maximum(independent, 1)))
    return bool((relative_kurtosis(increments) > limits[:, None]).any())


def _with_rare_state(
    spectrum: Spectrum, curves: np.ndarray, totals: np.ndarray, points: np.ndarray, runs: Runs
) -> tuple[Spectrum, np.ndarray] | None:
    """Add a slower component that holds too little of the variance to show in the pooled curve.

    That is how a rare, long-lived state appears. It stands out along the combination of cosines
    and sines that keeps most correlation once the known components have decayed.

    Returns the longer spectrum and each angle's part (p,) of the new component, if there is one.
    """
    lag = int(np.ceil(2 * spectrum.times[0]))
    if lag > runs.lags[-1] or spectrum.lower_bound[0]:
        return None
    p, starts = len(points), runs.some_starts(lag, 4 * SAMPLED_PAIRS)
    pairs = points.take([starts, starts + lag], axis=1).transpose(1, 0, 3, 2).reshape(2, 2 * p, -1)
    before, after = pairs - pairs.mean(axis=(0, 2))[:, None]
    cov, lagged = (before @ before.T + after @ after.T) / 2, before @ after.T
    lagged = (lagged + lagged.T) / 2
    values, vectors = eigh(lagged, cov + RIDGE * len(starts) * np.eye(2 * p))
    if values[-1] < LEAST_CORRELATION:
        return None
    vector = vectors[:, -1]
    rare = main_component(np.matvec(points, vector.reshape(p, 2)).sum(axis=0), runs)[0]
    distinct = (rare.times > LEVEL_RATIO * spectrum.times[0]) & (rare.shares >= MAIN_SHARE)
    if not (distinct & (rare.interval()[0] > spectrum.times[0])).any():
        return None
    # By this lag `lagged` is that component's covariance, times its decay.
    parts = ((lagged @ vector) ** 2).reshape(p, 2).sum(axis=1)
    share = parts.sum() / values[-1] / cov.trace() * np.exp(lag / rare.times[0])
    share = min(share, spectrum.shares[0] / 2)
    rest = fit_spectrum(
        (curves - share * decays(runs.lags, rare.times[0])) / (1 - share), totals, runs
    )
    if (LEVEL_RATIO * rest.times > rare.times[0]).any():
        return None
    joined = Spectrum(*map(np.append, vars(rare).values(), vars(rest).values()))
    joined = replace(joined, shares=np.append(share, (1 - share) * rest.shares))
    return joined, share * totals[0] * parts / parts.sum()


def _parts_by_angle(
    spectrum: Spectrum, runs: Runs, kept: np.ndarray, variances: np.ndarray, rare: np.ndarray | None
) -> np.ndarray:
    """(K + 1, p): each angle's variance in each component, and last in the fast part.

    `rare` is the first row, if that is already known.
    """
    variances = np.maximum(variances, 0)
    if not len(spectrum.times):
        return variances[None]
    # The error of an autocorrelation grows about as the root of the lag.
    weights = 1 / np.sqrt(runs.lags)
    design = weights[:, None] * decays(runs.lags, spectrum.times)
    parts = np.array([nnls(design, weights * curve)[0] for curve in kept.T]).T
    if rare is not None:
        parts[0] = rare
    shares = np.append(spectrum.shares, max(1 - spectrum.shares.sum(), 0))
    parts = np.vstack([parts, np.maximum(variances - parts.sum(axis=0), 0)]) + 1e-3 * variances
    for _ in range(20):  # proportional fitting, to agree with both sets of totals
        parts *= (shares * variances.sum() / np.maximum(parts.sum(axis=1), 1e-300))[:, None]
        parts *= variances / np.maximum(parts.sum(axis=0), 1e-300)
    return parts


def _imitating_jumps(times: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times and variances of a wrapped sum, from exponential `parts` of 1 − R² (K + 1, p).

    Each component takes the curve down by the same step, and is 1/e from its end at the same lag.
    """
    levels = np.vstack([np.zeros(parts.shape[1]), parts.cumsum(axis=0)]) + 1 - parts.sum(axis=0)
    variances = np.diff(np.log(np.maximum(levels, SMALLEST_R2 / 5)), axis=0)
    breadth = np.maximum(variances[:-1], 1e-9)
    slowing = -1 / np.log(np.log1p(np.expm1(breadth) / np.e) / breadth)
    return times * np.average(slowing, axis=1, weights=parts[:-1] + 1e-300), variances


def _covariances(
    times: np.ndarray, variances: np.ndarray, scatter: np.ndarray, runs: Runs
) -> np.ndarray:
    """(K + 1, p, p): `variances` on the diagonals, and correlations from the steps' `scatter`."""
    lags, p = runs.lags[::2], variances.shape[1]
    growth = np.column_stack([1 - decays(lags, times), np.ones(len(lags))])
    spreads = np.sqrt(np.maximum(2 * growth @ variances, SMALLEST_VARIANCE))
    scales = np.sqrt(np.maximum(np.einsum("ljj->lj", scatter), SMALLEST_VARIANCE))
    # Increments have the covariance 2Σ growthₖ Sₖ.
    ratios, weights = spreads / scales, 1 / np.sqrt(lags)[:, None]
    halves = (scatter * ratios[:, :, None] * ratios[:, None] / 2).reshape(len(lags), -1)
    covs = np.linalg.lstsq(weights * growth, weights * halves)[0].reshape(-1, p, p)
    products = np.sqrt(variances[:, :, None] * variances[:, None])
    correlations = np.where(np.eye(p), 1, (covs / np.maximum(products, 1e-300)).clip(-1, 1))
    # Shrink towards independence as far as is needed for a covariance matrix.
    shrinkage = np.maximum(0.01 - np.linalg.eigvalsh(correlations)[:, :1, None], 0)
    return products * (correlations + shrinkage * np.eye(p)) / (1 + shrinkage)
