"""Sandwich standard errors of a mixture, which allow for not knowing each row's component.

A component's parameters are its log weight, μ, κ and Λ. The weights are left free, and their sum
is subtracted from the log density, which has the same maximum and needs no constraint.
"""

from typing import NamedTuple

import numpy as np
import scipy

from proteinang.stats.linalg import diagonal, outer, with_diagonal
from proteinang.stats.mixture.components import (
    Components,
    Expected,
    Moments,
    harmonics,
    mean_gradient,
    moments,
    spread,
    statistics,
    tractable,
)
from proteinang.stats.mixture.em import expect, exponentiate
from proteinang.stats.mixture.observations import Rows, Sample
from proteinang.stats.result import StandardErrors
from proteinang.stats.sandwich import Sandwich
from proteinang.stats.uncertainty import cluster_sums, unit_blocks
from proteinang.stats.von_mises.system import pack, unpack

MOST_PARAMETERS = 4000  # the information matrix is dense
MOST_ROWS = 100_000  # for the curvature; every row enters the scatter
FEWEST_UNITS = 1.5  # effective clusters behind a component
STEP = 1e-3  # of central differences, relative to each parameter's scale; the error is its square
PRECISION = 1e-7  # of the statistics that are differenced


class Scatter(NamedTuple):
    scores: np.ndarray  # Σ ssᵀ over the weighted scores s of rows or clusters
    masses: np.ndarray  # Σ m² over their weights m in each component
    log_density: np.ndarray  # of each row


def unsupported(mixture: Components) -> StandardErrors:
    weights, mu, kappa, lam = (np.full(part.shape[1:], np.inf) for part in mixture)
    return StandardErrors(weights=weights, mu=mu, kappa=kappa, lam=with_diagonal(lam, 0))


