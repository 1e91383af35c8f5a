"""Whether a sample has several modes that a fitted MvM does not describe."""

import numpy as np

from proteinang.stats.angles import TURN
from proteinang.stats.robust.sample import subsample
from proteinang.stats.uncertainty import cluster_covariance, t_quantile
from proteinang.stats.von_mises.model import MultivariateVonMises
from proteinang.stats.von_mises.system import largest_coupling

BINS, BANDWIDTH = 72, np.radians(12)  # parts two tight modes from about 45° apart
MOST_ROWS = 3000  # enough to show a mode of `LEAST_EXCESS` beyond doubt
VALLEY = 0.5  # the density must fall below this share of the second peak
LEAST_EXCESS = 0.04  # probability above the valley's level; less counts as a few outliers
FALSE_ALARM = 1e-4  # for one pair of places; the largest of a few dozen is tested
MOST_ANGLES_DRAWN = 20  # above this, drawing from a model with several peaks is slow
# Total variation between an angle's density in the sample and in the model. Three standard errors
# of an even split between two peaks are added to it.
TOLERATED = 0.1
OFFSETS = np.subtract.outer(np.arange(BINS), np.arange(BINS)) * TURN / BINS
KERNEL = np.exp((np.cos(OFFSETS) - 1) / BANDWIDTH**2)


def has_other_modes(
    model: MultivariateVonMises, theta: np.ndarray, weights: np.ndarray, units: np.ndarray
) -> bool:
    """True if some angle of `theta` (n, p) clearly has a second peak that `model` misses.

    The dip must be significant over the independent `units` (n,).
    """
    rows, p = subsample(len(theta), MOST_ROWS), theta.shape[1]
    weights, units = weights[rows], units[rows]
    bins, density = _densities(theta[rows], weights)
    order = (density.argmax(axis=1)[:, None] + np.arange(BINS)) % BINS
    around = np.take_along_axis(density, order, axis=1)  # from the highest peak, all the way round
    left = np.minimum.accumulate(around, axis=1)
    right = np.minimum.accumulate(around[:, ::-1], axis=1)[:, ::-1]
    saddle = np.maximum(left, right)  # the valley on the easier way to the highest peak
    excess = (around - saddle) * (saddle < VALLEY * around)
    for j in np.flatnonzero(excess.sum(axis=1) > LEAST_EXCESS).tolist():
        peak = excess[j].argmax()
        valley = np.argmax(around[j] == saddle[j, peak])
        dip = np.append(KERNEL[order[j, peak]] - KERNEL[order[j, valley]], 0)[bins[:, j]]
        mean = np.average(dip, weights=weights)
        variance, dof = cluster_covariance((weights * (dip - mean) / weights.sum())[:, None], units)
        is_real = mean > t_quantile(dof, 1 - FALSE_ALARM / p) * np.sqrt(variance[0, 0])
        if is_real and _misfit(model, j, density[j]) > TOLERATED + 1.5 / np.sqrt(dof):
            return True
    return False


def _densities(theta: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each angle's bin (n, p), `BINS` if missing, and its smoothed histogram (p, BINS)."""
    p = theta.shape[1]
    bins = np.nan_to_num(theta % TURN * (BINS / TURN) % BINS, nan=BINS).astype(int)
    counts = np.bincount((bins * p + np.arange(p)).ravel(), weights.repeat(p), (BINS + 1) * p)
    smooth = counts.reshape(-1, p)[:BINS].T @ KERNEL + 1e-300
    return bins, smooth / smooth.sum(axis=1, keepdims=True)


def _misfit(model: MultivariateVonMises, angle: int, density: np.ndarray) -> float:
    """The total variation from `density`. A strongly coupled MvM has two peaks of its own."""
    if not 1 < len(model.mu) <= MOST_ANGLES_DRAWN or largest_coupling(model.kappa, model.lam) < 1:
        return np.inf
    drawn = _densities(model.sample(MOST_ROWS, rng=0)[:, [angle]], np.ones(MOST_ROWS))[1]
    return np.abs(drawn - density).sum() / 2
