"""What a sample of angles can support, judged before any model is fitted."""

from dataclasses import dataclass

import numpy as np

from proteinang.stats import result
from proteinang.stats.von_mises.bessel import MAX_KAPPA, inverse_mean_resultant, log_i0
from proteinang.stats.von_mises.fitting.sample import Sample
from proteinang.stats.von_mises.matrix_free import weighted_sines

UNIFORM_DEVIANCE = 9.21  # χ² with two degrees of freedom, at the 1% level


@dataclass(frozen=True)
class Diagnosis:
    status: str
    kappa: np.ndarray  # of each angle alone
    resultant: np.ndarray  # mean resultant lengths
    together: np.ndarray  # (p, p) rows that have both angles

    @property
    def degenerate(self) -> bool:
        return self.status not in (result.OK, result.UNIFORM)


def diagnose(sample: Sample, regressors: int) -> Diagnosis:
    """`regressors` is the most angles that any one is regressed on without a prior."""
    (n, p), totals, weights = sample.s.shape, sample.totals, sample.weights
    together, mass = np.full((p, p), n), np.full(p, sample.total_weight)
    squares = np.full(p, weights @ weights)
    if sample.missing.any():
        seen = (~sample.missing).astype(np.float32)
        together = (seen.T @ seen).astype(int)
        mass, squares = mass - weights @ sample.missing, weights**2 @ seen
    if totals is not None:
        together, squares = together + totals.counts.sum(), squares + totals.square_weight
    observed, all_pairs = together.diagonal(), regressors == p - 1 > 0
    resultant = np.abs(sample.resultant) / np.where(observed > 0, mass, 1)
    kappa = inverse_mean_resultant(resultant)

    def smallest_variance() -> float:
        sines = weighted_sines(sample.centred[0], weights)
        sines += 0 if totals is None else totals.system(sample.mean)[3]
        return np.linalg.eigvalsh(sines)[0] / sample.total_weight

    if observed.min() < 2:
        status = result.TOO_FEW
    elif (1 - resultant < 0.5 / MAX_KAPPA).any():
        status = result.IDENTICAL
    elif observed.min() <= regressors + 1 or (all_pairs and together.min() < 3):
        status = result.TOO_FEW
    elif all_pairs and smallest_variance() < 0.5 / MAX_KAPPA:
        status = result.COLLINEAR
    elif (2 * mass**2 / squares * (kappa * resultant - log_i0(kappa)) < UNIFORM_DEVIANCE).any():
        status = result.UNIFORM
    else:
        status = result.OK
    return Diagnosis(status, kappa, resultant, together)
