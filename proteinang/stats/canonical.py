"""From the one score matching solve to a fitted model, for families with few parameters."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri

from proteinang.errors import UserError
from proteinang.stats import result
from proteinang.stats.angles import wrap
from proteinang.stats.result import Fit, StandardErrors
from proteinang.stats.score_matching import fit_exponential_family
from proteinang.stats.uncertainty import cluster_covariance, usable_sample
from proteinang.stats.von_mises.bessel import MAX_KAPPA

Model = TypeVar("Model")
Terms = tuple[np.ndarray, np.ndarray]  # gradients (..., n, m, q) and Laplacians (..., n, m)

MOST_NUMBERS = 2e8  # in the array of gradients: 1.6 GB
MOST_STATISTICS = 2000  # W is dense, and its inverse costs the cube of this
NOT_IDENTIFIED = "parameters not identified"


def effective_size(weights: np.ndarray) -> float:
    relative = weights / weights.max()
    return float(relative.sum() ** 2 / (relative @ relative))


def complete_rows(
    x: ArrayLike, weights: ArrayLike | None, clusters: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points, weights and units of those rows that have weight and no NaN."""
    points, mass, units = usable_sample(x, weights, clusters, time_series=False)
    kept = ~np.isnan(points).any(axis=1)
    if not kept.any():
        raise UserError("there is no complete observation with a weight above 0")
    return points[kept], mass[kept], units[kept]


def check_size(n: int, statistics: int, dimensions: int) -> None:
    if n * statistics * dimensions > MOST_NUMBERS or statistics > MOST_STATISTICS:
        raise UserError(
            f"{n} observations × {statistics} parameters × {dimensions} dimensions is too large: "
            f"the limits are {MOST_NUMBERS:.0e} in all and {MOST_STATISTICS} parameters"
        )


def fit_canonical(
    family: Callable[..., Model],
    parameters: Callable[[np.ndarray], dict[str, Any]],
    terms: Terms,
    weights: np.ndarray,
    units: np.ndarray,
    status: str | None,
    angles: tuple[str, ...] = (),
) -> Fit[Model]:
    """Solve for π, and carry its sandwich covariance over to `parameters(π)` by the delta method.

    `status` tells of a degenerate sample; `angles` names those parameters that wrap.
    """
    natural, covariance, dof = fit_exponential_family(*terms, weights, units)
    largest = np.abs(natural).max()
    if largest > MAX_KAPPA:
        natural, status = natural * MAX_KAPPA / largest, status or NOT_IDENTIFIED
    status = status or result.shortage(dof + 1, time_series=False)
    estimate = parameters(natural)
    if status:
        se = {name: np.full(np.shape(value), np.inf)[()] for name, value in estimate.items()}
        return Fit(family(**estimate), StandardErrors(se), status, dof)
    # Short steps along the covariance's own axes, each a fixed fraction of a standard error.
    values, axes = np.linalg.eigh(covariance)
    fraction, se = 1e-4, {name: np.zeros(np.shape(value)) for name, value in estimate.items()}
    for step in (fraction * axes * np.sqrt(values.clip(0))).T:
        for name, moved in parameters(natural + step).items():
            change = moved - estimate[name]
            se[name] = np.hypot(se[name], (wrap(change) if name in angles else change) / fraction)
    return Fit(family(**estimate), StandardErrors(se), result.OK, dof)


def degeneracy(points: np.ndarray, fewest: int) -> str | None:
    """The status of a sample with under `fewest` distinct points."""
    if len(points) < 2:
        return result.TOO_FEW
    remaining = points
    for found in range(1, fewest):
        remaining = remaining[np.abs(remaining - remaining[0]).max(axis=1) > 1e-12]
        if not len(remaining):
            return result.IDENTICAL if found == 1 else result.TOO_FEW
    return None


def against_uniform(log_ratios: np.ndarray, weights: np.ndarray, parameters: int) -> str:
    """A status from the log ratio of a fitted density to the uniform at each observation.

    Score matching sees a density only near the data, so it can put a far higher peak elsewhere.
    """
    deviance = 2 * np.average(log_ratios, weights=weights) * effective_size(weights)
    threshold = chdtri(parameters, 0.01)
    if deviance < -threshold:
        return NOT_IDENTIFIED
    return result.UNIFORM if deviance < threshold else result.OK


def direction_se(across: np.ndarray, length: np.ndarray | float, units: np.ndarray) -> np.ndarray:
    """The error of a mean direction, from the weighted parts (n, q) that lie across it."""
    variance = cluster_covariance(across, units)[0].diagonal()
    return np.sqrt(variance.clip(0)) / np.maximum(length, 1e-100)
