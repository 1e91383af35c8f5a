"""Aligned sequences as arrays of letters, and how alike they are."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

GAP = "-"
RARE_LETTER = 0.05  # below this share of a column, a sparse product is the faster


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
    # Each letter of each column is a feature that a row has or lacks, and products count the shared
    # ones. The few common features go in dense matrices, and the many rare ones in sparse ones.
    offsets = np.arange(first.shape[1]) * (
        size := 1 + int(max(first.max(), second.max(), ord(GAP)))
    )
    features = first + offsets, second + offsets
    counts = np.bincount(features[1].ravel(), minlength=size * len(offsets))
    counts[offsets + ord(GAP)] = 0
    is_common = counts > RARE_LETTER * len(second)
    columns, codes = np.divmod(np.flatnonzero(is_common), size)
    is_rare = (counts > 0) & ~is_common

    def rare(own: np.ndarray) -> sparse.csr_array:
        has = is_rare[own]
        starts = np.concatenate([[0], np.cumsum(has.sum(axis=1))])
        ones = np.ones(starts[-1], np.float32)
        return sparse.csr_array((ones, own[has], starts), (len(own), len(counts)))

    def count_both(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return a.astype(np.float32) @ b.astype(np.float32).T

    overlap = count_both(first != ord(GAP), second != ord(GAP)).astype(float)
    equal = count_both(first[:, columns] == codes, second[:, columns] == codes)
    equal += (rare(features[0]) @ rare(features[1]).T).toarray()
    return np.divide(equal, overlap, out=np.full(overlap.shape, np.nan), where=overlap > 0)


def evenly_spaced(n: int, most: int) -> np.ndarray:
    """At most `most` of the indices below `n`, the first and last among them."""
    return np.linspace(0, n - 1, min(n, most)).round().astype(int)
