"""Aligning each protein again to the others, by nearness as well as by letters."""

from collections.abc import Iterator

import numpy as np

from proteinang.alignment.columns.paths import Batch
from proteinang.alignment.columns.proteins import Protein
from proteinang.alignment.columns.shape import (
    average,
    by_column,
    laid_on,
    mean_shape,
)
from proteinang.alignment.columns.template import Template
from proteinang.alignment.identity import evenly_spaced

COMMON = 0.15  # the share of proteins from which a column attracts residues
MOST_COMPARED = 100  # proteins in a template; more would hardly change its averages
LEAST_BATCHES = 8  # a batch is left out of its template, which should keep most of the family
BATCH_CELLS = 4e6  # residues × columns scored at a time, which bounds the memory
ROUNDS = 3  # at most; later ones change next to nothing
ROUND_CELLS = 1.5e7  # Σ length² over all rounds; a large family's first round nearly suffices


class LeaveOut:
    """Aligned proteins, each to be compared with the others in the columns that are common.

    `columns` gives each protein's residues their columns, or −1. `held` gives their indices in
    `common`, or −1.
    """

    def __init__(
        self,
        proteins: list[Protein],
        columns: list[np.ndarray],
        polymer: str,
    ) -> None:
        self.proteins, self.polymer = proteins, polymer
        counts = np.bincount(np.concatenate(columns) + 1)[1:]
        self.common = np.flatnonzero(counts >= min(COMMON * len(proteins), counts.max()))
        index_of = by_column(np.arange(len(self.common)), self.common, len(counts) + 1, -1)
        self.held = [index_of[own] for own in columns]
        sample = evenly_spaced(len(proteins), MOST_COMPARED).tolist()
        traces = [own.trace for own in proteins]
        held = [self.held[i] for i in sample]
        self.shape = mean_shape([traces[i] for i in sample], held, len(self.common))
        self.traces = laid_on(self.shape, traces, self.held)
        self._rows = {index: self._row(index) for index in sample}

    def _row(self, index: int) -> tuple[np.ndarray, ...]:
        """A protein's letters and places, by column."""
        held, width = self.held[index], len(self.common)
        values = (self.proteins[index].codes, -1), (self.traces[index][0], np.nan)
        return tuple(by_column(own, held, width, absent) for own, absent in values)

    def batches(self, indices: np.ndarray) -> Iterator[tuple[list[int], Batch]]:
        """Batches of `indices`, each scored against a template of the rest."""
        cells = sum(len(self.held[i]) for i in indices) * len(self.common)
        least = -(-LEAST_BATCHES * len(indices) // len(self.proteins))
        count = min(max(least, int(cells / BATCH_CELLS)), len(indices))
        for first in range(count):
            batch = indices[first::count].tolist()
            others = [row for index, row in self._rows.items() if index not in batch]
            codes, places = map(np.array, zip(*others, strict=True))
            weights = np.full(len(others), 1 / len(others))
            template = Template.of_rows(codes, weights, average(places), self.polymer)
            scores = [
                template.scores(self.proteins[i].codes, self.traces[i], self.held[i]) for i in batch
            ]
            breaks, held = [self.proteins[i].breaks for i in batch], [self.held[i] for i in batch]
            yield batch, Batch(scores, breaks, template.costs, held)

    def realigned(self) -> list[np.ndarray]:
        """Each residue's best column among the common ones, or −1."""
        for indices, batch in self.batches(np.arange(len(self.proteins))):
            for index, found in zip(indices, batch.best_paths(), strict=True):
                self.held[index] = found
                if index in self._rows:
                    self._rows[index] = self._row(index)
        return [np.append(self.common, -1)[own] for own in self.held]


def refined_columns(
    proteins: list[Protein], columns: list[np.ndarray], polymer: str
) -> list[np.ndarray]:
    """Better `columns` for the residues of two or more proteins, none of them −1."""
    cells = sum(len(own) ** 2 for own in columns)
    for _ in range(int(np.clip(ROUND_CELLS / cells, 1, ROUNDS))):
        columns = settled(columns, LeaveOut(proteins, columns, polymer).realigned())
    return columns


def settled(old: list[np.ndarray], wanted: list[np.ndarray]) -> list[np.ndarray]:
    """Give each letter its wanted column or, for −1, its old one if that fits, else a new one."""
    longest, keys = 1 + max(map(len, old)), []
    taken = np.zeros(2 + max(own.max() for own in old + wanted), bool)
    taken[np.concatenate(wanted)] = True
    for before, after in zip(old, wanted, strict=True):
        low = np.maximum.accumulate(after)
        high = np.minimum.accumulate(np.where(after < 0, np.inf, after)[::-1])[::-1]
        column = np.where((low < before) & (before < high) & ~taken[before], before, after)
        order = np.arange(len(column))
        last = np.maximum.accumulate(np.where(column < 0, -1, order))
        key = np.maximum.accumulate(column) * 2 * longest + order - last
        # Residues before the first that has a column end just in front of it.
        first = np.argmax(column >= 0)
        key[:first] = key[first] - np.arange(first, 0, -1)
        keys.append(key)
    used = np.unique(np.concatenate(keys))
    return [np.searchsorted(used, own) for own in keys]
