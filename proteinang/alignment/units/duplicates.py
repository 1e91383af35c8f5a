"""Identical coordinates count once, even if a copy has been moved or renamed."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

# Moving a structure and rounding it to 0.001 Å again changes no torsion by this many degrees.
TOLERANCE = 0.3
COMPARED = ["phi", "psi", "omega", "chi1"]
COMPARED += ["alpha", "beta", "gamma", "delta", "epsilon", "zeta", "chi"]
SCREEN = 16


def originals(kinds: Sequence[Hashable], torsions: Sequence[np.ndarray]) -> list[int]:
    """For each item, the first one of the same kind with the same torsions (degrees, or NaN)."""
    first = list(range(len(kinds)))
    groups = defaultdict(list)
    for index, (kind, values) in enumerate(zip(kinds, torsions, strict=True)):
        groups[kind, np.isnan(values).tobytes()].append(index)
    for group in groups.values():
        if len(group) == 1:
            continue
        defined = ~np.isnan(torsions[group[0]])
        values = np.array([torsions[index][defined] for index in group])
        if not values.size:
            continue
        # Copies are neighbours in the order of any one angle, so few pairs need comparing.
        key = np.abs(values[:, values.shape[1] // 2])
        order = np.argsort(key)
        low, high = (np.searchsorted(key[order], key + d) for d in (-TOLERANCE, TOLERANCE))
        screen = values[:, :: max(1, values.shape[1] // SCREEN)]
        is_original = np.ones(len(group), bool)
        for item in np.flatnonzero(high - low > 1):
            near = order[low[item] : high[item]]
            near = near[(near < item) & is_original[near]]
            near = near[_same(screen[near], screen[item])]
            if len(near) and len(near := near[_same(values[near], values[item])]):
                is_original[item], first[group[item]] = False, group[near.min()]
    return first


def _same(rows: np.ndarray, row: np.ndarray) -> np.ndarray:
    return (np.abs(np.abs(rows - row) - 180) >= 180 - TOLERANCE).all(axis=1)
