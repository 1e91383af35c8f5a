"""The MvM's log density, with missing angles integrated out."""

import numpy as np

from proteinang.stats.angles import sin_cos
from proteinang.stats.von_mises.normalizer import integrate, log_normalizer
from proteinang.stats.von_mises.system import exponent


def missing_integral(
    s: np.ndarray, missing: np.ndarray, kappa: np.ndarray, lam: np.ndarray
) -> np.ndarray:
    """The log integral over the `missing` angles of rows (R, p), each with its own model.

    Add it to `exponent`. The sines `s` of missing angles must be 0.
    """
    field = np.einsum("rjk,rk->rj", lam, s)
    counts = missing.sum(axis=1)
    result = np.zeros(len(s))
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)[:, None]
        columns = np.nonzero(missing[rows[:, 0]])[1].reshape(-1, count)
        among = lam[rows[..., None], columns[:, :, None], columns[:, None, :]]
        result[rows[:, 0]] = integrate(kappa[rows, columns], among, field[rows, columns])[0]
    return result


def log_density(
    theta: np.ndarray,
    mu: np.ndarray,
    kappa: np.ndarray,
    lam: np.ndarray,
    log_z: np.ndarray | None = None,
) -> np.ndarray:
    """Log densities (..., n) of the observed angles of `theta` (..., n, p); 0 if none is."""
    log_z = log_normalizer(kappa, lam) if log_z is None else np.asarray(log_z)
    s, c = sin_cos(theta - mu[..., None, :])
    result = exponent(s, c, kappa, lam) - log_z[..., None]
    missing = np.isnan(theta)
    if missing.any():
        p, empty = theta.shape[-1], missing.all(axis=-1)
        rows = np.nonzero(np.broadcast_to(missing.any(axis=-1) & ~empty, result.shape))

        def per_row(values: np.ndarray, *shape: int) -> np.ndarray:
            return np.broadcast_to(values, result.shape + shape)[rows]

        result[rows] += missing_integral(
            per_row(s, p),
            per_row(missing, p),
            per_row(kappa[..., None, :], p).astype(float),
            per_row(lam[..., None, :, :], p, p).astype(float),
        )
        result = np.where(empty, 0, result)
    return result
