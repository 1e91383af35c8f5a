"""A test for a difference between two groups at many positions, by permuting independent units."""

from itertools import combinations, product
from math import comb
from typing import NamedTuple

import numpy as np

MOST_ENUMERATED = 2500
RANDOM_PERMUTATIONS = 1000
PRIOR_UNITS = 2  # the typical position's variance counts as this many units at every position
CHUNK_VALUES = 1_000_000


class Cells(NamedTuple):
    """A row per unit and group: a unit with members in both groups has two."""

    unit: np.ndarray
    is_first: np.ndarray
    weight: np.ndarray  # (cells, angles, positions); 0 where the angle was not observed
    mean: np.ndarray  # the same shape: the mean of exp(iθ)

    def units_seen(self, side: np.ndarray) -> np.ndarray:
        return (self.weight[side] > 0).any(axis=1).sum(axis=0)


class Permuted(NamedTuple):
    p: np.ndarray  # per position
    p_any: float  # for a difference anywhere
    floor: float  # the least that `p_any` could have been


def permutation_test(cells: Cells) -> Permuted:
    labels, floor = relabellings(cells.unit, cells.is_first)
    tested = cells.units_seen(np.ones_like(cells.is_first)) > 1
    ratios = _variance_ratios(cells, labels)[:, tested]
    p = np.full(len(tested), np.nan)
    if not tested.any():
        return Permuted(p, 1, floor)
    # Few entries allow few permutations, so every position lends its null to the others.
    ascending = np.sort(ratios, axis=1)
    null = np.sort(ascending, axis=None)

    def tail(values: np.ndarray) -> np.ndarray:
        return 1 - np.searchsorted(null, values * (1 - 1e-5)) / null.size

    p[tested] = tail(ratios[0])
    # Positions are far from independent, so the smallest q is itself calibrated by permutation.
    smallest_q = (tail(ascending) / np.arange(tested.sum(), 0, -1)).min(axis=1)
    return Permuted(p, float(np.mean(smallest_q <= smallest_q[0] * (1 + 1e-9))), floor)


def relabellings(unit: np.ndarray, is_first: np.ndarray) -> tuple[np.ndarray, float]:
    """Labels (permutations, cells), the true ones first, and the least p that they allow.

    Units in one group change places with each other; a unit in both may swap its own two labels.
    """
    paired = np.bincount(unit)[unit] == 2
    single, pair_of = np.flatnonzero(~paired), np.unique(unit[paired], return_inverse=True)[1]
    size, n_pairs = int(is_first[single].sum()), int(paired.sum()) // 2
    total = comb(len(single), size) * 2**n_pairs
    if total <= MOST_ENUMERATED:
        choices = list(product(combinations(single, size), product([0, 1], repeat=n_pairs)))
        labels = np.zeros((total, len(unit)), bool)
        labels[np.arange(total)[:, None], np.array([first for first, _ in choices], int)] = True
        swaps = np.array([swap for _, swap in choices], bool)
        labels[:, paired] = is_first[paired] ^ swaps[:, pair_of]
        labels = np.vstack([is_first, labels[(labels != is_first).any(axis=1)]])
    else:
        rng = np.random.default_rng(0)
        labels = np.tile(is_first, (RANDOM_PERMUTATIONS, 1))
        labels[1:, single] = rng.permuted(labels[1:, single], axis=1)
        labels[1:, paired] ^= (rng.random((len(labels) - 1, n_pairs)) < 0.5)[:, pair_of]
    mirrored = 2 * size == len(single)  # then exchanging the groups' names changes nothing
    return labels, max((1 + mirrored) / total, 1 / len(labels))


def _variance_ratios(cells: Cells, labels: np.ndarray) -> np.ndarray:
    """Variance of exp(iθ) between the groups over that within them: (permutations, positions)."""
    seen = cells.weight > 0
    count = seen.sum(axis=0)
    weight = cells.weight * count / np.maximum(cells.weight.sum(axis=0), 1e-300)
    deviation = cells.mean - (weight * cells.mean).sum(axis=0) / np.maximum(count, 1)
    total = (weight * np.abs(deviation) ** 2).sum(axis=(0, 1))
    dof = np.maximum(count.max(axis=0) - 2, 0)
    typical = np.median(total[dof > 0] / (dof[dof > 0] + 1)) if dof.any() else 0
    constant = PRIOR_UNITS * max(typical, np.radians(1) ** 2)

    parts = np.stack([weight, weight * deviation.real, weight * deviation.imag], axis=1)
    flat = parts.reshape(len(parts), -1).astype(np.float32)
    present = seen.any(axis=1).astype(np.float32)
    # One unit cannot show whether a group agrees with itself, unless it is the whole group.
    fewest = min(2, cells.is_first.sum(), (~cells.is_first).sum())
    count, total = count.astype(np.float32), total.astype(np.float32)
    ratios = []
    for chunk in np.array_split(labels, 1 + len(labels) * flat.shape[1] // CHUNK_VALUES):
        chunk = chunk.astype(np.float32)
        first, cos, sin = (chunk @ flat).reshape(len(chunk), *parts.shape[1:]).swapaxes(0, 1)
        balance = np.maximum(first * (count - first), 1e-2) / np.maximum(count, 1)
        between = ((cos**2 + sin**2) / balance).sum(axis=1)
        units = chunk @ present
        enough = np.minimum(units, present.sum(axis=0) - units) >= fewest
        within = np.maximum(total - between, 0) + np.float32(constant)
        ratios.append(enough * between * (dof + PRIOR_UNITS).astype(np.float32) / within)
    return np.concatenate(ratios)
