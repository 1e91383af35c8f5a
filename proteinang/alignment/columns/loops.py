"""Loops of one length between the same anchors, put in the same columns.

Their residues correspond one to one however differently they lie, so the difference is left for the
later stages to measure. The exception is a loop that holds a conserved motif at another offset, as
the D loops of tRNAs hold their GG: there the motif decides.
"""

from collections.abc import Iterator

import numpy as np

from proteinang.alignment.columns.shape import by_column

ANCHORED = 0.9  # the share of proteins that pass through an anchor and its flanks without a gap
FLANK = 2  # columns on each side; the residues next to a gap are the least sure
LONGEST_LOOP = 20  # residues; a longer stretch may hold two loops whose changes of length cancel
# A letter is conserved in this share of the proteins, if they are too many to agree by chance.
CONSERVED, FEWEST_CONSERVING = 0.75, 4
NO_LETTER = -2


def in_register(columns: list[np.ndarray], codes: list[np.ndarray]) -> list[np.ndarray]:
    """The proteins' `columns`, with equally long loops given the columns that most of them have.

    `codes` are the proteins' encoded letters.
    """
    width = 1 + max(own.max() for own in columns)
    rows = np.array([by_column(*own, width, -1) for own in zip(codes, columns, strict=True)])
    conserved = _conserved(rows)
    for first, last, lengths in _loops(rows >= 0):
        loops, motif = rows[:, first + 1 : last], conserved[first + 1 : last]
        for length in np.unique(lengths[lengths > 0]):
            old = loops[lengths == length]
            new = np.full_like(old, -1)
            new[:, _usual(loops >= 0, lengths == length)] = old[old >= 0].reshape(-1, length)
            breaks_motif = (new == motif).sum(axis=1) < (old == motif).sum(axis=1)
            loops[lengths == length] = np.where(breaks_motif[:, None], old, new)
    return [np.flatnonzero(row >= 0) for row in rows]


def in_register_with(columns: np.ndarray, codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A new chain's `columns`, with each loop in those of the aligned loops of its length.

    `codes` are its encoded letters, and `rows` (chains, L) the aligned chains', with −1 for gaps.
    """
    columns, residue_in = columns.copy(), dict(zip(columns, range(len(columns)), strict=True))
    conserved = np.append(_conserved(rows), NO_LETTER)
    for first, last, lengths in _loops(rows >= 0):
        own = np.arange(residue_in.get(first, len(columns)) + 1, residue_in.get(last, 0))
        if len(own) and np.any(alike := lengths == len(own)):
            new = first + 1 + np.flatnonzero(_usual(rows[:, first + 1 : last] >= 0, alike))
            if np.sum(conserved[new] == codes[own]) >= np.sum(
                conserved[columns[own]] == codes[own]
            ):
                columns[own] = new
    return columns


def _conserved(rows: np.ndarray) -> np.ndarray:
    """The letter that each column conserves, or NO_LETTER."""
    counts = np.array([np.sum(rows == code, axis=0) for code in range(rows.max() + 1)])
    is_conserved = counts.max(axis=0) >= max(CONSERVED * len(rows), FEWEST_CONSERVING)
    return np.where(is_conserved, counts.argmax(axis=0), NO_LETTER)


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
