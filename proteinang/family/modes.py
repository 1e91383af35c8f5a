"""The distinct states of each position, their members, and the errors of their parameters."""

from dataclasses import dataclass, replace

import numpy as np

from proteinang.family.components import Components, runs
from proteinang.family.estimation import Estimate, Prior, estimate
from proteinang.family.seeds import Grouping, find_seeds, typical_covariance
from proteinang.family.torsions import Torsions
from proteinang.stats.angles import wrap
from proteinang.stats.uncertainty import jackknife_se
from proteinang.stats.von_mises.system import outer

SHAPE_WORTH, BREADTH_WORTH = 2, 2  # residues; weaker than the density's, as these are reported
WARY_BREADTH = 4  # while merging, a small group is presumed broad, so that it must stand well apart
SPARE_SEEDS = 5  # a broad mode uses up several
MERGES = 3
LEAST_SEPARATION, SEPARATION_SPREADS = np.radians(40), 2
LEAST_REACH, REACH_SPREADS = np.radians(45), 4
FEWEST_MODELS, LEAST_POPULATION = 10, 0.01
JACKKNIFE_GROUPS = 20
PRIOR_DOUBT = 0.5  # how far a mode's log spread, or correlation, strays from the family's


@dataclass(frozen=True)
class Errors:
    """Standard errors, NaN unless two groups of units observed the angle in the mode."""

    mu: np.ndarray
    log_kappa: np.ndarray
    log_spread: np.ndarray
    lam: np.ndarray
    dof: np.ndarray  # (M, p)


@dataclass(frozen=True)
class Modes:
    components: Components  # in `order`
    errors: Errors
    units: np.ndarray  # how many are in each mode
    mode_of: np.ndarray  # each residue's row of `components`, or −1


def find_modes(torsions: Torsions, most: int) -> Modes:
    weights = [block.gather(torsions.weight) for block in torsions.blocks]
    seeds = [
        find_seeds(block, each, most + SPARE_SEEDS)
        for block, each in zip(torsions.blocks, weights, strict=True)
    ]
    prior = Prior(typical_covariance(seeds, weights), SHAPE_WORTH, BREADTH_WORTH)
    wary = replace(prior, rare_breadth=WARY_BREADTH)
    groups = torsions.groups(JACKKNIFE_GROUPS)
    parts: list[Components] = []
    mode_of, changes = np.full(len(torsions), -1), []
    for start, each in zip(seeds, weights, strict=True):
        block = start.block
        fit = estimate(start, each, wary, rounds=1)
        for _ in range(MERGES):
            fit = estimate(_merged(fit), each, wary, rounds=1)
        kept = _supported(fit, each, block.gather(torsions.unit), most)
        fit = estimate(_subset(fit.grouping, kept), each, prior, rounds=4)
        row, slot = np.nonzero(_members(fit))
        mode_of[block.residues[fit.grouping.rows[row], slot]] = row + sum(map(len, parts))
        parts.append(fit.components)
        changes.append(_leave_out(fit, each, block.gather(groups), groups.max() + 1, prior))

    components, assigned = Components.join(parts), mode_of >= 0
    count = np.bincount(mode_of[assigned], torsions.weight[assigned], len(components))
    depth = np.bincount(torsions.column, torsions.weight)[components.column]
    components = replace(components, population=count / depth)
    order = components.order()
    order = order[count[order] > 0]
    row_of = np.full(len(components) + 1, -1)
    row_of[order] = np.arange(len(order))
    components, mode_of = components[order], row_of[mode_of]
    jackknife = [
        jackknife_se(np.concatenate(part, axis=1))[order] for part in zip(*changes, strict=True)
    ]
    visited = np.zeros((len(components) + 1, torsions.unit.max() + 1), bool)
    visited[mode_of, torsions.unit] = True
    units = visited[:-1].sum(axis=1)
    errors = _errors(components, jackknife, torsions, mode_of, groups, units)
    return Modes(components, errors, units, mode_of)


def _merged(fit: Estimate) -> Grouping:
    """Join each group to the nearest larger one, unless some angle sets the two well apart.

    Only the smaller group moves, so a thin bridge between two states does not fuse them.
    """
    order = fit.components.order()
    found = fit.components[order]
    rank = found.rank()
    small, large = np.repeat(np.arange(len(found)), rank), runs(np.arange(len(found)) - rank, rank)
    spread = found.rough_spread()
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
    return Grouping(old.block, old.rows[order[starts]], share, core)


