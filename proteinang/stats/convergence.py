"""How much a simulation has seen of each angle: effective sample size and R-hat."""

from typing import NamedTuple

import numpy as np

from proteinang.stats.populations import circular_sums
from proteinang.stats.units import Units


class Convergence(NamedTuple):
    """Each is (columns, angles), and NaN for an angle that was not observed."""

    n_eff: np.ndarray
    r_hat: np.ndarray


def convergence(theta: np.ndarray, units: Units, weights: np.ndarray) -> Convergence:
    """Both measures treat an angle as the point (cos θ, sin θ).

    `n_eff` is the number of independent frames whose mean would be as precise as the simulation's.
    `r_hat` is Gelman and Rubin's statistic over the halves of all replicas: the spread of all
    frames over that within a half. It is 1 when they agree.

    Parameters
    ----------
    theta : (frames, columns, angles) in radians; NaN is missing.
    units : the replicas, and the frames' order.
    weights : (frames,).
    """
    sin, cos, mass = circular_sums(theta, units, weights)
    total = np.where(mass.any(axis=0), mass.sum(axis=0), np.nan)
    spread, error = np.ones(total.shape), np.zeros(total.shape)
    for sums in (sin, cos):
        mean = sums.sum(axis=0) / total
        spread -= mean**2
        error += units.variance(np.nan_to_num((sums - mass * mean) / total), mass)[0]
    spread = np.maximum(spread, 1e-12)
    frames = np.isfinite(theta).sum(axis=0)
    n_eff = np.clip(spread / np.maximum(error, 1e-30), 1, np.maximum(frames, 1))

    halves = Units.of(2 * units.unit + units.stretch(2))
    sin, cos, mass = circular_sums(theta, halves, weights)
    within = (mass - (sin**2 + cos**2) / np.maximum(mass, 1e-300)).sum(axis=0) / total
    count = np.count_nonzero(mass, axis=0)
    between = np.maximum(spread - within, 0) * count / np.maximum(count - 1, 1)
    # Independent frames would show a variance of `within` over their number between the halves.
    excess = between / np.maximum(within, 1e-12) - count / np.maximum(frames, 1)
    return Convergence(n_eff, np.sqrt(1 + np.maximum(excess, 0)))


def effective_sizes(theta: np.ndarray, units: Units, weights: np.ndarray) -> np.ndarray:
    """(columns,) the effective sample size in each column of `theta` (n, columns, angles).

    In a simulation that is the least `convergence(...).n_eff` of the column's angles. Otherwise it
    is the total of the `weights` (n,) of the observations that have any of them.
    """
    if not units.is_series:
        return weights @ np.isfinite(theta).any(axis=2)
    return np.nan_to_num(np.fmin.reduce(convergence(theta, units, weights).n_eff, axis=1))
