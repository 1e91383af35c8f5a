"""The parts of a chain that move as rigid bodies between two of its forms."""

import numpy as np

from proteinang.geometry.rotations import kabsch, move

SMALLEST_PART = 12  # points: three turns of helix. Almost any shorter stretch can be superposed.
MOST_SEEDS = 100  # evenly spaced; even in a long chain, every domain gets several
REFITS = 3  # a seed has grown to its part by then
# In tolerances. A point that a motion misses by more does not move with it.
FARTHEST = 2.0
# In squared tolerances. Two points that fit another motion by chance then do not join its part.
BOUNDARY_COST = 4.0
MOST_PARTS = 8  # more would describe a change of fold, not a motion


def rmsd(first: np.ndarray, second: np.ndarray) -> float:
    """The root mean square distance between two sets of points (n, 3), once superposed."""
    return float(np.sqrt(np.mean(_misfits(first, second, np.ones((1, len(first)))) ** 2)))


def rigid_parts(
    first: np.ndarray, second: np.ndarray, tolerance: float, error: np.ndarray | float = 0.0
) -> np.ndarray:
    """Divide a chain into parts that each keep their form.

    The largest set of points that one motion fits within `tolerance` is the first part. A further
    part must be made mostly of points that the earlier motions miss by more than twice the
    tolerance, and by more than their `error` can explain. Each stretch of the chain then goes
    to the motion that fits it best.

    Parameters
    ----------
    first, second : (n, 3) the same points in two forms, in the order of the chain.
    tolerance : in the points' units.
    error : (n,) how far each point's displacement may be wrong.

    Returns
    -------
    (n,) each point's part, from 0 for the largest, or −1 if it moves with none.

    Examples
    --------
    >>> first = np.random.default_rng(0).normal(0, 10, (50, 3))
    >>> second = first + (np.arange(50) >= 30)[:, None] * [5, 0, 0]
    >>> np.bincount(rigid_parts(first, second, 1.0))
    array([30, 20])
    """
    free, found = np.ones(len(first), bool), list[np.ndarray]()
    reach = np.maximum(FARTHEST * tolerance, tolerance + error)
    while free.sum() >= SMALLEST_PART and len(found) < MOST_PARTS:
        misfit = _largest_fit(first, second, free, tolerance)
        if np.sum(free & (misfit < tolerance)) < SMALLEST_PART:
            break
        found.append(misfit)
        free &= misfit > reach
    costs = np.stack([np.full(len(first), FARTHEST * tolerance), *found], axis=1) / tolerance
    part = _cheapest_stretches(costs**2) - 1
    sizes = np.bincount(part + 1, minlength=len(found) + 1)[1:]
    rank = np.where(sizes >= SMALLEST_PART, np.argsort(np.argsort(-sizes, stable=True)), -1)
    return np.append(rank, -1)[part]


def _largest_fit(
    first: np.ndarray, second: np.ndarray, free: np.ndarray, tolerance: float
) -> np.ndarray:
    """The misfits (n,) of the motion that fits most `free` points, grown from short stretches."""
    along = np.cumsum(free) - 1
    starts = np.unique(np.linspace(0, along[-1] + 1 - SMALLEST_PART, MOST_SEEDS).astype(int))
    seeds = free & (along >= starts[:, None]) & (along < starts[:, None] + SMALLEST_PART)
    misfits = _misfits(first, second, 1.0 * seeds)
    for _ in range(REFITS):
        # Geman and McClure's weights, which let a part grow before its points fit.
        misfits = _misfits(first, second, free / (1 + (misfits / tolerance) ** 2) ** 2)
    return misfits[np.sum(free & (misfits < tolerance), axis=1).argmax()]


def _cheapest_stretches(costs: np.ndarray) -> np.ndarray:
    """The labels (n,) of least total `costs` (n, labels) and boundaries, by Viterbi's method."""
    totals = costs.copy()
    for i in range(1, len(costs)):
        totals[i] += np.minimum(totals[i - 1], totals[i - 1].min() + BOUNDARY_COST)
    labels = totals.argmin(axis=1)
    for i in reversed(range(len(costs) - 1)):
        if totals[i, labels[i + 1]] <= totals[i, labels[i]] + BOUNDARY_COST:
            labels[i] = labels[i + 1]
    return labels


def _misfits(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Distances (fits, n) after superposing with each row of `weights` (fits, n)."""
    return np.linalg.norm(move(second, *kabsch(first, second, weights)) - first, axis=2)
