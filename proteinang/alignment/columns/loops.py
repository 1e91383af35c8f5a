"""Loops of one length between the same anchors, put in the same columns.

Their residues correspond one to one however differently they lie, so the difference is left for the
later stages to measure.
"""

from collections.abc import Iterator

import numpy as np

ANCHORED = 0.9  # the share of proteins that pass through an anchor and its flanks without a gap
FLANK = 2  # columns on each side; the residues next to a gap are the least sure
LONGEST_LOOP = 20  # residues; a longer stretch may hold two loops whose changes of length cancel


def in_register(columns: list[np.ndarray]) -> list[np.ndarray]:
    """The proteins' `columns`, with equally long loops given the columns that most of them have."""
    filled = np.zeros((len(columns), 1 + max(own.max() for own in columns)), bool)
    for row, own in zip(filled, columns, strict=True):
        row[own] = True
    for first, last, lengths in _loops(filled):
        loops = filled[:, first + 1 : last]
        for length in np.unique(lengths[lengths > 0]):
            loops[lengths == length] = _usual(loops, lengths == length)
    return [np.flatnonzero(row) for row in filled]


def in_register_with(columns: np.ndarray, filled: np.ndarray) -> np.ndarray:
    """A new chain's `columns`, with each loop in those of the aligned loops of its length.

    `filled` (chains, L) says where the aligned chains have residues.
    """
    columns, residue_in = columns.copy(), dict(zip(columns, range(len(columns)), strict=True))
    for first, last, lengths in _loops(filled):
        own = np.arange(residue_in.get(first, len(columns)) + 1, residue_in.get(last, 0))
        if len(own) and np.any(alike := lengths == len(own)):
            columns[own] = first + 1 + np.flatnonzero(_usual(filled[:, first + 1 : last], alike))
    return columns


def _usual(loops: np.ndarray, alike: np.ndarray) -> np.ndarray:
    """Of the rows `alike`, the one most like the others; on a tie, that in the fullest columns."""
    support = loops[alike].sum(axis=0) + loops.mean(axis=0) / loops.shape[1]
    return loops[alike][np.argmax(loops[alike] @ support)]


def _loops(filled: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    """The anchors around each loop, and its length in each row: 0 if it has none to compare."""
    anchors = _anchors(filled)
    for gap in np.flatnonzero(np.diff(anchors) > 1):
        first, last = anchors[gap : gap + 2]
        lengths = filled[:, first + 1 : last].sum(axis=1)
        yield (
            first,
            last,
            lengths * (filled[:, first] & filled[:, last] & (lengths <= LONGEST_LOOP)),
        )


def _anchors(filled: np.ndarray) -> np.ndarray:
    """The columns around which nearly every protein that reaches so far has no gap."""
    counts = np.cumsum(filled, axis=1, dtype=np.int32)
    spanning = (counts > 0) & (counts - filled < counts[:, -1:])
    full = np.flatnonzero(filled.sum(axis=0) >= ANCHORED * np.maximum(spanning.sum(axis=0), 1))
    if len(full) < 2:
        return full
    before, after = full[:-1], full[1:]
    steps = filled[:, before] & filled[:, after] & (np.diff(counts[:, full]) == 1)
    is_gapped = steps.sum(axis=0) < ANCHORED * (spanning[:, before] & spanning[:, after]).sum(
        axis=0
    )
    return full[np.convolve(np.pad(is_gapped, FLANK), np.ones(2 * FLANK), "valid") == 0]
