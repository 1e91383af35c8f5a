"""Standard errors of modes: a jackknife over clusters, to which the prior's error is added."""

import numpy as np

from proteinang.stats.angles import wrap
from proteinang.stats.linalg import outer
from proteinang.stats.result import StandardErrors
from proteinang.stats.robust.estimator import Estimate, Prior, estimate
from proteinang.stats.robust.model import ColumnMixtures
from proteinang.stats.robust.sample import ColumnSample
from proteinang.stats.uncertainty import jackknife_se

PRIOR_ERROR = 0.5  # how far a mode's log spread, or a correlation, strays from the typical one


def jackknife(
    fit: Estimate, weights: np.ndarray, folds: np.ndarray, n_folds: int, prior: Prior
) -> list[np.ndarray]:
    """The errors of μ, log κ, log spread and Λ of a batch, leaving out each fold in turn.

    The points are reassigned every time, since fixed robust weights would understate the errors.
    """
    refits = ColumnMixtures.join(
        [
            estimate(fit.grouping, weights * (folds != fold), prior, rounds=1).mixtures
            for fold in range(n_folds)
        ]
    )
    mu, log_kappa, log_spread, lam = (
        each.reshape(n_folds, -1, *each.shape[1:])
        for each in (refits.mu, np.log(refits.kappa), np.log(refits.normal_spread()), refits.lam)
    )
    return list(map(jackknife_se, (wrap(mu - fit.mixtures.mu), log_kappa, log_spread, lam)))


def with_prior_error(
    modes: ColumnMixtures,
    errors: list[np.ndarray],
    sample: ColumnSample,
    row: np.ndarray,
    folds: np.ndarray,
    n_clusters: np.ndarray,
    prior_count: float,
) -> tuple[StandardErrors, np.ndarray]:
    """The final errors and their degrees of freedom (M, p). `row` (N,) is each point's mode or −1.

    The jackknife cannot see the prior's error, which is added in proportion to the prior's share
    of the weight. Among two or three clusters the jackknife is also erratic. So a mean's variance
    is drawn towards the one that the mode's spread implies, and gains degrees of freedom.
    """
    count, assigned = folds.max() + 1, row >= 0
    cells = (row * count + folds)[assigned]
    mass = np.stack(
        [
            np.bincount(cells, sample.weight[assigned] * known, len(modes) * count)
            for known in np.isfinite(sample.theta[assigned]).T
        ],
        axis=1,
    ).reshape(len(modes), count, modes.mu.shape[1])
    present = np.count_nonzero(mass, axis=1)
    # The jackknife's factor (G − 1)/G is for the folds that are in the mode.
    factor = np.sqrt(np.where(present > 1, (1 - 1 / np.maximum(present, 1)), np.nan))
    factor /= np.sqrt(1 - 1 / max(count, 2))
    prior = PRIOR_ERROR * prior_count / (np.maximum(mass.sum(axis=1) - 1, 0) + prior_count)
    mu, log_kappa, log_spread, lam = errors
    root = np.sqrt(prior * modes.kappa)
    implied = modes.normal_spread() ** 2 / n_clusters[:, None]
    dof = present - 1 + prior_count
    se = StandardErrors(
        mu=np.sqrt(((present - 1) * (mu * factor) ** 2 + prior_count * implied) / dof),
        kappa=modes.kappa * np.hypot(log_kappa * factor, 2 * prior),
        lam=np.hypot(lam * np.sqrt(outer(factor, factor)), outer(root, root)),
        log_spread=np.hypot(log_spread * factor, prior),
    )
    return se, dof
