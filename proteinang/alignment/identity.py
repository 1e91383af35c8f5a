"""Aligned sequences as arrays of letters, and how alike they are."""

from collections.abc import Sequence

import numpy as np

GAP = "-"


def letters(rows: Sequence[str]) -> np.ndarray:
    """Equally long strings as an array (n, length) of single letters."""
    return np.array(rows).view("U1").reshape(len(rows), -1)


def strings(sequences: np.ndarray) -> list[str]:
    """The inverse of `letters`."""
    return np.ascontiguousarray(sequences).view(f"U{sequences.shape[1]}").ravel().tolist()


def residue_columns(row: str) -> np.ndarray:
    """The column of each residue of an aligned row."""
    return np.flatnonzero(np.frombuffer(row.encode(), np.uint8) != ord(GAP))


def pairwise_identity(sequences: np.ndarray, others: np.ndarray | None = None) -> np.ndarray:
    """The share of equal letters among the columns where both rows have a residue.

    Parameters
    ----------
    sequences : (n, length) aligned letters, with "-" for gaps.
    others : (m, length); by default `sequences`.

    Returns
    -------
    (n, m), with NaN for two rows that share no column.

    >>> pairwise_identity(letters(["ACDE-", "ACWWK"])).tolist()
    [[1.0, 0.5], [0.5, 1.0]]
    """
    first = sequences.view(np.uint32)
    second = first if others is None else others.view(np.uint32)

    def count_both(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        shared = a.any(axis=0) & b.any(axis=0)
        return a[:, shared].astype(np.float32) @ b[:, shared].astype(np.float32).T

    overlap = count_both(first != ord(GAP), second != ord(GAP)).astype(float)
    equal = np.zeros(overlap.shape, np.float32)
    for letter in np.flatnonzero(np.bincount(second.ravel())):
        if letter != ord(GAP):
            equal += count_both(first == letter, second == letter)
    return np.divide(equal, overlap, out=np.full(overlap.shape, np.nan), where=overlap > 0)


def evenly_spaced(n: int, most: int) -> np.ndarray:
    """At most `most` of the indices below `n`, the first and last among them."""
    return np.linspace(0, n - 1, min(n, most)).round().astype(int)
