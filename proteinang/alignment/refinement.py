"""Correcting a sequence alignment where superposed structures contradict it.

Close relatives move as one, behind a leader: their sequences leave no doubt about how they
correspond, and a difference in shape between them is what the user came to measure.
"""

import numpy as np

from proteinang.alignment.chains import Chain
from proteinang.alignment.identity import GAP, letters, residue_columns
from proteinang.alignment.scoring import scoring_for
from proteinang.alignment.spatial import realign_in_space

CLOSE = 0.8  # the share of a sequence that its leader repeats
CHEAP_CELLS = 2e7  # Σ length² of the leaders, up to which a second round is worth its small gain


def refined_columns(rows: list[str], chains: list[Chain], places: np.ndarray) -> list[np.ndarray]:
    """The column of each letter of the aligned `rows`, which spell `chains`, lost loops too."""
    columns, leader_of = [residue_columns(row) for row in rows], _leaders(letters(rows))
    leaders = np.unique(leader_of).tolist()
    if len(leaders) == 1:
        return columns
    polymer = chains[0].polymer
    codes = [scoring_for(polymer).encode(rows[i])[columns[i]] for i in leaders]
    traces = [_trace(chains[i], places) for i in leaders]
    for _ in range(2 if sum(len(own) ** 2 for own in codes) <= CHEAP_CELLS else 1):
        wanted = realign_in_space([columns[i] for i in leaders], codes, traces, polymer)
        width = 1 + max(own[-1] for own in columns)
        moves = {leader: np.full(width, -1) for leader in leaders}
        for leader, own in zip(leaders, wanted, strict=True):
            moves[leader][columns[leader]] = own
        followed = [moves[i][own] for i, own in zip(leader_of, columns, strict=True)]
        columns = settled(columns, followed)
    return columns


def _leaders(sequences: np.ndarray) -> np.ndarray:
    """Each row's leader: the longest sequence that it is close to."""
    codes = sequences.view(np.uint32).astype(np.uint8)
    present = codes != ord(GAP)
    lengths, leader_of = present.sum(axis=1), np.full(len(codes), -1)
    for index in np.argsort(-lengths, kind="stable"):
        if leader_of[index] < 0:
            free = np.flatnonzero(leader_of < 0)
            equal = codes[free] == np.where(present[index], codes[index], 0)
            shared = np.bitwise_count(np.packbits(equal, axis=1)).sum(axis=1)
            leader_of[free[shared >= CLOSE * lengths[free]]] = index
    return leader_of


def _trace(chain: Chain, places: np.ndarray) -> np.ndarray:
    trace = np.full((chain.slots[-1] + 1, 3), np.nan)
    trace[chain.slots] = places[chain.rows]
    return trace


def settled(old: list[np.ndarray], wanted: list[np.ndarray]) -> list[np.ndarray]:
    """Give each letter its wanted column or, for −1, its old one if that fits, else a new one."""
    longest, keys = 1 + max(map(len, old)), []
    for before, after in zip(old, wanted, strict=True):
        low = np.maximum.accumulate(after)
        high = np.minimum.accumulate(np.where(after < 0, np.inf, after)[::-1])[::-1]
        column = np.where((low < before) & (before < high), before, after)
        order = np.arange(len(column))
        inserted = order - np.maximum.accumulate(np.where(column < 0, -1, order))
        keys.append(np.maximum.accumulate(column) * longest + inserted)
    used = np.unique(np.concatenate(keys))
    return [np.searchsorted(used, own) for own in keys]
