"""Standard errors of an estimate, over independent units."""

from dataclasses import replace

import numpy as np

from proteinang.stats.result import jackknife_bias
from proteinang.stats.sandwich import Sandwich
from proteinang.stats.score_matching import regularised
from proteinang.stats.uncertainty import (
    cluster_codes,
    cluster_sums,
    jackknife_se,
    needs_jackknife,
    unit_blocks,
)
from proteinang.stats.von_mises.fitting.diagnosis import Diagnosis, diagnose
from proteinang.stats.von_mises.fitting.imputation import Imputed
from proteinang.stats.von_mises.fitting.likelihood import Likelihood
from proteinang.stats.von_mises.fitting.sample import Estimator, Sample, split
from proteinang.stats.von_mises.fitting.sme import ScoreMatching, regressor_count
from proteinang.stats.von_mises.fitting.totals import Totals
from proteinang.stats.von_mises.matrix_free import coupling_errors
from proteinang.stats.von_mises.system import pack


def jackknife(
    estimator: Estimator, sample: Sample, estimate: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Standard errors, and the bias of asinh κ, from refits that each leave out one unit."""
    units, regressors = np.unique(sample.units), regressor_count(estimator, len(sample.mean))
    refits = np.empty((len(units), len(estimate)))
    for i, unit in enumerate(units):
        rest = sample.rows(np.flatnonzero(sample.units != unit))
        if regressors >= 0 and diagnose(rest, regressors).degenerate:
            return np.full_like(estimate, np.inf), {}
        refits[i] = estimator.estimate(rest, estimate)[0]
    kappa, kappas = np.abs(split(estimate)[1]), np.abs(split(refits)[1])
    return jackknife_se(refits), jackknife_bias("kappa", kappa, kappas)


def group_equations(totals: Totals, estimate: np.ndarray) -> np.ndarray:
    mu = split(estimate)[0]
    systems = (totals.system(mu, group) for group in range(len(totals.counts)))
    return np.array([np.append(s, d - w @ estimate[len(mu) :]) for w, d, s, _ in systems])


def sandwich(
    estimator: Estimator, sample: Sample, estimate: np.ndarray, information: np.ndarray
) -> np.ndarray:
    """Standard errors from the estimating functions g and minus the Jacobian of their sum."""

    # Each unit's sums of w and of w·g.
    def unit_sums(part: Sample) -> np.ndarray:
        rows = np.concatenate([np.ones((1, len(part.s))), estimator.equations(part, estimate).T])
        rows[1:] -= origin[:, None]
        return cluster_sums((rows * part.weights).T, part.units)

    origin = np.zeros_like(estimate)  # near the mean of g, so that little cancels
    if sample.totals is None:
        origin = estimator.equations(sample.rows(slice(64)), estimate).mean(axis=0)
        blocks = (unit_sums(sample.rows(rows)) for rows in unit_blocks(sample.units, len(estimate)))
    else:
        sums = np.column_stack(
            [sample.totals.sums[:, 0, 0, 0], group_equations(sample.totals, estimate)]
        )
        sums[np.unique(sample.units)] += unit_sums(replace(sample, totals=None))
        blocks = (block for block in [sums])
    units = Sandwich()
    for block in blocks:
        block = block[block[:, 0] > 0]  # a stream's group may be empty
        units.add(block[:, 1:], block[:, 0])
    inverse = np.linalg.inv(regularised(information))
    return np.sqrt(np.vecdot(inverse @ units.covariance(), inverse).clip(0))


def matrix_free_errors(
    estimator: ScoreMatching, sample: Sample, estimate: np.ndarray
) -> np.ndarray:
    _, kappa, lam = split(estimate)
    s, c = sample.centred
    units = cluster_codes(sample.units, len(s))
    options = estimator.mask, estimator.prior_cov, estimator.prior_weight
    errors = coupling_errors(s, c, sample.weights, kappa, lam, units, *options)
    sums = cluster_sums(s * sample.weights[:, None], units)
    spread = Sandwich(diagonal=True).add(sums).standard_errors()
    return np.append(spread / (np.abs(sample.resultant) + 1e-300), pack(errors.diagonal(), errors))


def standard_errors(
    estimator: Estimator,
    sample: Sample,
    estimate: np.ndarray,
    imputed: Imputed | None,
    diagnosis: Diagnosis,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Errors in the order of the estimate, and the bias of asinh κ where it is measured."""
    filled = sample if imputed is None else imputed.sample
    if isinstance(estimator, ScoreMatching) and not estimator.is_dense(sample):
        together = np.maximum(diagnosis.together, 1) / len(sample.s)
        seen = np.append(together.diagonal(), pack(together.diagonal(), together))
        return matrix_free_errors(estimator, filled, estimate) / np.sqrt(seen), {}
    noise = np.zeros_like(estimate)
    if isinstance(estimator, Likelihood):
        noise = estimator.monte_carlo_variance(filled, estimate)
    refittable = imputed is None and sample.totals is None and not noise.any()
    if refittable and needs_jackknife(sample.weights, sample.units):
        return jackknife(estimator, sample, estimate)
    information = estimator.information(filled, estimate)
    if imputed is not None:
        free = information.any(axis=0)
        information -= imputed.lost_information(estimator, estimate) * np.outer(free, free)
    return np.sqrt(sandwich(estimator, filled, estimate, information) ** 2 + noise), {}
