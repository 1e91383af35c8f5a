"""Turns the torsion table, which runs frame by frame, into one time series per torsion.

A long simulation does not fit in memory. So the table is read once, in pieces, and written to a
scratch file in which each torsion's frames lie together.
"""

from collections.abc import Sequence
from copy import copy
from typing import IO

import numpy as np
import polars as pl

from proteinang.alignment.aligned import AlignedFamily
from proteinang.store.schemas.align import TORSIONS
from proteinang.structures.table import without_unreliable

ROWS_AT_ONCE = 1 << 20  # about 100 MB while they are decoded and rearranged


class TimeSeries:
    """The torsions `names` of all of a family's observations, kept in the file `scratch`."""

    def __init__(self, family: AlignedFamily, names: Sequence[str], scratch: IO[bytes]) -> None:
        frames = family.observations
        self.names, self.scratch, self.size = list(names), scratch, frames.height
        stored = np.argsort(frames["first_row"].to_numpy(), kind="stable")
        self.order = np.argsort(stored)
        firsts, counts = (frames[name].to_numpy()[stored] for name in ("first_row", "rows"))
        table = pl.scan_parquet(family.folder / TORSIONS.file, glob=False)
        table = table.select("position", "unreliable_angles", *names)
        cuts = np.flatnonzero(np.diff(firsts // ROWS_AT_ONCE)) + 1
        # The place in the file of each (angle, column) that some frame has.
        self.slots: dict[tuple[int, ...], int] = {}
        for start, stop in zip([0, *cuts], [*cuts, len(firsts)], strict=True):
            piece = self._read(
                table, firsts[start:stop], counts[start:stop], family.positions.height
            )
            for key in map(tuple, np.argwhere(~np.isnan(piece).all(axis=2)).tolist()):
                if key not in self.slots:
                    self.slots[key] = len(self.slots)
                    self._write(key, 0, np.full(start, np.nan, np.float32))
            for key in self.slots:
                self._write(key, start, piece[key])

    def _read(
        self, table: pl.LazyFrame, firsts: np.ndarray, counts: np.ndarray, positions: int
    ) -> np.ndarray:
        """(angles, positions, frames) in radians, for the frames at these rows of the table."""
        rows = table.slice(firsts[0], firsts[-1] + counts[-1] - firsts[0]).collect()
        if rows.height > counts.sum():
            offsets = np.repeat(firsts - firsts[0] - (np.cumsum(counts) - counts), counts)
            rows = rows[offsets + np.arange(len(offsets))]
        rows = without_unreliable(rows)
        # Residues in no column land in a row 0, which is dropped.
        cells = rows["position"].fill_null(0).to_numpy() * np.int64(len(counts))
        cells += np.repeat(np.arange(len(counts)), counts)
        piece = np.full((len(self.names), positions + 1, len(counts)), np.nan, np.float32)
        for angle, name in zip(piece, self.names, strict=True):
            if rows[name].count():
                angle.ravel()[cells] = rows[name].radians().cast(pl.Float32).to_numpy()
        return piece[:, 1:]

    def _write(self, key: tuple[int, ...], first: int, values: np.ndarray) -> None:
        self.scratch.seek(values.itemsize * (self.slots[key] * self.size + first))
        self.scratch.write(values.data)

    def of_frames(self, rows: np.ndarray) -> "TimeSeries":
        """The same torsions in only these observations, in this order."""
        part = copy(self)
        part.order = self.order[rows]
        return part

    def read_all(self, columns: range, names: Sequence[str]) -> np.ndarray:
        """(frames, columns, names), as from `read`."""
        return np.transpose([[self.read(i, name) for name in names] for i in columns], (2, 0, 1))

    def read(self, column: int, name: str) -> np.ndarray:
        """(frames,) in radians; NaN where the torsion is absent."""
        if (slot := self.slots.get((self.names.index(name), column))) is None:
            return np.full(len(self.order), np.nan, np.float32)
        length = self.size * np.float32().itemsize
        self.scratch.seek(slot * length)
        return np.frombuffer(self.scratch.read(length), np.float32)[self.order]
