"""From a user's sample and options to a fitted MvM with its errors and status."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from proteinang.errors import UserError
from proteinang.stats import result
from proteinang.stats.angles import as_numbers, checked_root, checked_symmetric, warn_if_degrees
from proteinang.stats.result import Fit, StandardErrors, check_method, shortage
from proteinang.stats.uncertainty import usable_sample
from proteinang.stats.von_mises.bessel import MAX_KAPPA
from proteinang.stats.von_mises.fitting.composite import CompositeLikelihood
from proteinang.stats.von_mises.fitting.diagnosis import diagnose
from proteinang.stats.von_mises.fitting.errors import standard_errors
from proteinang.stats.von_mises.fitting.imputation import estimate_with_missing
from proteinang.stats.von_mises.fitting.likelihood import Likelihood
from proteinang.stats.von_mises.fitting.multimodality import has_other_modes
from proteinang.stats.von_mises.fitting.sample import Estimator, Sample, split
from proteinang.stats.von_mises.fitting.sme import ScoreMatching, regressor_count
from proteinang.stats.von_mises.model import MultivariateVonMises
from proteinang.stats.von_mises.system import pack, with_positive_kappa

# The SME holds p × p matrices; the others hold a dense Hessian of p⁴/4 entries, and the likelihoods
# need the normaliser too.
MAX_ANGLES = {"sme": 10_000, "mle": 20, "monte_carlo": 20, "composite": 60}


def checked_amount(value: float, name: str) -> float:
    if not 0 <= value < np.inf:
        raise UserError(f"{name} must be a number of observations, 0 or more, not {value}")
    return value


def checked_prior_cov(prior_cov: ArrayLike, p: int) -> np.ndarray:
    """A covariance (p, p), from that or from one variance or p."""
    cov = as_numbers(prior_cov, "prior_cov")
    if cov.ndim < 2 and cov.size in (1, p):
        cov = np.eye(p) * cov
    cov = checked_symmetric(cov, "prior_cov", p)
    checked_root(cov, "prior_cov")
    return cov


def score_matching(
    sample: Sample,
    prior_cov: ArrayLike | None,
    prior_weight: float,
    band: int | None,
    penalty: float,
) -> ScoreMatching:
    p = sample.s.shape[1]
    mask = None
    if band is not None:
        if not isinstance(band, int | np.integer) or band < 0:
            raise UserError(f"band must be a whole number of neighbours, not {band!r}")
        mask = np.tri(p, k=band, dtype=bool) & ~np.tri(p, k=-band - 1, dtype=bool)
    if checked_amount(penalty, "penalty"):
        if prior_cov is not None:
            raise UserError("give prior_cov or penalty, not both: a penalty is a prior")
        resultant = np.clip(diagnose(sample, -1).resultant, 1e-3, 1 - 0.5 / MAX_KAPPA)
        return ScoreMatching(mask, np.diag(-2 * np.log(resultant)), penalty)
    if prior_cov is None or not checked_amount(prior_weight, "prior_weight"):
        return ScoreMatching(mask)
    return ScoreMatching(mask, checked_prior_cov(prior_cov, p), prior_weight)


def fit_sample(
    estimator: Estimator, sample: Sample, time_series: bool = False
) -> Fit[MultivariateVonMises]:
    p = sample.s.shape[1]
    regressors = regressor_count(estimator, p)
    diagnosis = diagnose(sample, regressors)
    status, imputed = diagnosis.status, None
    estimate = np.concatenate([sample.mean, pack(diagnosis.kappa, np.zeros((p, p)))])
    if diagnosis.degenerate:
        # Without a prior, all that is left is each angle on its own.
        if regressors < 0:
            estimate = estimator.estimate(sample, None)[0]
    else:
        if sample.missing.any():
            estimate, converged, imputed = estimate_with_missing(estimator, sample, estimate)
        else:
            estimate, converged = estimator.estimate(sample, None)
        status = status if converged else result.NOT_CONVERGED

    units = sample.unit_count
    if not diagnosis.degenerate:
        status = shortage(units, time_series) or status
    se = np.full_like(estimate, np.inf)
    bias: dict[str, np.ndarray] = {}
    if status in (result.OK, result.UNIFORM):
        se, bias = standard_errors(estimator, sample, estimate, imputed, diagnosis)
        if isinstance(estimator, ScoreMatching):
            se[p:][~estimator.free(p)] = 0
        status = result.TOO_FEW if np.isinf(se[p:]).any() else status
    se_mu, se_kappa, se_lam = split(np.where(np.isnan(se), np.inf, se))
    se_mu[(se_mu > np.pi) | (diagnosis.resultant < 1e-9)] = np.inf
    return Fit(
        MultivariateVonMises(*with_positive_kappa(*split(estimate))),
        StandardErrors(mu=se_mu, kappa=se_kappa, lam=se_lam),
        status,
        max(units - 1, 0),
        bias=bias,
    )


def fit(
    theta: ArrayLike,
    method: str,
    weights: ArrayLike | None,
    clusters: ArrayLike | None,
    time_series: bool,
    prior_cov: ArrayLike | None,
    prior_weight: float,
    band: int | None,
    penalty: float,
) -> Fit[MultivariateVonMises]:
    angles, mass, units = usable_sample(theta, weights, clusters, time_series)
    warn_if_degrees(angles)
    check_method(method, angles.shape[1], MAX_ANGLES)
    scale = mass.max(initial=0) or 1  # Boltzmann weights can be too small to square
    sample = Sample.of(angles, mass / scale, units)
    estimator: Estimator
    if method == "sme":
        estimator = score_matching(sample, prior_cov, prior_weight / scale, band, penalty / scale)
    elif prior_cov is not None or band is not None or penalty:
        raise UserError("prior_cov, band and penalty need method 'sme'")
    elif method == "composite":
        estimator = CompositeLikelihood()
    else:
        estimator = Likelihood(monte_carlo=method == "monte_carlo")
    found = fit_sample(estimator, sample, time_series)
    # The mean of two modes lies between them, and each method puts it somewhere else.
    if found.status in (result.OK, result.UNIFORM) and has_other_modes(
        found.model, angles, sample.weights, units
    ):
        se = {name: np.where(each == 0, 0, np.inf) for name, each in found.se.items()}
        return replace(found, se=StandardErrors(se), status=result.SEVERAL_MODES)
    return found
