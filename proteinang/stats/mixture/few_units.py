"""A correction of κ's sandwich error for a component that rests on few rows or clusters.

κ is about the inverse of a variance, so there it is biased upwards, and its linearised error is
too small. Refitting the mixture without each unit would be slow. Instead we jackknife the inverse
covariance of the component's sines, and see how that differs from its own linearisation.
"""

import numpy as np

from proteinang.stats.linalg import diagonal
from proteinang.stats.uncertainty import MAX_REFITS, cluster_sums, jackknife_se

RIDGE = 1e-9  # keeps the moments invertible when a unit holds all the spread in some direction


def kappa_correction(
    deviations: np.ndarray, masses: np.ndarray, units: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each angle, a factor on the error of κ, and the bias of log κ.

    Rows have `deviations` (n, p) from the component's mean, and these `masses` in it. The factor
    is infinite if κ hangs on one unit.
    """
    z = np.column_stack([np.ones(len(masses)), np.nan_to_num(np.sin(deviations))])
    weighted = z * (masses / masses.sum())[:, None]
    total = weighted.T @ z
    total += RIDGE * np.diag(total.diagonal() + RIDGE)
    heaviest = np.isin(units, np.argsort(np.bincount(units, masses))[-MAX_REFITS:])
    z, weighted, units = z[heaviest], weighted[heaviest], units[heaviest]
    own = np.stack([cluster_sums(weighted * column[:, None], units) for column in z.T], axis=1)
    shares, inverse = own[:, :1, 0], np.linalg.inv(total)

    exact = np.log((1 - shares) * diagonal(np.linalg.inv(total - own)) / inverse.diagonal())
    linear = diagonal(inverse @ own @ inverse) / inverse.diagonal() - shares
    if exact.max() > -np.log(RIDGE) / 2:
        return np.full(len(total) - 1, np.inf), np.zeros(len(total) - 1)
    # The sandwich already allows for the mass that leaves with each unit.
    scaled = (1 - shares) * exact
    factor = jackknife_se(scaled) / np.maximum(jackknife_se(linear), RIDGE)
    return np.maximum(factor, 1)[1:], (scaled - linear).sum(axis=0)[1:]
