"""Distances between the points of many configurations.

Places have shape (observations, columns, 3), with NaN where a point is absent.
"""

import numpy as np

NEIGHBOUR_SAMPLE = 12  # observations in which neighbours are sought; more add few pairs
CELLS_AT_ONCE = 1 << 17  # coordinates; this many stay in the processor's cache


def neighbour_pairs(places: np.ndarray, reach: float) -> np.ndarray:
    """Columns (2, pairs), the lower first, that come within `reach` in a sample of observations.

    The cost is linear in the number of columns.

    >>> neighbour_pairs(np.array([[[0.0, 0, 0], [9, 0, 0], [3, 0, 0]]]), 4).T.tolist()
    [[0, 2]]
    """
    from scipy.spatial import KDTree

    n, length = places.shape[:2]
    found = []
    for row in np.unique(np.linspace(0, n - 1, NEIGHBOUR_SAMPLE).astype(int)):
        columns = np.flatnonzero(~np.isnan(places[row, :, 0]))
        near = KDTree(places[row, columns]).query_pairs(reach, output_type="ndarray")
        found.append(columns[near] @ [length, 1])
    return np.stack(np.divmod(np.unique(np.concatenate(found)), length))


def distances(places: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Distances (pairs, observations) between the columns `first` and `second`, each (pairs,)."""
    by_column = np.ascontiguousarray(places.transpose(1, 2, 0), dtype=np.float32)
    values = np.empty((len(first), len(places)), np.float32)
    step = max(CELLS_AT_ONCE // (3 * len(places)), 1)
    for start in range(0, len(first), step):
        rows = slice(start, start + step)
        steps = by_column[first[rows]] - by_column[second[rows]]
        np.einsum("pdn,pdn->pn", steps, steps, out=values[rows])
    return np.sqrt(values, out=values)
