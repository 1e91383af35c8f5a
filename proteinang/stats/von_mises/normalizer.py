"""The MvM's normaliser Z = ∫ exp(κ·cos θ + ½ sᵀΛs) dθ, by the cheapest method good enough."""

import warnings

import numpy as np

from proteinang.errors import UserError
from proteinang.stats.von_mises import quadrature
from proteinang.stats.von_mises.bessel import mean_square_sine
from proteinang.stats.von_mises.importance import Target, importance_sample
from proteinang.stats.von_mises.propagation import propagate
from proteinang.stats.von_mises.saddlepoint import saddlepoint
from proteinang.stats.von_mises.system import largest_coupling

TOLERANCE = 0.01  # nats, for up to seven angles; in proportion above that
MAX_GRID = 200_000  # quadrature nodes that cost about as much as importance sampling
MAX_REQUESTED_GRID = 20_000_000  # nodes; they are held at once, in about 2 GB
LEAST_RESULTANT = 0.01  # a uniform angle's circular spread is infinite; this caps it at 174°
SEVERAL_MODES = "method {!r} fails for a model with several modes; use 'importance'"


def tolerance(p: int) -> float:
    return TOLERANCE * max(p / 7, 1)


def integrate(
    kappa: np.ndarray, lam: np.ndarray, field: np.ndarray, moments: bool = False
) -> tuple[np.ndarray, ...]:
    """(log Z,) or (log Z, E cos, E sin sinᵀ) for a stack of models with a term field·sin θ."""
    p = kappa.shape[1]
    if p <= 2:
        return quadrature.integrate(kappa, lam, field, moments)
    # log Z is stationary at the fixed point, so it needs fewer rounds than the moments do.
    *statistics, error = propagate(kappa, lam, field, 1e-7 if moments else 3e-3)
    results = statistics[: 3 if moments else 1]
    for i in np.flatnonzero(error > tolerance(p)):
        model = kappa[i, None], lam[i, None], field[i, None]
        if int(quadrature.nodes_per_angle(*model)[0]) ** (p - 1) <= MAX_GRID:
            found = tuple(part[0] for part in quadrature.integrate(*model, moments))
        else:
            target = Target(kappa[i], lam[i], field[i])
            draws = importance_sample(target, np.random.default_rng(0))
            if (reached := min(draws.error, error[i])) > tolerance(p):
                warnings.warn(f"log Z of this model has an error of {reached:.2g}", stacklevel=2)
            if error[i] < draws.error:
                continue
            found = draws.statistics()
        for result, part in zip(results, found, strict=False):
            result[i] = part
    return tuple(results)


def over_batch(kappa: np.ndarray, lam: np.ndarray, moments: bool) -> tuple[np.ndarray, ...]:
    p = kappa.shape[-1]
    batch = np.broadcast_shapes(kappa.shape[:-1], lam.shape[:-2])
    kappa = np.broadcast_to(kappa, (*batch, p)).reshape(-1, p).astype(float)
    lam = np.broadcast_to(lam, (*batch, p, p)).reshape(-1, p, p).astype(float)
    # κ < 0 is the same model with that angle reflected to π − θ.
    results = integrate(np.abs(kappa), lam, np.zeros_like(kappa), moments)
    if moments:
        results[1][kappa < 0] *= -1
    return tuple(part.reshape(batch + part.shape[1:]) for part in results)


def log_normalizer(kappa: np.ndarray, lam: np.ndarray) -> np.ndarray:
    """log Z: to rounding for one or two angles, and to 0.01 nats for up to seven."""
    return over_batch(kappa, lam, moments=False)[0]


def expected_statistics(kappa: np.ndarray, lam: np.ndarray) -> tuple[np.ndarray, ...]:
    """log Z, E cos θ (..., p) and E sin θ sin θᵀ (..., p, p), about the mean."""
    return over_batch(kappa, lam, moments=True)


def circular_spread(kappa: np.ndarray, lam: np.ndarray) -> np.ndarray:
    """Each angle's circular standard deviation √(−2 log E cos) under MvM models.

    Parameters
    ----------
    kappa, lam : (..., p) and (..., p, p), as in `MultivariateVonMises`.

    Returns
    -------
    (..., p) in radians. In degrees, this is the `spread` of the workflow's tables.
    """
    cosines = expected_statistics(kappa, lam)[1]
    return np.sqrt(-2 * np.log(np.maximum(cosines, LEAST_RESULTANT)))


def by_method(kappa: np.ndarray, lam: np.ndarray, method: str) -> float:
    """One model's log Z by the method that a user names."""
    model = kappa[None], lam[None], np.zeros((1, len(kappa)))
    if method == "quadrature":
        if int(quadrature.nodes_per_angle(*model)[0]) ** (len(kappa) - 1) > MAX_REQUESTED_GRID:
            raise UserError("this model needs too many quadrature nodes; use method 'importance'")
        return float(quadrature.integrate(*model)[0][0])
    if method == "propagation":
        found = propagate(*model, 1e-7)
        if np.isinf(found.error[0]):
            raise UserError(SEVERAL_MODES.format(method))
        return float(found.log_z[0])
    if method == "saddlepoint":
        if largest_coupling(1 / mean_square_sine(kappa), lam) > 1:
            raise UserError(SEVERAL_MODES.format(method))
        return saddlepoint(kappa, lam)
    if method == "importance":
        return importance_sample(Target(kappa, lam, model[2][0]), np.random.default_rng(0)).log_z
    raise UserError(
        f"method must be auto, quadrature, propagation, saddlepoint or importance, not {method!r}"
    )
