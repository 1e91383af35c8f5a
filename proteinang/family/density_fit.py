"""Fitting the density of every position, and adapting it to each class of residue."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from proteinang.family.background import Background
from proteinang.family.components import Components
from proteinang.family.density import Density
from proteinang.family.estimation import TINY, Estimate, Prior, estimate
from proteinang.family.seeds import find_seeds, typical_covariance
from proteinang.family.torsions import Torsions
from proteinang.stats.von_mises.system import diagonal, outer, with_diagonal

SCALES = np.array([2.5, 1, 0.4, 0.15, 0.04])
MOST_COMPONENTS = 8
SMALL = 50_000  # residues × angles²; a second round gains 0.003 nats, worth it only when cheap
SHAPE_WORTH, BREADTH_WORTH, RARE_BREADTH = 10, 3, 3
KIND_WORTH = 15  # residues by which a component's classes lean towards those of its region
SHIFT_WORTH = 8  # residues by which a class's shift leans towards none


def pooled_density(background: Background) -> Density:
    """A density that knows nothing of positions."""
    kinds, p = len(background.frequency), background.mu.shape[1]
    empty = np.empty((0, kinds)), np.empty((0, kinds, p))
    return Density(Components.none(p), *empty, SCALES, background)


def fit_density(
    torsions: Torsions, samples: Sequence[np.ndarray], background: Background
) -> Density:
    """Fit every column under each of the `samples`, which are weights of the residues.

    Sample i's model of column j becomes column i·n_columns + j of the result.
    """
    fits = [_fit_columns(torsions, sample, len(background.frequency)) for sample in samples]
    components = Components.join(
        [
            replace(found, column=found.column + index * torsions.n_columns)
            for index, (found, _) in enumerate(fits)
        ]
    )
    regions = background.regions(np.where(components.observed, components.mu, np.nan))
    tallies = [tally for _, tally in fits]
    own_regions = np.split(regions, np.cumsum([len(tally) for tally in tallies])[:-1])
    counts = np.concatenate([tally[:, 0] for tally in tallies])
    weights = _weights(components, counts + KIND_WORTH * regions @ background.classes, background)
    shifts = np.concatenate(list(map(_shifts, tallies, own_regions)))
    return Density(components, weights, shifts, SCALES, background)


def _fit_columns(
    torsions: Torsions, sample: np.ndarray, n_kinds: int
) -> tuple[Components, np.ndarray]:
    weights = [block.gather(sample) for block in torsions.blocks]
    seeds = [
        find_seeds(block, each, MOST_COMPONENTS)
        for block, each in zip(torsions.blocks, weights, strict=True)
    ]
    prior = Prior(typical_covariance(seeds, weights), SHAPE_WORTH, BREADTH_WORTH, RARE_BREADTH)
    rounds = 2 if torsions.theta.size * torsions.theta.shape[1] < SMALL else 1
    parts, tallies = [], []
    for start, each in zip(seeds, weights, strict=True):
        if len(start.rows):
            fit = estimate(start, each, prior, rounds)
            # A new residue also differs from the fitted mean by that mean's own error.
            found, shrink = fit.components, 1 / (1 + 1 / np.maximum(fit.count, 1))[:, None]
            parts.append(
                replace(found, kappa=found.kappa * shrink, lam=found.lam * shrink[..., None])
            )
            tallies.append(_tally(fit, each, torsions.kind[start.block.residues], n_kinds))
    components = Components.join(parts)
    order = components.order()
    order = order[components.population[order] > 1e-6]
    return components[order], np.concatenate(tallies)[order]


def _tally(fit: Estimate, weights: np.ndarray, kinds: np.ndarray, n_kinds: int) -> np.ndarray:
    """(M, 1 + p, classes): each class's count in each component, then its summed deviations."""
    group = fit.grouping
    row, slot = np.nonzero(group.share > 0.01)
    place = group.rows[row], slot
    cells, weights = row * n_kinds + kinds[place], weights[place]
    values = [
        group.share[row, slot] * weights,
        *(fit.sines[row, :, slot].T * (group.core[row, slot] * weights)),
    ]
    sums = [np.bincount(cells, each, n_kinds * len(group.rows)) for each in values]
    return np.reshape(sums, (len(sums), -1, n_kinds)).transpose(1, 0, 2)


def _weights(components: Components, classes: np.ndarray, background: Background) -> np.ndarray:
    """Bayes's rule: a glycine belongs where glycines were seen, or where they usually lie."""
    joint = classes * (components.population / classes.sum(axis=1))[:, None]
    is_first = np.diff(components.column, prepend=-1) > 0
    starts = np.flatnonzero(is_first)
    rest = 1 - np.add.reduceat(components.population, starts)
    total = np.add.reduceat(joint, starts) + rest[:, None] * background.frequency
    return joint / total[np.cumsum(is_first) - 1]


def _shifts(tally: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """How far each class lies from the other residues of a component: proline's φ, for example.

    Shifts are shared by the components in a region: a ridge regression of deviations on class,
    in which each component keeps its own mean.
    """
    counts, deviations = tally[:, 0], tally[:, 1:]
    shares = counts / (counts.sum(axis=1, keepdims=True) + TINY)
    design = -np.tensordot(regions.T, outer(counts, shares), 1)
    design = with_diagonal(design, diagonal(design) + regions.T @ counts + SHIFT_WORTH)
    by_region = np.linalg.solve(design, np.tensordot(regions.T, deviations, 1).mT)
    shifts = np.tensordot(regions, by_region, 1)
    return shifts - shares[:, None] @ shifts
