"""Fits a wrapped-normal diffusion to a time series, with a jackknife over blocks of time.

With S and D the wrapped-normal covariances of frames and of increments, each motion solves
Dv = 2(1 − ρ)Sv and relaxes in the time −dt/log ρ.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from proteinang.stats.diffusion import checks
from proteinang.stats.diffusion.likelihood import Likelihood
from proteinang.stats.diffusion.motions import Motions
from proteinang.stats.diffusion.process import WrappedNormalDiffusion
from proteinang.stats.diffusion.series import Moments, Series, Trigonometry
from proteinang.stats.result import NOT_CONVERGED, OK, TOO_SHORT, Fit, StandardErrors
from proteinang.stats.uncertainty import BLOCK_TIMES, MIN_BLOCKS, jackknife_se
from proteinang.stats.wrapped_normal.model import WrappedNormal

MOST_BLOCKS = 30  # more would narrow an interval by under 5%


class Estimate(NamedTuple):
    """μ, S and D, with a leading axis if they are a jackknife's."""

    mu: np.ndarray
    cov: np.ndarray
    step_cov: np.ndarray


@dataclass(frozen=True)
class DiffusionFit(Fit[WrappedNormalDiffusion | None]):
    """`status` is "ok" if the five checks pass, and otherwise names the first to fail.

    `failures` gives each failed check with its finding and remedy. The model's rates are then only
    apparent ones, and it is None if some motion keeps no correlation at all. `stationary` is the
    law of the frames. `correlations` and `apparent_times` have a row for each of `lags`, which
    are in units of time, and a column per motion, slowest first.
    """

    failures: dict[str, str] = field(default_factory=dict)
    stationary: WrappedNormal | None = None
    lags: np.ndarray = field(default_factory=lambda: np.empty(0))
    correlations: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    apparent_times: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    def estimate(self, name: str) -> np.ndarray:
        """A parameter, or NaN in its shape if there is none."""
        owner = self.stationary if name in ("mu", "cov") else self.model
        return np.full(self.se[name].shape, np.nan) if owner is None else getattr(owner, name)

    def interval(self, name: str, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Confidence limits. Those of times and variances are symmetric in the logarithm."""
        margin, estimate = self._margin(name, level), self.estimate(name)
        positive = np.full(estimate.shape, name == "relaxation_times")
        if name in ("cov", "diffusion_matrix"):
            np.fill_diagonal(positive, True)
        centre = np.where(positive, estimate, 1)
        with np.errstate(over="ignore"):
            factor = np.exp(margin / centre)
        low = np.where(positive, centre / factor, estimate - margin)
        return low, np.where(positive, centre * factor, estimate + margin)


def moment_estimate(mu: np.ndarray, frames: Moments, steps: Moments) -> Estimate:
    return Estimate(mu + np.arctan2(frames.sin, frames.cos), frames.covariance, steps.covariance)


def motions_of(estimate: Estimate) -> tuple[Motions, np.ndarray]:
    """The motions, slowest first, and their correlations ρ over one frame."""
    motions = Motions.of(estimate.cov, estimate.step_cov / 2)
    return motions, 1 - motions.values


def rates_of(motions: Motions, correlations: np.ndarray, dt: float) -> dict[str, np.ndarray]:
    if not ((correlations > 0) & (correlations < 1)).all():
        return {}
    times = -dt / np.log(correlations)
    return {
        "drift_matrix": motions.operator(1 / times),
        "diffusion_matrix": motions.covariance(2 / times),
        "relaxation_times": times,
    }


def unknown_errors(p: int) -> StandardErrors:
    vectors, matrices = ("mu", "relaxation_times"), ("cov", "drift_matrix", "diffusion_matrix")
    shapes = dict.fromkeys(vectors, (p,)) | dict.fromkeys(matrices, (p, p))
    return StandardErrors({name: np.full(shape, np.inf) for name, shape in shapes.items()})


def jackknife(replicates: Estimate, dt: float | None) -> dict[str, np.ndarray]:
    """Errors of μ and S, and given `dt` those of the rates, if every replicate has them."""
    values = {"mu": replicates.mu, "cov": replicates.cov}
    if dt and checks.is_definite(replicates.cov):
        values |= rates_of(*motions_of(replicates), dt)
    return {name: jackknife_se(value) for name, value in values.items()}


def with_lags(fit: DiffusionFit, cov: np.ndarray, lagged: checks.Lagged, dt: float) -> DiffusionFit:
    resolved = np.isfinite(lagged.covariances).all(axis=(1, 2))
    covariances = np.nan_to_num(lagged.covariances)
    together = len(cov)
    if checks.smallest_correlation(together, lagged.pairs[0]) > 0.5 or not checks.is_definite(cov):
        # Motions cannot be told apart, but each angle by itself still has a correlation.
        cov, covariances, together = np.diag(cov.diagonal()), covariances * np.eye(len(cov)), 1
    correlations = Motions.of(cov, covariances).values[:, ::-1]
    correlations[~resolved] = np.nan
    usable = correlations >= checks.smallest_correlation(together, lagged.pairs)[:, None]
    times = dt * lagged.lags[:, None] * checks.relaxation_frames(correlations)
    times[~(usable & (correlations < 1))] = np.nan
    return replace(fit, lags=dt * lagged.lags, correlations=correlations, apparent_times=times)


def refused(p: int, check: str, finding: str) -> DiffusionFit:
    return DiffusionFit(None, unknown_errors(p), check, dof=0, failures={check: finding})


def fit_series(series: Series, dt: float, method: str = "moments") -> DiffusionFit:
    n, p = series.n_increments, series.theta.shape[1]
    if n < 4 * p:
        return refused(p, TOO_SHORT, checks.too_few_increments(n, p))
    angles = Trigonometry(series)
    frames, steps = angles.frames.total, angles.steps.total
    estimate = moment_estimate(angles.mu, frames, steps)
    if finding := checks.check_spread(frames, steps):
        fit = refused(p, checks.DEGENERATE, finding)
        moves = estimate.cov.diagonal().min() > checks.SMALLEST_VARIANCE
        if moves and checks.has_direction(frames):
            lagged = checks.lagged_covariances(angles, estimate.cov, 0)
            return with_lags(fit, estimate.cov, lagged, dt)
        return fit

    likelihood, failures = None, {}
    if method == "mle" and checks.has_direction(steps):
        likelihood = Likelihood(series, *estimate)
        estimate = Estimate(*likelihood.maximum())
        if not likelihood.converged:
            failures[NOT_CONVERGED] = "the likelihood has no maximum near the moment estimate"
    motions, correlations = motions_of(estimate)
    correlations = correlations * checks.has_direction(steps)
    slowest = checks.relaxation_frames(correlations).max()
    lagged = checks.lagged_covariances(angles, frames.covariance, slowest)
    failures = checks.failed_checks(angles, motions, correlations, lagged) | failures

    model = None
    if rates := rates_of(motions, correlations, dt):
        model = WrappedNormalDiffusion(
            estimate.mu, rates["drift_matrix"], rates["diffusion_matrix"]
        )
    stationary = model.stationary if model else WrappedNormal(estimate.mu, estimate.cov)
    status = next(iter(failures), OK)
    fit = DiffusionFit(
        model, unknown_errors(p), status, 0, failures=failures, stationary=stationary
    )
    fit = with_lags(fit, frames.covariance, lagged, dt)

    if failures:  # memory may then outlast what one frame's increments show
        slowest = np.nanmax(fit.apparent_times / dt, initial=slowest)
    # A motion's integrated autocorrelation time is twice its relaxation time.
    blocks = min(int(n / (BLOCK_TIMES * max(2 * slowest, 1))), MOST_BLOCKS)
    if blocks < MIN_BLOCKS or NOT_CONVERGED in failures:
        return fit
    firsts = np.arange(blocks) * len(angles.frames.size) // blocks
    if likelihood:
        replicates = Estimate(*likelihood.without_each(firsts * angles.width))
    else:
        left = angles.frames.without_each(firsts), angles.steps.without_each(firsts)
        replicates = moment_estimate(angles.mu, *left)
    fit.se.update(jackknife(replicates, dt if model else None))
    return replace(fit, dof=blocks - 1)
