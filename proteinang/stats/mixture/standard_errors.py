"""Sandwich standard errors of a mixture, which allow for not knowing each row's component.

A component's parameters are its log weight, μ, κ and Λ. The weights are left free, and their sum
is subtracted from the log density, which has the same maximum and needs no constraint.
"""

import numpy as np

from proteinang.stats.mixture.components import (
    Components,
    Expected,
    Moments,
    harmonics,
    mean_gradient,
    moments,
    spread,
    tractable,
)
from proteinang.stats.mixture.em import expect, exponentiate
from proteinang.stats.mixture.observations import Rows, Sample
from proteinang.stats.result import StandardErrors
from proteinang.stats.uncertainty import cluster_sums
from proteinang.stats.von_mises.system import diagonal, outer, pack, unpack, with_diagonal

MOST_PARAMETERS = 4000  # the information matrix is dense
MOST_ROWS = 100_000  # for the curvature; every row enters the scatter
STEP = 1e-4
TIGHT = 1e-9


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
    ones = np.ones_like(mixture.log_weights)[..., None]
    return matrix, np.concatenate([ones, 0 * mixture.mu, -pack(*expected[1:])], axis=-1)


def scatter(
    rows: Rows,
    weights: np.ndarray,
    mixture: Components,
    expected: Expected,
    codes: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Σ ssᵀ of the weighted scores s of rows or clusters, and each row's log density."""
    matrix, offset = (part[0] for part in gradient_map(mixture, expected))
    turn = harmonics(np.exp(-1j * mixture.mu[0]))
    # Turning the map to each mean once spares turning every row.
    turned = np.ascontiguousarray(matrix.mT).view(complex) * turn.conj()[:, None]
    turned = np.concatenate([turned.view(float), offset[..., None]], axis=-1)
    total, log_density = np.zeros((offset.size, offset.size)), np.empty(len(weights))
    sums = np.zeros((0 if codes is None else codes.max() + 1, offset.size))
    for index, (terms,), held in rows.blocks(mixture, expected.log_z):
        if held.ndim == 2:
            scores = turned @ held.T
        else:
            scores = matrix.mT @ held[0].view(float).mT + offset[..., None]
        shares, log_density[index] = exponentiate(terms)
        scores *= (terms / shares)[:, None]
        scores[:, 0] -= np.exp(mixture.log_weights[0])[:, None]
        scores = scores.reshape(offset.size, -1)
        scores *= weights[index]
        if codes is None:
            total += scores @ scores.T
        else:
            sums[np.unique(codes[index])] += cluster_sums(scores.T, codes[index])
    return total + sums.T @ sums, log_density


def own_curvature(
    sample: Sample, mixture: Components, expected: Expected, log_density: np.ndarray
) -> np.ndarray:
    """Σ w f″/f for each component (K, d, d), by central differences of Σ w f′/f at fixed f."""
    p = mixture.mu.shape[-1]
    width = np.sqrt(1 / diagonal(np.linalg.inv(spread(*expected[1:]))))[0]
    scale = outer(1 / width, 1 / width)
    steps = STEP * np.concatenate(
        [np.ones((len(width), 1)), width, pack(diagonal(scale), scale)], 1
    )
    columns = []
    for column, direction in enumerate(np.eye(steps.shape[1])):
        shift = np.multiply.outer([1, -1], steps * direction)
        shifts = shift[..., 0], shift[..., 1 : p + 1], *unpack(shift[..., p + 1 :])
        moved = Components(*map(np.add, mixture, shifts))
        there = tractable(moved.kappa, moved.lam, TIGHT)[1]
        sums = expect(sample, moved, there.log_z, log_totals=log_density)
        matrix, offset = gradient_map(moved, there)
        found = (sums.centred.view(float)[..., None, :] @ matrix)[..., 0, :]
        found += sums.mass[..., None] * offset
        columns.append((found[0] - found[1]) / (2 * steps[:, column, None]))
    blocks = np.stack(columns, axis=-1)
    return (blocks + blocks.mT) / 2


def standard_errors(
    sample: Sample,
    theta: np.ndarray,
    weights: np.ndarray,
    codes: np.ndarray | None,
    mixture: Components,
) -> StandardErrors | None:
    """None if the likelihood has no strict maximum here, so that the parameters are not fixed."""
    size, p = mixture.mu.shape[1:]
    share, sample = np.exp(mixture.log_weights[0]), sample.thinned(MOST_ROWS)
    expected = tractable(mixture.kappa, mixture.lam, TIGHT)[1]
    information, log_density = scatter(sample, np.sqrt(sample.weights), mixture, expected)
    blocks = own_curvature(sample, mixture, expected, log_density)
    # The scores had the weights' sum taken off; put back what that changes.
    count = blocks.shape[-1]
    information[::count, ::count] += np.diag(share) + np.outer(share, share)
    each = np.arange(size)
    information.reshape(size, count, size, count)[each, :, each] -= blocks
    scale = 1 / np.sqrt(np.abs(diagonal(information)) + 1e-300)
    try:
        np.linalg.cholesky(information * outer(scale, scale))
    except np.linalg.LinAlgError:
        return None
    inverse = np.linalg.inv(information * outer(scale, scale)) * outer(scale, scale)
    inverse[::count] = (np.diag(share) - np.outer(share, share)) @ inverse[::count]
    meat = scatter(Rows(theta), weights / weights.sum(), mixture, expected, codes)[0]
    units = len(theta) if codes is None else codes.max() + 1
    variance = ((inverse @ meat) * inverse).sum(axis=1).clip(0) * units / (units - 1)
    se = np.sqrt(variance).reshape(size, count)
    kappa, lam = unpack(se[:, p + 1 :])
    return StandardErrors(weights=se[:, 0], mu=se[:, 1 : p + 1], kappa=kappa, lam=lam)
