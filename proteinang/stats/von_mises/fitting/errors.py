"""Standard errors of an estimate, over independent units."""

from dataclasses import replace

import numpy as np

from proteinang.stats.result import jackknife_bias
from proteinang.stats.score_matching import regularised
from proteinang.stats.uncertainty import cluster_codes, cluster_sums, jackknife_se, unit_blocks
from proteinang.stats.von_mises.fitting.diagnosis import diagnose
from proteinang.stats.von_mises.fitting.sample import Estimator, Sample, split
from proteinang.stats.von_mises.fitting.sme import ScoreMatching
from proteinang.stats.von_mises.fitting.totals import Totals
from proteinang.stats.von_mises.matrix_free import coupling_errors
from proteinang.stats.von_mises.system import pack


def jackknife(
    estimator: Estimator, sample: Sample, estimate: np.ndarray, neighbours: int
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Standard errors, and the bias of asinh κ, from refits that each leave out one unit."""
    units = np.unique(sample.units)
    refits = np.empty((len(units), len(estimate)))
    for i, unit in enumerate(units):
        rest = sample.rows(np.flatnonzero(sample.units != unit))
        if neighbours >= 0 and diagnose(rest, neighbours).degenerate:
            return np.full_like(estimate, np.inf), {}
        refits[i] = estimator.estimate(rest, estimate)[0]
    kappa, kappas = np.abs(split(estimate)[1]), np.abs(split(refits)[1])
    return jackknife_se(refits), jackknife_bias("kappa", kappa, kappas)


def group_equations(totals: Totals, estimate: np.ndarray) -> np.ndarray:
    mu = split(estimate)[0]
    systems = (totals.system(mu, group) for group in range(len(totals.counts)))
    return np.array([np.append(s, d - w @ estimate[len(mu) :]) for w, d, s, _ in systems])


def sandwich(
    estimator: Estimator, sample: Sample, estimate: np.ndarray, information: np.ndarray, count: int
) -> np.ndarray:
    # Each unit's sums of w and of w·g; the first lets us centre g afterwards, in one pass.
    def unit_sums(part: Sample) -> np.ndarray:
        rows = np.concatenate([np.ones((1, len(part.s))), estimator.equations(part, estimate).T])
        rows[1:] -= origin[:, None]
        return cluster_sums((rows * part.weights).T, part.units)

    origin = np.zeros_like(estimate)
    if sample.totals is None:
        origin = estimator.equations(sample.rows(slice(64)), estimate).mean(axis=0)
        blocks = (unit_sums(sample.rows(rows)) for rows in unit_blocks(sample.units, len(estimate)))
    else:
        sums = np.column_stack(
            [sample.totals.sums[:, 0, 0, 0], group_equations(sample.totals, estimate)]
        )
        sums[np.unique(sample.units)] += unit_sums(replace(sample, totals=None))
        blocks = (block for block in [sums])
    total, scatter = np.zeros(len(estimate) + 1), np.zeros((len(estimate) + 1,) * 2)
    for block in blocks:
        total += block.sum(axis=0)
        scatter += block.T @ block
    centring = np.column_stack([-total[1:] / total[0], np.eye(len(estimate))])
    influence = np.linalg.solve(regularised(information), centring)
    variance = ((influence @ scatter) * influence).sum(axis=1)
    return np.sqrt(np.maximum(variance, 0) * count / (count - 1))


def matrix_free_errors(
    estimator: ScoreMatching, sample: Sample, estimate: np.ndarray
) -> np.ndarray:
    _, kappa, lam = split(estimate)
    s, c = sample.centred
    units = cluster_codes(sample.units, len(s))
    options = estimator.mask, estimator.prior_cov, estimator.prior_weight
    errors = coupling_errors(s, c, sample.weights, kappa, lam, units, *options)
    sums = cluster_sums(s * sample.weights[:, None], units)
    spread = np.sqrt(np.einsum("gj,gj->j", sums, sums) * len(sums) / (len(sums) - 1))
    return np.append(spread / (np.abs(sample.resultant) + 1e-300), pack(errors.diagonal(), errors))
