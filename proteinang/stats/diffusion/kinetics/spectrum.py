"""Fits a sum of decaying exponentials to an autocorrelation. Times are in frames.

The fit is by generalised least squares, because the errors at neighbouring lags are strongly
correlated and grow with the lag. Bartlett's (1946) formula gives their covariance.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from proteinang.stats.diffusion.kinetics.runs import Runs, block_errors, jackknife_means
from proteinang.stats.newton import maximise
from proteinang.stats.uncertainty import t_quantile

MOST_COMPONENTS = 4  # a fifth seldom changes a real torsion's curve by 0.02
SMALLEST_SHARE = 0.02  # every torsion of a protein feels its neighbours' switches about this much
SMALLEST_RATIO = 2  # two times closer than this cannot be told from one
SHORTEST_TIME = 0.45  # a faster component keeps a correlation under 0.1 between two frames
LEAST_GAIN = 14  # in χ², for a component's two parameters: p is about 0.001
LARGEST_MISFIT = 0.1  # in correlation; a larger one is never left unexplained
# No real curve is exactly a few exponentials. These floors, absolute and as a share of each lag's
# standard error, stop the precise short lags from deciding the whole fit.
MODEL_ERROR, RELATIVE_MODEL_ERROR = 0.003, 0.2
RELAXATIONS_TO_FIX_A_TIME = 25  # in all runs together; that is about a dozen crossings
STIFFNESS = 300  # of the penalties that hold parameters within their limits
RIDGE = 0.003  # square radians: a direction that moves by under 3° gets no component
LEAST_CORRELATION = 0.2  # below it, an apparent time is mostly noise
MAIN_SHARE = 0.3  # of a projection's variance; a smaller part is a leak from a slower motion
LEVEL_RATIO = 1.5  # times at two lags that agree this well count as level

FASTER_THAN_FRAMES = "faster than the frames"
PASSED, DEPENDS_ON_LAG, CANNOT_TELL = "passed", "depends on the lag", "cannot tell"


@dataclass(frozen=True)
class Spectrum:
    """The components of an autocorrelation Σ shareₖ exp(−lag/timeₖ), slowest first.

    Each field has a value per component. `errors` are those of log time, with `dof` degrees of
    freedom. `lower_bound` marks the times that the runs are too short to fix. `bias` is the
    relative amount by which finite runs overstate a rate. The shares sum to less than 1 if some
    motion is faster than the frames.
    """

    times: np.ndarray
    shares: np.ndarray
    errors: np.ndarray
    dof: np.ndarray
    lower_bound: np.ndarray
    bias: np.ndarray

    @classmethod
    def empty(cls) -> "Spectrum":
        nothing = np.empty(0)
        return cls(nothing, nothing, nothing, nothing, np.empty(0, bool), nothing)

    def __getitem__(self, components: slice) -> "Spectrum":
        return Spectrum(*(values[components] for values in vars(self).values()))

    def interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Limits for the times; the upper one is infinite for a lower bound.

        They are symmetric in √rate, whose variance depends little on the rate, both for an
        Ornstein–Uhlenbeck process and for a count of jumps.
        """
        margin = t_quantile(self.dof, level) * self.errors / 2
        with np.errstate(divide="ignore"):
            high = self.times / np.maximum(1 - margin - self.bias / 2, 0) ** 2
        return self.times / (1 + margin) ** 2, np.where(self.lower_bound, np.inf, high)


def compare_lags(time: float, at_longer_lag: float, frames: int) -> str:
    """Whether a relaxation time, in frames, stays the same when it is measured at a longer lag."""
    if not np.isfinite(at_longer_lag):
        return CANNOT_TELL
    change, error = np.log(at_longer_lag / time), np.sqrt(2 * max(time, at_longer_lag) / frames)
    if change > max(np.log(LEVEL_RATIO), 2 * error):
        return DEPENDS_ON_LAG
    return PASSED if max(abs(change), error) < np.log(LEVEL_RATIO) else CANNOT_TELL


def decays(lags: np.ndarray, times: np.ndarray) -> np.ndarray:
    """exp(−lag/time), with the shape (*lags.shape, *times.shape)."""
    return np.exp(-np.minimum(np.divide.outer(lags, times), 50))  # underflow is slow


