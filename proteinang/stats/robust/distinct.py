"""Which groups of points are distinct modes: close groups are merged, and strays dropped."""

import numpy as np

from proteinang.stats.angles import wrap
from proteinang.stats.linalg import runs
from proteinang.stats.robust.estimator import Estimate, Prior, estimate
from proteinang.stats.robust.sample import SEED_POOL
from proteinang.stats.robust.seeds import Grouping, find_seeds

# Two modes must differ in some angle by both of these. Less than 40° is not another conformation,
# and at twice the sum of their spreads the density between two equal modes falls to a quarter.
LEAST_SEPARATION, SEPARATION_SPREADS = np.radians(40), 2
MERGES = 3  # rounds; each refit widens the merged groups, which may then take in more neighbours
LEAST_POPULATION = 0.01  # rarer states cannot be told from strays among a few thousand points
FEWEST_POINTS = 10  # that make a mode although they all come from one cluster


def distinct_groups(
    seeds: Grouping, weights: np.ndarray, clusters: np.ndarray, prior: Prior, most: int
) -> Grouping:
    """At most `most` modes for each column of a batch. `weights` and `clusters` are (C, n)."""
    fit = _merge(seeds, weights, prior)
    kept = _supported(fit, weights, clusters, most)
    # A rare state may have no point among the few that were tried as seeds.
    if weights.shape[1] > SEED_POOL and (more := _with_overlooked(fit, kept, weights, most)):
        fit = _merge(more, weights, prior)
        kept = _supported(fit, weights, clusters, most)
    return fit.grouping[kept]


def _merge(start: Grouping, weights: np.ndarray, prior: Prior) -> Estimate:
    fit = estimate(start, weights, prior, rounds=1)
    for _ in range(MERGES):
        fit = estimate(_joined(fit), weights, prior, rounds=1)
    return fit


def _joined(fit: Estimate) -> Grouping:
    """Join each group to the nearest larger one, unless some angle sets the two well apart.

    Only the smaller group moves, so a thin bridge between two states does not fuse them.
    """
    order = fit.mixtures.order()
    found = fit.mixtures[order]
    rank = found.rank()
    small, large = np.repeat(np.arange(len(found)), rank), runs(np.arange(len(found)) - rank, rank)
    spread = found.normal_spread()
    needed = np.maximum(SEPARATION_SPREADS * (spread[small] + spread[large]), LEAST_SEPARATION)
    apart = np.abs(wrap(found.mu[small] - found.mu[large])) / needed
    apart = (apart * (found.observed[small] & found.observed[large])).max(axis=1)
    close = np.flatnonzero(apart < 1)
    close = close[np.lexsort((apart[close], small[close]))]
    movers, first = np.unique(small[close], return_index=True)
    parent = np.arange(len(found))
    parent[movers] = large[close[first]]
    while (parent[parent] != parent).any():
        parent = parent[parent]
    by_parent = np.argsort(parent, kind="stable")
    starts, order = np.flatnonzero(np.diff(parent[by_parent], prepend=-1)), order[by_parent]
    old = fit.grouping
    share, core = (np.add.reduceat(part[order], starts) for part in (old.share, old.core))
    return Grouping(old.batch, old.rows[order[starts]], share, core)


def _supported(fit: Estimate, weights: np.ndarray, clusters: np.ndarray, most: int) -> np.ndarray:
    """The groups that count as modes: each column's largest, and others with enough evidence."""
    members, rows = fit.members(), fit.grouping.rows
    highest = np.where(members, clusters[rows], -1).max(axis=1)
    in_two_clusters = (members & (clusters[rows] != highest[:, None])).any(axis=1)
    common = fit.count >= LEAST_POPULATION * weights.sum(axis=1)[rows]
    count = members.sum(axis=1)
    # Two strays are merged when they are merely near; to be a state they must be neighbours.
    agree = np.einsum("mjn,mjn,mn->m", fit.sines, fit.sines, members) < fit.grouping.batch.radius
    sound = common & ((in_two_clusters & (agree | (count > 2))) | (count >= FEWEST_POINTS))
    order = np.lexsort((-fit.count, ~sound, rows))
    rank = fit.mixtures[order].rank()
    return np.sort(order[(rank == 0) | (sound[order] & (rank < most))])


def _with_overlooked(
    fit: Estimate, kept: np.ndarray, weights: np.ndarray, most: int
) -> Grouping | None:
    """The groups that were kept, and new ones among the points that are in none of them.

    None if those points have no group that could grow into a mode.
    """
    old, explained = fit.grouping[kept], np.zeros(weights.shape, bool)
    group, slot = np.nonzero(fit.members()[kept])
    explained[old.rows[group], slot] = True
    left = weights * ~explained
    new = find_seeds(old.batch, left, most, old.batch.pool_among(left > 0))
    # A seed holds only the middle of a broad state.
    least = LEAST_POPULATION / 3 * weights.sum(axis=1)[new.rows]
    new = new[np.vecdot(new.share, weights[new.rows]) >= least]
    if not len(new.rows):
        return None
    free = np.ones_like(weights)
    np.subtract.at(free, new.rows, new.share)
    share, core = (np.vstack([part * free[old.rows], new.share]) for part in (old.share, old.core))
    rows = np.append(old.rows, new.rows)
    return Grouping(old.batch, rows, share, core)[np.argsort(rows, kind="stable")]