def _members(fit: Estimate) -> np.ndarray:
    """(M, n): the residues that are more likely in a group than not, and within its reach."""
    found, (sin, cos, known) = fit.components, fit.grouping.arrays
    reach = np.clip(REACH_SPREADS * found.rough_spread(), LEAST_REACH, np.pi + 1e-9)
    closeness = cos * np.cos(found.mu)[..., None] + sin * np.sin(found.mu)[..., None]
    near = (closeness >= np.cos(reach)[..., None] - 1e-6) | (known == 0)
    return (fit.grouping.share > 0.5) & near.all(axis=1) & known.any(axis=1)


def _supported(fit: Estimate, weights: np.ndarray, units: np.ndarray, most: int) -> np.ndarray:
    """The groups that count as modes. A lone stray residue is an outlier, not a state."""
    members, rows = _members(fit), fit.grouping.rows
    highest = np.where(members, units[rows], -1).max(axis=1)
    in_two_units = (members & (units[rows] != highest[:, None])).any(axis=1)
    common = fit.count >= LEAST_POPULATION * weights.sum(axis=1)[rows]
    count = members.sum(axis=1)
    # Two strays are merged when they are merely near; to be a state they must be neighbours.
    agree = np.einsum("mjn,mjn,mn->m", fit.sines, fit.sines, members) < fit.grouping.block.reach
    sound = common & ((in_two_units & (agree | (count > 2))) | (count >= FEWEST_MODELS))
    order = np.lexsort((-fit.count, ~sound, rows))
    rank = fit.components[order].rank()
    return np.sort(order[(rank == 0) | (sound[order] & (rank < most))])


def _subset(grouping: Grouping, kept: np.ndarray) -> Grouping:
    return Grouping(grouping.block, grouping.rows[kept], grouping.share[kept], grouping.core[kept])


def _leave_out(
    fit: Estimate, weights: np.ndarray, groups: np.ndarray, count: int, prior: Prior
) -> list[np.ndarray]:
    """μ, log κ, log spread and Λ without each group. Residues are reassigned every time, since
    holding the robust weights fixed would understate the errors."""
    fits = [
        estimate(fit.grouping, weights * (groups != group), prior, rounds=1).components
        for group in range(count)
    ]
    return [
        wrap(np.array([each.mu for each in fits]) - fit.components.mu),
        np.log([each.kappa for each in fits]),
        np.log(Components.join(fits).rough_spread()).reshape(count, *fit.components.mu.shape),
        np.array([each.lam for each in fits]),
    ]


def _errors(
    modes: Components,
    jackknife: list[np.ndarray],
    torsions: Torsions,
    mode_of: np.ndarray,
    groups: np.ndarray,
    units: np.ndarray,
) -> Errors:
    """The jackknife cannot see the prior's error, which is added by the share the prior has.

    Among two or three units it is also erratic. So a mean's variance leans towards the one that
    the mode's regularised spread implies, and gains the prior's degrees of freedom.
    """
    count, assigned = groups.max() + 1, mode_of >= 0
    cells = (mode_of * count + groups)[assigned]
    mass = np.stack(
        [
            np.bincount(cells, torsions.weight[assigned] * known, len(modes) * count)
            for known in np.isfinite(torsions.theta[assigned]).T
        ],
        axis=1,
    ).reshape(len(modes), count, modes.mu.shape[1])
    present = np.count_nonzero(mass, axis=1)
    # The jackknife's factor (G − 1)/G is for the groups that are in the mode.
    factor = np.sqrt(np.where(present > 1, (1 - 1 / np.maximum(present, 1)), np.nan))
    factor /= np.sqrt(1 - 1 / max(count, 2))
    doubt = PRIOR_DOUBT * SHAPE_WORTH / (np.maximum(mass.sum(axis=1) - 1, 0) + SHAPE_WORTH)
    mu, log_kappa, log_spread, lam = jackknife
    root = np.sqrt(doubt * modes.kappa)
    implied = modes.rough_spread() ** 2 / units[:, None]
    dof = present - 1 + SHAPE_WORTH
    return Errors(
        np.sqrt(((present - 1) * (mu * factor) ** 2 + SHAPE_WORTH * implied) / dof),
        np.hypot(log_kappa * factor, 2 * doubt),
        np.hypot(log_spread * factor, doubt),
        np.hypot(lam * np.sqrt(outer(factor, factor)), outer(root, root)),
        dof,
    )
