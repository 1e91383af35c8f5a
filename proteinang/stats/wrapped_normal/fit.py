"""Fits of a wrapped normal, by trigonometric moments or by maximum likelihood."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from proteinang.stats import result
from proteinang.stats.angles import circular_mean, missing_patterns, sin_cos, warn_if_degrees, wrap
from proteinang.stats.linalg import outer, parameter_index, with_diagonal
from proteinang.stats.result import Fit, StandardErrors, check_method, jackknife_bias, shortage
from proteinang.stats.sandwich import Sandwich
from proteinang.stats.score_matching import regularised
from proteinang.stats.uncertainty import (
    cluster_sums,
    jackknife_se,
    needs_jackknife,
    unit_blocks,
    usable_sample,
)
from proteinang.stats.von_mises.bessel import MAX_KAPPA
from proteinang.stats.von_mises.fitting.diagnosis import diagnose
from proteinang.stats.von_mises.fitting.sample import Sample
from proteinang.stats.von_mises.system import pack
from proteinang.stats.wrapped_normal.model import WrappedNormal
from proteinang.stats.wrapped_normal.moments import SMALLEST_RESULTANT, moment_covariance
from proteinang.stats.wrapped_normal.windings import Windings, chunks, windings

# The moments have p²/2 errors to find, and the likelihood a sum over windings that grows
# exponentially.
MAX_ANGLES = {"moments": 300, "mle": 12}
EM_ROUNDS = 300  # after which a fit is called not converged
BROADEST_START = 4.0  # EM crawls down from a larger variance, through many windings
NOT_POSITIVE_DEFINITE = "moments not positive definite"

Estimate = tuple[np.ndarray, np.ndarray]  # μ and S


def repaired(cov: np.ndarray) -> tuple[np.ndarray, bool]:
    """`cov` with its correlations shrunk, if they must be, and whether they were left alone."""
    variance = np.maximum(cov.diagonal(), 1 / MAX_KAPPA)
    smallest = np.linalg.eigvalsh(with_diagonal(cov, 0) / np.sqrt(outer(variance, variance)))[0]
    sound = smallest > -1 + 1e-9
    return with_diagonal(cov if sound else cov * 0.99 / -smallest, variance), sound


def by_moments(theta: np.ndarray, weights: np.ndarray) -> Estimate:
    mu = circular_mean(theta, weights)
    return mu, moment_covariance(theta, mu, weights)


def moment_errors(theta: np.ndarray, weights: np.ndarray, units: np.ndarray) -> np.ndarray:
    """The delta method, allowing for the error of μ."""
    p = theta.shape[1]
    s, c = sin_cos(theta - circular_mean(theta, weights))
    seen = np.isfinite(theta).astype(float)
    totals = (seen.T * weights) @ seen
    cosines = np.maximum(weights @ c / totals.diagonal(), SMALLEST_RESULTANT)
    sines, mixed = ((part.T * weights) @ s / totals for part in (s, c))
    j, k = np.triu_indices(p, 1)
    slope = 1 / np.hypot(cosines[j] * cosines[k], sines[j, k])
    sandwich = Sandwich(diagonal=True)
    for rows in unit_blocks(units, p * (p + 3) // 2):
        sin, has, scale = s[rows], seen[rows], totals.diagonal() * cosines
        mu, log_cosine = sin / scale, (c[rows] - has * cosines) / scale
        product = (sin[:, j] * sin[:, k] - has[:, j] * has[:, k] * sines[j, k]) / totals[j, k]
        product -= mixed[j, k] * mu[:, j] + mixed[k, j] * mu[:, k]
        product -= sines[j, k] * (log_cosine[:, j] + log_cosine[:, k])
        influence = np.hstack([mu, -2 * log_cosine, slope * product]) * weights[rows, None]
        sandwich.add(cluster_sums(influence, units[rows]))
    return sandwich.standard_errors()


def posteriors(
    theta: np.ndarray, mu: np.ndarray, cov: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, Windings]]:
    """Rows that have the same angles: their indices, those angles, S⁻¹ for them, and windings."""
    for rows, seen in missing_patterns(theta):
        delta, block = (theta[rows] - mu)[:, seen], cov[np.ix_(seen, seen)]
        inverse, pieces = np.linalg.inv(block), chunks(delta, block)
        for part, piece in zip(np.array_split(rows, len(pieces)), pieces, strict=True):
            yield part, np.flatnonzero(seen), inverse, windings(piece, block)


def gradient(
    theta: np.ndarray, weights: np.ndarray, mu: np.ndarray, cov: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The mean log likelihood, its gradient in μ, and twice its gradient in S."""
    value, first, second = 0.0, np.zeros_like(mu), np.zeros_like(cov)
    for rows, seen, inverse, terms in posteriors(theta, mu, cov):
        log_density, shares = terms.posterior()
        mass, pulls = shares * weights[rows][terms.point], terms.unwrapped @ inverse
        value += weights[rows] @ log_density
        first[seen] += mass @ pulls
        second[np.ix_(seen, seen)] += (pulls.T * mass) @ pulls - mass.sum() * inverse
    return value / weights.sum(), first / weights.sum(), second / weights.sum()


