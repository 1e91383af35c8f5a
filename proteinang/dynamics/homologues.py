"""Which members count as distinct homologues, and which pairs of them are compared."""

import numpy as np

from proteinang.alignment.aligned import AlignedFamily
from proteinang.alignment.identity import GAP, pairwise_identity
from proteinang.alignment.units.proteins import SAME_PROTEIN

LEAST_IDENTITY = 0.02  # below what chance gives; it keeps the logarithm finite
FEWEST_RESIDUES = 20  # fewer aligned residues give no usable identity
# Pairs share members, so more of them add time and almost no precision.
PAIRS, FEWEST_PARTNERS = 300, 3
BATCH = 256  # members whose identities are computed at once


def divergence(identity: np.ndarray) -> np.ndarray:
    return -np.log(np.maximum(identity, LEAST_IDENTITY))


def distinct_homologues(family: AlignedFamily, most: int) -> np.ndarray:
    """Members from different entries, none as much as 90% identical to another.

    The longest go first. In a family too large for that to be a fair sample, a seeded shuffle
    picks among those of at least half the usual length.
    """
    lengths = (family.sequences != GAP).sum(axis=1)
    order = np.argsort(-lengths, kind="stable")
    order = order[lengths[order] >= max(np.median(lengths) / 2, FEWEST_RESIDUES)]
    if len(order) > most:
        order = np.random.default_rng(0).permutation(order)
    entries = dict(family.observations.select("member_index", "entry").unique().iter_rows())
    chosen: dict[str, int] = {}
    for first in range(0, len(order), BATCH):
        batch = order[first : first + BATCH]
        others = np.concatenate([batch, np.array(list(chosen.values()), int)])
        same = pairwise_identity(family.sequences[batch], family.sequences[others]) >= SAME_PROTEIN
        taken = np.logical_or.reduce(same[:, len(batch) :], axis=1)
        for index, member in enumerate(batch):
            if not taken[index] and entries[member] not in chosen and len(chosen) < most:
                chosen[entries[member]] = member
                taken |= same[:, index]
        if len(chosen) == most:
            break
    return np.sort(np.array(list(chosen.values()), int))


def compared_pairs(sequences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs (P, 2) of rows, and their divergences.

    Rows are shuffled into a ring, where each predicts the next few. So every one starts and ends
    equally many pairs, and the work grows with the family, not with its square.
    """
    n = len(sequences)
    partners = min(max(PAIRS // n, FEWEST_PARTNERS), n - 1)
    ring = np.random.default_rng(0).permutation(n)
    first = np.repeat(np.arange(n), partners)
    pairs = ring[np.column_stack([first, (first + np.tile(np.arange(partners), n) + 1) % n])]
    present = sequences != GAP
    pairs = pairs[(present[pairs[:, 0]] & present[pairs[:, 1]]).sum(axis=1) >= FEWEST_RESIDUES]
    return pairs, divergence(pairwise_identity(sequences)[pairs[:, 0], pairs[:, 1]])
