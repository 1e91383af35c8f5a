"""Columns of `torsions.parquet`, laid out by observation and position."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from proteinang import structures
from proteinang.store.schemas.align import TORSIONS


@dataclass(frozen=True)
class StoredTorsions:
    """The rows of a family's torsion table that some `observations` cover."""

    folder: Path
    observations: pl.DataFrame
    n_positions: int

    def column(self, name: str) -> pl.Series:
        """A whole column of the table."""
        return pl.read_parquet(self.folder / TORSIONS.file, columns=[name], glob=False).to_series()

    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The observations' rows, and whose each is."""
        first, counts = (self.observations[name].to_numpy() for name in ("first_row", "rows"))
        rows = np.repeat(first - (np.cumsum(counts) - counts), counts)
        rows += np.arange(len(rows))
        return rows, np.repeat(np.arange(len(counts), dtype=np.int32), counts)

    @cached_property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that lie in a column, and their flat indices in (observations, positions)."""
        rows, observation = self.rows()
        position = self.column("position").fill_null(0).to_numpy()[rows]
        cells = observation * np.int64(self.n_positions) + (position - 1)
        return (rows, cells) if position.all() else (rows[position > 0], cells[position > 0])

    @cached_property
    def _unreliable(self) -> pl.Series:
        return self.column("unreliable_angles")

    def angles(self, names: Sequence[str]) -> np.ndarray:
        """(observations, positions, angles) in radians; NaN where absent or unreliable."""
        angles = np.full((self.observations.height * self.n_positions, len(names)), np.nan)
        for index, name in enumerate(names):
            if (column := self.column(name)).count():
                rows, cells = self.cells
                table = pl.DataFrame([column, self._unreliable])
                degrees = structures.without_unreliable(table)[name].to_numpy().take(rows)
                angles[:, index][cells] = np.radians(degrees, out=degrees)
        return angles.reshape(self.observations.height, self.n_positions, len(names))