def by_likelihood(theta: np.ndarray, weights: np.ndarray, start: Estimate) -> tuple[Estimate, bool]:
    """EM over windings and missing angles, with steps that lengthen while they keep gaining."""
    (mu, cov), stride = start, 1.0
    value, first, second = gradient(theta, weights, mu, cov)
    for _ in range(EM_ROUNDS):
        shift = cov @ first
        change = cov @ second @ cov - outer(shift, shift)
        change = (change + change.T) / 2
        if stride * (first @ shift + np.vdot(second, change) / 2) < 1e-11:
            return (mu + shift, cov + change), True
        # Keep the variance along every direction within a factor of two, unless EM itself asks.
        relative = np.linalg.eigvals(np.linalg.solve(cov, change)).real
        stride = max(min(stride, 0.5 / np.abs(relative).max(initial=1e-30)), 1)
        trial = mu + stride * shift, cov + stride * change
        found = gradient(theta, weights, *trial)
        if found[0] >= value or stride == 1:
            (mu, cov), (value, first, second), stride = trial, found, stride * 2
        else:
            stride = 1.0
    return (mu, cov), False


def likelihood_errors(
    theta: np.ndarray, weights: np.ndarray, units: np.ndarray, mu: np.ndarray, cov: np.ndarray
) -> np.ndarray:
    """The sandwich, with the observed information by Louis's identity."""
    p = len(mu)
    basis = (parameter_index(p) == np.arange(p * (p + 1) // 2)[:, None, None]).astype(float)
    size = p + len(basis)
    scores, information = np.zeros((len(theta), size)), np.zeros((size, size))
    for rows, seen, inverse, terms in posteriors(theta, mu, cov):
        precision, pulls = np.zeros((p, p)), np.zeros((len(terms.point), p))
        precision[np.ix_(seen, seen)], pulls[:, seen] = inverse, terms.unwrapped @ inverse
        shares = terms.posterior()[1]
        mass = shares * weights[rows][terms.point]
        j, k = np.triu_indices(p, 1)
        spread = (pulls**2 - precision.diagonal()) / 2, pulls[:, j] * pulls[:, k] - precision[j, k]
        each = np.hstack([pulls, *spread])
        scores[rows] = np.add.reduceat(each * shares[:, None], terms.starts)
        information += (scores[rows].T * weights[rows]) @ scores[rows] - (each.T * mass) @ each
        mixed = basis @ (mass @ pulls) @ precision
        curved = precision @ basis @ ((pulls.T * mass) @ pulls - mass.sum() * precision / 2)
        curved = np.einsum("ajk,bkj->ab", basis, curved)
        information += np.block([[mass.sum() * precision, mixed.T], [mixed, curved]])
    sums = cluster_sums(scores * weights[:, None], units)
    influence = np.linalg.solve(regularised(information), sums.T).T
    return Sandwich(diagonal=True).add(influence).standard_errors()


def errors(
    theta: np.ndarray, weights: np.ndarray, units: np.ndarray, estimate: Estimate, method: str
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    labels, p = np.unique(units), theta.shape[1]
    if not needs_jackknife(weights, units):
        if method == "mle":
            return likelihood_errors(theta, weights, units, *estimate), {}
        return moment_errors(theta, weights, units), {}
    refits = np.empty((len(labels), p * (p + 3) // 2))
    for refit, label in zip(refits, labels, strict=True):
        rest = theta[units != label], weights[units != label]
        if diagnose(Sample.of(*rest, units[units != label]), p - 1).degenerate:
            return np.full_like(refit, np.inf), {}
        mu, cov = by_likelihood(*rest, estimate)[0] if method == "mle" else by_moments(*rest)
        refit[:] = np.append(wrap(mu - estimate[0]), pack(cov.diagonal(), cov))
    covs = refits[:, p + parameter_index(p)]
    return jackknife_se(refits), jackknife_bias("cov", estimate[1], covs)


def fit(
    theta: ArrayLike,
    method: str,
    weights: ArrayLike | None,
    clusters: ArrayLike | None,
    time_series: bool,
) -> Fit[WrappedNormal]:
    angles, mass, units = usable_sample(theta, weights, clusters, time_series)
    p, count = angles.shape[1], len(np.unique(units))
    warn_if_degrees(angles)
    mass = mass / (mass.max(initial=0) or 1)  # Boltzmann weights can be too small to square
    check_method(method, p, MAX_ANGLES)
    diagnosis = diagnose(Sample.of(angles, mass, units), p - 1)
    mu, cov = by_moments(angles, mass)
    cov, sound = repaired(cov)
    status = diagnosis.status
    if status == result.OK and method == "mle":
        scale = np.minimum(np.sqrt(BROADEST_START / cov.diagonal()), 1)
        (mu, cov), converged = by_likelihood(angles, mass, (mu, cov * outer(scale, scale)))
        status = status if converged else result.NOT_CONVERGED
    elif status == result.OK and not sound:
        status = NOT_POSITIVE_DEFINITE

    se = np.full(p * (p + 3) // 2, np.inf)
    bias: dict[str, np.ndarray] = {}
    if status == result.OK:
        status = shortage(count, time_series) or status
    if status == result.OK:
        se, bias = errors(angles, mass, units, (mu, cov), method)
        status = status if np.isfinite(se).all() else result.TOO_FEW
    named = StandardErrors(mu=se[:p], cov=se[p:][parameter_index(p)])
    return Fit(WrappedNormal(mu, cov), named, status, max(count - 1, 0), bias=bias)