def bartlett_covariance(lags: np.ndarray, times: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """n times the covariance of C(0) − C(lag) in n frames of unit variance. Times must differ.

    The error of the variance that scales a curve is left out on purpose. It changes no shape, and
    a fit that allowed for it would shrink the whole curve to hide any misfit.
    """
    # White noise is one more component, with a time near 0.
    times, shares = np.append(times, 0.02), np.append(shares, max(1 - shares.sum(), 0))
    shares = shares / shares.sum()
    r = np.exp(-1 / times)
    gaps = r[:, None] - r + np.diag(np.full(len(r), np.inf))
    pairs = 2 * (np.outer(r, r) / (1 - np.outer(r, r)) + r[:, None] / gaps)
    constant = shares * (pairs @ shares + shares)

    def overlap(shift: np.ndarray) -> np.ndarray:
        """Σ over all u of ρ(u) ρ(u + shift)."""
        terms = decays(shift, times)
        return terms @ constant + shift * (terms @ shares**2)

    lags = np.append(0, lags)
    products = overlap(np.abs(lags[:, None] - lags)) + overlap(lags[:, None] + lags)
    return products[1:, 1:] - products[:1, 1:] - products[1:, :1] + products[0, 0]


class _Candidate(NamedTuple):
    logs: np.ndarray  # (2, K): of the times and of the shares
    chi_square: float
    held_out: float
    misfit: float
    influence: np.ndarray  # (blocks, 2, K), on `logs`


class _LeastSquares:
    def __init__(self, curves: np.ndarray, runs: Runs, directions: float) -> None:
        self.lags, self.curve, n = runs.lags, curves[0], len(runs.follows)
        # A quarter of the frames is the time of two states that were crossed once.
        self.limits = np.log([SHORTEST_TIME / 1.5, n / 4])
        self.grid = np.exp(np.arange(self.limits[1], np.log(SHORTEST_TIME), -0.5))
        basis = decays(self.lags, self.grid)
        # A rough fit gives the covariance. Its last row and column make the shares sum to 1.
        design = np.block([[basis, 0 * basis[:, :1]], [np.full(len(self.grid) + 1, 10.0)]])
        rough = nnls(design, np.append(self.curve, 10), maxiter=50 * len(self.grid))[0][:-1]
        covariance = bartlett_covariance(self.lags, self.grid[rough > 0], rough[rough > 0])
        covariance /= n * directions
        covariance += np.diag(MODEL_ERROR**2 + RELATIVE_MODEL_ERROR**2 * covariance.diagonal())
        self.whiten = np.linalg.inv(np.linalg.cholesky(covariance))
        self.basis, self.target = self.whiten @ basis, self.whiten @ self.curve
        blocks = len(curves) - 1
        self.influence = (curves[0] - curves[1:]) @ self.whiten.T * (blocks - 1) / blocks

    def _terms(self, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The whitened residuals (lags,), and the curve's derivatives (lags, 2K) by `logs`."""
        times, shares = np.exp(logs)
        parts = decays(self.lags, times) * shares
        slopes = self.whiten @ np.hstack([parts * self.lags[:, None] / times, parts])
        return self.target - slopes[:, len(times) :].sum(axis=1), slopes

    def _derivatives(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        logs = points.reshape(2, -1).clip(-30, 30)
        residuals, slopes = self._terms(logs)
        shares = np.exp(logs[1])
        excess = np.append(logs[0] - logs[0].clip(*self.limits), max(shares.sum() - 1, 0))
        by_logs = np.eye(len(excess), logs.size)
        by_logs[-1] = np.append(0 * shares, shares)
        residuals = np.append(residuals, -STIFFNESS * excess)
        slopes = np.vstack([slopes, STIFFNESS * by_logs * (excess != 0)[:, None]])
        information = slopes.T @ slopes + 0.1 * np.eye(logs.size)  # damps steps in flat directions
        return -(residuals @ residuals)[None] / 2, (residuals @ slopes)[None], information[None]

    def _start(self, times: np.ndarray) -> np.ndarray | None:
        """These times and the one of the grid that helps most, with their best positive shares."""
        known = self.whiten @ decays(self.lags, times)
        designs = np.dstack([np.broadcast_to(known, (len(self.grid), *known.shape)), self.basis.T])
        gram, products = designs.mT @ designs, self.target @ designs
        gram += 1e-9 * gram * np.eye(len(times) + 1)
        shares = np.linalg.solve(gram, products[..., None])[..., 0]
        allowed = (shares > 0).all(axis=1) & (shares.sum(axis=1) < 1.2)
        if not allowed.any():
            return None
        best = np.argmax((shares * products).sum(axis=1) * allowed)
        return np.log([np.append(times, self.grid[best]), shares[best]])

    def evaluated(self, logs: np.ndarray) -> _Candidate:
        residuals, slopes = self._terms(logs)
        influence = self.influence @ np.linalg.pinv(slopes).T
        chi_square = residuals @ residuals
        # To first order, this is the error on each block of the fit without it, less a constant.
        held_out = chi_square + 2 * ((influence @ slopes.T) ** 2).sum()
        misfit = np.abs(self.curve - decays(self.lags, np.exp(logs[0])) @ np.exp(logs[1])).max()
        by_block = influence.reshape(len(influence), *logs.shape)
        return _Candidate(logs, chi_square, held_out, misfit, by_block)

    def extended(self, smaller: _Candidate) -> _Candidate | None:
        """The best fit with one more component, if its components are all distinct."""
        start = self._start(np.exp(smaller.logs[0]))
        if start is None:
            return None
        logs = maximise(self._derivatives, start.reshape(1, -1), 0.02, 30)[0].reshape(2, -1)
        logs = logs[:, np.argsort(-logs[0])]
        logs[0] = logs[0].clip(*self.limits)
        distinct = (-np.diff(logs[0]) > np.log(SMALLEST_RATIO)).all()
        large = logs[1].min() > np.log(SMALLEST_SHARE)
        return self.evaluated(logs) if distinct and large else None


def fit_spectrum(
    curves: np.ndarray, variances: np.ndarray, runs: Runs, directions: float = 1
) -> Spectrum:
    """Fit the autocorrelation `curves[0]` at `runs.lags`; the other rows each omit a block.

    `variances` are those that scale each row, and `directions` is the number of independent
    series that the curve averages.

    A component is added while it gains more than noise would and predicts held-out blocks better.
    What one replica alone shows cannot predict the others, so a significant component is also
    kept if the curve would otherwise be badly missed. Its interval is then wide.
    """
    n = len(runs.follows)
    if curves[0, 0] < 3 / np.sqrt(n * directions):  # three standard errors of white noise
        return Spectrum.empty()
    problem = _LeastSquares(curves, runs, directions)
    best = problem.evaluated(np.empty((2, 0)))
    while best.logs.shape[1] < min(MOST_COMPONENTS, len(runs.lags) // 2):
        if best.chi_square < LEAST_GAIN or not (larger := problem.extended(best)):
            break
        supported = larger.held_out < best.held_out or best.misfit > LARGEST_MISFIT
        if not supported or best.chi_square - larger.chi_square < LEAST_GAIN:
            break
        best = larger

    resolved = best.logs[0] > np.log(SHORTEST_TIME)
    times, shares = np.exp(best.logs[:, resolved])
    errors, dof = block_errors(best.influence[:, 0, resolved])
    # A few visits to a rare state may be equally long by chance. The error of their variance
    # still shows how few they are: it is √(2/visits), and that of a mean length is √(1/visits).
    by_variance = 1 - variances[1:, None] / variances[0]
    of_variance = block_errors(best.influence[:, 1, resolved] + by_variance)[0]
    errors = np.maximum(errors, of_variance / 2**0.5)
    unfixed = (times > runs.usual_length) | (RELAXATIONS_TO_FIX_A_TIME * times > n)
    # Blocks cannot show an error where nothing happened, but no estimate beats this limit.
    errors = np.maximum(errors, np.sqrt(2 * times / (n * np.where(unfixed, 1, directions))))
    bias = 4 * times / n  # as for the correlation of an autoregression about its own mean
    unfixed |= t_quantile(dof) * errors + bias >= 2
    return Spectrum(times, shares / max(shares.sum(), 1), errors, dof, unfixed, bias)


def main_component(series: np.ndarray, runs: Runs) -> tuple[Spectrum, np.ndarray]:
    """The slowest large component of one series (n,), if any, and the series' autocorrelation."""
    series, sizes = series.astype(float), runs.block_sizes
    means, squares = (jackknife_means(runs.block_sums(x), sizes) for x in (series, series**2))
    lost = runs.lagged_squares(series) - runs.lagged_products(series[None, :, None])[..., 0]
    variances = np.maximum(squares - means**2, 1e-12)[:, None]
    curves = 1 - jackknife_means(lost, runs.pair_counts) / variances
    spectrum = fit_spectrum(curves, variances[:, 0], runs)
    large = spectrum.shares >= min(MAIN_SHARE, spectrum.shares.max(initial=0))
    return spectrum[np.count_nonzero(large.cumsum() == 0) :][:1], curves[0]