def gradient_map(mixture: Components, expected: Expected) -> tuple[np.ndarray, np.ndarray]:
    """A component's score (R, K, d) as matrix (R, K, 2p², d) and offset, from its harmonics."""
    p = mixture.mu.shape[-1]
    unit: Moments = moments(np.eye(2 * p * p).view(complex))
    by_mean = mean_gradient(unit, mixture.kappa[..., None, :], mixture.lam[..., None, :, :])
    by_rest = np.broadcast_to(pack(unit.c, unit.ss), (*by_mean.shape[:-1], p * (p + 1) // 2))
    matrix = np.concatenate([0 * by_mean[..., :1], by_mean, by_rest], axis=-1)
    ones = np.ones_like(mixture.weights)[..., None]
    return matrix, np.concatenate([ones, 0 * mixture.mu, -pack(*expected[1:])], axis=-1)


def scatter(
    rows: Rows,
    weights: np.ndarray,
    mixture: Components,
    expected: Expected,
    codes: np.ndarray | None = None,
) -> Scatter:
    matrix, offset = (part[0] for part in gradient_map(mixture, expected))
    turn = harmonics(np.exp(-1j * mixture.mu[0]))
    # Rotating the map to each mean is cheaper than rotating every row.
    turned = np.ascontiguousarray(matrix.mT).view(complex) * turn.conj()[:, None]
    turned = np.concatenate([turned.view(float), offset[..., None]], axis=-1)
    size, count = offset.shape
    sandwich, log_density = Sandwich(), np.empty(len(weights))
    sums = np.zeros((0 if codes is None else codes.max() + 1, size * count))
    for index, (terms,), held in rows.blocks(mixture, expected.log_z):
        if held.ndim == 2:
            scores = turned @ held.T
        else:
            scores = matrix.mT @ held[0].view(float).mT + offset[..., None]
        shares, log_density[index] = exponentiate(terms)
        scores *= (terms * (weights[index] / shares))[:, None]
        scores = scores.reshape(size * count, -1).T
        if codes is None:
            sandwich.add(scores, weights[index])
        else:
            sums[np.unique(codes[index])] += cluster_sums(scores, codes[index])
    if codes is not None:
        sandwich.add(sums, np.bincount(codes, weights))
    centre = np.zeros(size * count)  # the score of the weights' sum, which is subtracted
    centre[::count] = mixture.weights[0]
    return Scatter(sandwich.scatter(centre), sandwich.squares.diagonal()[::count], log_density)


def own_curvature(
    sample: Sample, mixture: Components, expected: Expected, log_density: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Σ w f″/f for each component (K, d, d), by central differences of Σ w f′/f at fixed f.

    Also tells which components had a normaliser precise enough for that.
    """
    p = mixture.mu.shape[-1]
    width = np.sqrt(1 / diagonal(np.linalg.inv(spread(*expected[1:]))))[0]
    scale = outer(1 / width, 1 / width)
    steps = STEP * np.concatenate(
        [np.ones((len(width), 1)), width, pack(diagonal(scale), scale)], 1
    )
    columns, smooth = [], np.ones(len(width), dtype=bool)
    for column, direction in enumerate(np.eye(steps.shape[1])):
        shift = np.multiply.outer([1, -1], steps * direction)
        shifts = shift[..., 1 : p + 1], *unpack(shift[..., p + 1 :])
        weights, *others = mixture
        moved = Components(weights * np.exp(shift[..., 0]), *map(np.add, others, shifts))
        there, trusted = statistics(moved, PRECISION)
        smooth &= trusted.all(axis=0)
        there = there._replace(log_z=np.where(trusted, there.log_z, expected.log_z))
        sums = expect(sample, moved, there.log_z, log_totals=log_density)
        matrix, offset = gradient_map(moved, there)
        found = (sums.centred.view(float)[..., None, :] @ matrix)[..., 0, :]
        found += sums.mass[..., None] * offset
        columns.append((found[0] - found[1]) / (2 * steps[:, column, None]))
    blocks = np.stack(columns, axis=-1)
    return (blocks + blocks.mT) / 2, smooth


def standard_errors(
    sample: Sample,
    theta: np.ndarray,
    weights: np.ndarray,
    codes: np.ndarray | None,
    mixture: Components,
) -> tuple[StandardErrors, np.ndarray]:
    """The errors, and the effective number of units behind each component.

    Errors are infinite for components that the data do not fix; the others' take those as known.
    """
    size, p = mixture.mu.shape[1:]
    share, observations = mixture.weights[0], sample.size
    sample, expected = sample.thinned(MOST_ROWS), tractable(mixture)[1]
    information, _, log_density = scatter(sample, np.sqrt(sample.weights), mixture, expected)
    blocks, smooth = own_curvature(sample, mixture, expected, log_density)
    count, each = blocks.shape[-1], np.arange(size)
    information.reshape(size, count, size, count)[each, :, each] -= blocks
    # The scores had the weights' sum taken off; put back what that changes.
    information[::count, ::count] += np.diag(share) + np.outer(share, share)
    inverse, fixed = _invert(information, smooth & (share * observations > p + 2))
    inverse[::count] = (np.diag(share) - np.outer(share, share)) @ inverse[::count]

    weights, meat, squares = weights / weights.sum(), np.zeros_like(inverse), np.zeros(size)
    units = np.arange(len(theta)) if codes is None else codes
    for rows in unit_blocks(units, len(inverse) // 8 + 1):
        own = None if codes is None else np.unique(codes[rows], return_inverse=True)[1]
        part = scatter(Rows(theta[rows]), weights[rows], mixture, expected, own)
        meat, squares = meat + part.scores, squares + part.masses
    # A component that lies within one cluster has no scatter to be judged by.
    effective_units = share**2 / (squares + 1e-300)
    variance = ((inverse @ meat) * inverse).sum(axis=1).clip(0).reshape(size, count)
    variance *= (effective_units / np.maximum(effective_units - 1, 0.1))[:, None]
    se = np.where((fixed & (effective_units > FEWEST_UNITS))[:, None], np.sqrt(variance), np.inf)
    kappa, lam = unpack(se[:, p + 1 :])
    named = StandardErrors(weights=se[:, 0], mu=se[:, 1 : p + 1], kappa=kappa, lam=lam)
    return named, effective_units


def _invert(information: np.ndarray, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse over those `usable` components that keep it positive definite, and which."""
    scale = 1 / np.sqrt(np.abs(diagonal(information)) + 1e-100)
    scaled, count = information * outer(scale, scale), len(scale) // len(usable)
    inverse, usable = np.zeros_like(scaled), usable.copy()
    while usable.any():
        free = np.flatnonzero(np.repeat(usable, count))
        failed_at = scipy.linalg.lapack.dpotrf(scaled[np.ix_(free, free)])[1]
        if not failed_at:
            inverse[np.ix_(free, free)] = np.linalg.inv(scaled[np.ix_(free, free)])
            break
        usable[free[failed_at - 1] // count] = False
    return inverse * outer(scale, scale), usable
