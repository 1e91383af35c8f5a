"""First groupings of each column's residues, and the spread that is typical of the family."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from proteinang.family.torsions import SEED_POOL, Block
from proteinang.stats.von_mises.system import diagonal, outer

DEFAULT_VARIANCE = np.radians(10) ** 2  # until some position has two residues close together
LEAST_VARIANCE = np.radians(1) ** 2
ROBUSTNESS = 3  # a group this many times as broad as the typical one counts about half


@dataclass(frozen=True)
class Grouping:
    """Groups of a block's residues; `rows` (M,) are their columns in the block, rising.

    `share` (M, n) is each residue's responsibility. `core` is the same, but with that of the
    group's tail discounted by the tail's precision.
    """

    block: Block
    rows: np.ndarray
    share: np.ndarray
    core: np.ndarray

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.block.sin[self.rows], self.block.cos[self.rows], self.block.known[self.rows]

    @cached_property
    def layers(self) -> list[np.ndarray]:
        """Every column's first group, then every second one, and so on."""
        rank = np.arange(len(self.rows)) - np.searchsorted(self.rows, self.rows)
        return [np.flatnonzero(rank == layer) for layer in range(rank.max() + 1)]


def centre(
    sin: np.ndarray, cos: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Circular means (M, p), and the sines and cosines (M, p, n) about them."""
    mu = np.arctan2(sin @ weights[..., None], cos @ weights[..., None])
    sin_mu, cos_mu = np.sin(mu), np.cos(mu)
    s, c = sin * cos_mu, cos * cos_mu
    s -= cos * sin_mu
    c += sin * sin_mu
    return mu[..., 0].astype(float), s, c


def find_seeds(block: Block, weights: np.ndarray, most: int) -> Grouping:
    """Again and again, group the free residue that has most free neighbours with them."""
    neighbours = block.neighbours.astype(np.float32)
    # A residue that lacks angles is near to more residues, but says less about the group.
    merit = block.known[:, :, :SEED_POOL].mean(axis=1) ** 4
    free, rows = weights.copy(), np.arange(len(weights))
    found_rows, found = [], []
    for _ in range(most):
        pool = free[:, :SEED_POOL]
        crowd = (neighbours @ pool[..., None])[..., 0] * merit * (pool > 0)
        rows = np.flatnonzero(crowd.any(axis=1))
        seeds = block.features[rows, :, crowd[rows].argmax(axis=1)][..., None]
        near = block.distances(seeds, rows, free.shape[1])[:, 0] < block.reach
        found_rows.append(rows)
        found.append(near & (free[rows] > 0))
        free[rows] *= ~near
        if not free.any():
            break
    rows = np.concatenate(found_rows)
    order = np.argsort(rows, kind="stable")
    share = np.concatenate(found)[order].astype(np.float32)
    return Grouping(block, rows[order], share, share)


def typical_covariance(seeds: list[Grouping], weights: list[np.ndarray]) -> np.ndarray:
    """A robust mean of the groups' covariances, which learns correlations such as α with γ."""
    parts = [_scatter(group, each[group.rows]) for group, each in zip(seeds, weights, strict=True)]
    covariance, votes = map(np.concatenate, zip(*parts, strict=True))
    p = votes.shape[1]
    used = votes.any(axis=1)
    if not used.any():
        return DEFAULT_VARIANCE * np.eye(p)
    covariance, votes = covariance[used], votes[used]
    variances, angles = diagonal(covariance), np.count_nonzero(votes, axis=1)
    start = max(np.median(variances.sum(axis=1) / angles), LEAST_VARIANCE) * np.eye(p)
    covariance = covariance * outer(np.sqrt(votes), np.sqrt(votes))
    unit = 1 / np.sqrt(votes.sum(axis=0) + 1)
    typical = start
    for _ in range(2):
        breadth = variances @ (1 / diagonal(typical)) / angles
        trust = (1 + ROBUSTNESS) / (breadth + ROBUSTNESS)
        typical = (np.tensordot(trust, covariance, 1) + start) * outer(unit, unit)
    return typical + np.diag(np.maximum(LEAST_VARIANCE - diagonal(typical), 0))


def _scatter(group: Grouping, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's covariance (M, p, p), and how much each angle's variance is worth (M, p)."""
    sin, cos, known = group.arrays
    weights = group.share * weights
    _, sin, _ = centre(sin, cos, weights)
    total, squares = ((known @ w[..., None])[..., 0].astype(float) for w in (weights, weights**2))
    dof = total - squares / np.maximum(total, 1e-30)
    dof[dof < 1e-3 * total] = 0
    unit = (dof > 0) / np.sqrt(np.maximum(dof, 1e-30))
    # The chains or models of one entry agree more closely than entries do, so they get no vote.
    beyond_one = np.clip(total - 1 - 1e-3, 0, dof)
    return (sin * weights[:, None]) @ sin.mT * outer(unit, unit), beyond_one / (beyond_one + 2)
