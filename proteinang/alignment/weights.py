"""Weights that share an entry among its chains and discount similar sequences."""

import numpy as np

from proteinang.alignment.identity import letters, pairwise_identity, strings

SIMILARITY_SCALE = 0.2  # sequences 80% identical are 1/e alike, and at 60% hardly at all
MOST_LANDMARKS = 1000
CHUNK = 1000


def member_weights(sequences: np.ndarray, entries: np.ndarray, redundancy: float) -> np.ndarray:
    """Weights of aligned members (n, length) from `entries` (n,), numbered from 0.

    They sum to Kish's effective number of entries, (Σw)²/Σw².
    """
    shares = 1 / np.bincount(entries)[entries]
    rows, row_of = np.unique(strings(sequences), return_inverse=True)
    crowding = _crowding(letters(rows.tolist()), np.bincount(row_of, shares))[row_of]
    weights = shares * np.maximum(crowding, 1) ** -redundancy
    by_entry = np.bincount(entries, weights)
    return weights * by_entry.sum() / (by_entry @ by_entry)


def _crowding(sequences: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """How many entries are like each distinct sequence, its own `mass` of them included.

    Among thousands, the others are represented by an even sample, which keeps the cost linear.
    """
    landmarks = np.arange(len(mass))
    represented = mass
    if len(mass) > MOST_LANDMARKS:
        marks = (np.arange(MOST_LANDMARKS) + 0.5) * mass.sum() / MOST_LANDMARKS
        landmarks, hits = np.unique(np.searchsorted(np.cumsum(mass), marks), return_counts=True)
        represented = hits * mass.sum() / MOST_LANDMARKS
    crowding = mass.copy()
    for rows in np.array_split(np.arange(len(mass)), 1 + len(mass) // CHUNK):
        distance = 1 - np.nan_to_num(pairwise_identity(sequences[rows], sequences[landmarks]))
        likeness = np.exp(-((distance / SIMILARITY_SCALE) ** 2))
        likeness[rows[:, None] == landmarks] = 0
        crowding[rows] += likeness @ represented
    return crowding
