"""Position-specific scores, as in PSI-BLAST (Altschul et al., 1997), and alignment against them."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from Bio.Align import PairwiseAligner

from proteinang.alignment.sequences.scoring import Scoring

LAMBDA_GRID = np.linspace(0.05, 1, 20)  # as shares of the scoring system's own λ


def column_scores(codes: np.ndarray, scoring: Scoring) -> tuple[np.ndarray, np.ndarray]:
    """Log-odds (length, letters) and weighted occupancy (length,) of encoded, aligned rows."""
    size, length = len(scoring.alphabet), codes.shape[1]
    known = (codes >= 0) & (codes < size)
    cells = np.arange(length) * (size + 1) + np.where(known, codes, size)

    def tally(weights: np.ndarray) -> np.ndarray:
        totals = np.bincount(cells.ravel(), (weights * known).ravel(), length * (size + 1))
        return totals.reshape(length, size + 1)

    # Henikoff weights: a column is shared equally among its letters, a letter among its rows.
    counts = tally(np.ones(1))
    kinds = np.count_nonzero(counts, axis=1)
    shares = known / np.maximum(kinds * counts.ravel()[cells], 1)
    weights = shares.sum(axis=1) / np.maximum(known.sum(axis=1), 1) + 1e-12
    weights /= weights.sum()
    seen = tally(weights[:, None])[:, :size]
    occupancy = weights @ (codes >= 0)
    total = seen.sum(axis=1, keepdims=True)
    seen = np.where(total > 0, seen / np.maximum(total, 1e-300), scoring.background)

    evidence = np.maximum(np.minimum(np.average(kinds, weights=occupancy), known.sum(0)) - 1, 0)
    trust = (evidence / (evidence + scoring.pseudocounts))[:, None]
    odds = trust * seen / scoring.background
    odds += (1 - trust) * seen @ np.exp(scoring.ungapped_lambda * scoring.matrix)
    return np.log(odds) / scoring.ungapped_lambda, occupancy


class Profile:
    """Columns to align sequences to: column i scores the letters by `table[symbols[i]]`."""

    def __init__(
        self, table: np.ndarray, scoring: Scoring, symbols: np.ndarray | None = None
    ) -> None:
        symbols = np.arange(len(table)) if symbols is None else symbols
        self.scores, self.scoring = table[symbols], scoring
        # Biopython aligns symbols, so each row of the table becomes a symbol after the letters.
        first = len(scoring.alphabet) + 1
        self._symbols = (first + symbols).astype(np.int32)
        self._matrix = np.zeros((first + len(table),) * 2)
        self._matrix[first:, : first - 1] = table.round(2)
        self._matrix[first:, first - 1] = -1

    @classmethod
    def of_sequence(cls, sequence: str, scoring: Scoring) -> "Profile":
        """The profile that scores as the substitution matrix does against one sequence."""
        table = np.vstack([scoring.matrix, np.full(len(scoring.alphabet), -1)])
        return cls(table, scoring, scoring.encode(sequence))

    @cached_property
    def _local(self) -> Any:
        return _aligner("local", self._matrix, self.scoring)

    @cached_property
    def _global(self) -> Any:
        aligner = _aligner("global", self._matrix, self.scoring)
        aligner.end_gap_score = 0
        return aligner

    @cached_property
    def _mean_odds(self) -> np.ndarray:
        scaled = self.scoring.ungapped_lambda * LAMBDA_GRID[:, None, None] * self.scores
        return np.exp(scaled).mean(axis=1)

    def log_evalue(self, sequence: str, enough: float = 0) -> float:
        """The logarithm of the number of local alignments as good that chance would give.

        If a short part of the sequence already gives an E-value below `enough`, that is returned.
        """
        scoring, codes = self.scoring, self.scoring.encode(sequence)
        counts = np.bincount(codes, minlength=len(scoring.alphabet) + 1)[:-1]
        # λ solves E exp(λ score) = 1. Solving it for this sequence's own composition discounts
        # matches that rest on a shared bias (Schäffer et al., 2001).
        letters = counts + scoring.shortest * scoring.background
        excess = np.log(self._mean_odds @ letters / letters.sum()) / LAMBDA_GRID
        scale = np.interp(0, excess, LAMBDA_GRID)
        size, middle = 3 * scoring.shortest, len(codes) // 2
        parts = [codes[middle - size // 2 :][:size]] if enough and middle > size else []
        for part in [*parts, codes]:
            found = np.log(scoring.gapped_k * len(self._symbols) * len(codes))
            found -= scale * scoring.gapped_lambda * self._local.score(self._symbols, part)
            if np.exp(found) <= enough:
                break
        return float(found)

    def similarity(self, sequence: str) -> float:
        """The best local score, as a share of what the shorter of the two could score at most."""
        codes = self.scoring.encode(sequence)
        own = np.append(self.scoring.matrix.diagonal(), 0)[codes].sum()
        most = min(own, self.scores.max(axis=1).clip(0).sum())
        return float(self._local.score(self._symbols, codes) / max(most, 1))

    def columns(self, sequence: str) -> np.ndarray:
        """The column of each residue, or −1, in the best alignment with free end gaps."""
        best = self._global.align(self._symbols, self.scoring.encode(sequence))[0]
        columns, corners = np.full(len(sequence), -1), best.coordinates.T.tolist()
        for (start, first), (end, last) in pairwise(corners):
            if end > start:
                columns[first:last] = range(start, start + last - first)
        return columns


def _aligner(mode: str, matrix: np.ndarray, scoring: Scoring) -> Any:
    return PairwiseAligner(
        mode=mode,
        substitution_matrix=matrix,
        open_gap_score=-scoring.gap_open,
        extend_gap_score=-scoring.gap_extend,
    )
