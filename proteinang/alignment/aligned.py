"""A family as the align stage leaves it, for the stages that follow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from proteinang import structures
from proteinang.alignment.identity import GAP, letters
from proteinang.store.schemas.align import ALIGNMENT, BACKBONE, COLUMNS, TORSIONS
from proteinang.store.schemas.observations import OBSERVATIONS
from proteinang.store.summaries import read_summary

MODELLED_ANGLES = {
    "protein": ("phi", "psi"),
    "RNA": ("alpha", "beta", "gamma", "delta", "epsilon", "zeta", "chi"),
}


@dataclass(frozen=True)
class AlignedFamily:
    """`observations` has a row per member and model, and `positions` one per alignment column.

    `sequences` is (members, positions), with "-" for gaps. `unit_kind` says what the independent
    units are: "entry", "model" or "block" (of time). If `is_one_family` is false, positions merely
    count each member's residues.
    """

    folder: Path
    polymer: str
    is_one_family: bool
    unit_kind: str
    observations: pl.DataFrame
    positions: pl.DataFrame
    members: list[str]
    reference: str
    sequences: np.ndarray

    @property
    def angle_names(self) -> tuple[str, ...]:
        return MODELLED_ANGLES[self.polymer]

    def angles(self, names: Sequence[str] | None = None) -> np.ndarray:
        """(observations, positions, angles) in radians; NaN where absent or unreliable."""
        names = list(names or self.angle_names)
        unreliable = self._column("unreliable_angles")
        angles = np.full((self.observations.height * self.positions.height, len(names)), np.nan)
        rows, cells = self._cells
        for index, name in enumerate(names):
            degrees = structures.without_unreliable(pl.DataFrame([self._column(name), unreliable]))[
                name
            ]
            angles[cells, index] = np.radians(degrees.to_numpy()[rows])
        return angles.reshape(self.observations.height, -1, len(names))

    @cached_property
    def linked(self) -> np.ndarray:
        """(observations, positions): bonded to the member's residue in an earlier column."""
        linked = np.zeros(self.observations.height * self.positions.height, bool)
        rows, cells = self._cells
        follows = self._column("linked") & self._column("position").is_not_null().shift(
            1, fill_value=False
        )
        linked[cells] = follows.to_numpy()[rows]
        return linked.reshape(self.observations.height, -1)

    def previous_columns(self) -> np.ndarray:
        """(observations, positions): the column of the residue that each is bonded to, or −1."""
        filled = np.where(
            self.sequences != GAP, np.arange(self.positions.height, dtype=np.int32), -1
        )
        previous = np.roll(np.maximum.accumulate(filled, axis=1), 1, axis=1)
        return np.where(self.linked, previous[self.observations["member_index"].to_numpy()], -1)

    def residues(self, columns: Sequence[str] = ()) -> pl.DataFrame:
        """A row per residue in chain order: observation, member, position and `columns`.

        These are columns of `torsions.parquet`, where angles are in degrees and none is left out.
        """
        rows, observation = self._rows()
        names = dict.fromkeys(["member", "position", *columns])
        gathered = [self._column(name).gather(rows) for name in names]
        return pl.DataFrame([pl.Series("observation", observation), *gathered])

    def backbone(self) -> pl.DataFrame:
        """Like `residues`, with keys and `backbone`, for the observations that have coordinates."""
        index = self.observations.select("member", "model").with_row_index("observation")
        stored = BACKBONE.read(self.folder)
        stored = stored.join(index, on=["member", "model"], maintain_order="left")
        in_order = stored["observation"].is_sorted()
        return stored if in_order else stored.sort("observation", maintain_order=True)

    def thinned(self, most: int) -> "AlignedFamily":
        """About `most` observations or fewer: every k-th model of each member, with its weight."""
        stride = -(-self.observations.height // max(most, len(self.members)))
        if stride == 1:
            return self
        weight = pl.col("weight")
        kept = (
            self.observations.with_columns(total=weight.sum().over("member"))
            .filter(pl.int_range(pl.len()).over("member") % stride == 0)
            .with_columns(weight * pl.col("total") / weight.sum().over("member"))
            .with_columns((pl.col("unit").rank("dense") - 1).cast(pl.Int32))
        )
        return replace(self, observations=kept.drop("total"))

    def _column(self, name: str) -> pl.Series:
        return pl.read_parquet(self.folder / TORSIONS.file, columns=[name], glob=False).to_series()

    def _rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows of `torsions.parquet` that the observations cover, and whose each is."""
        first, counts = (self.observations[name].to_numpy() for name in ("first_row", "rows"))
        rows = np.repeat(first - (np.cumsum(counts) - counts), counts)
        rows += np.arange(len(rows))
        return rows, np.repeat(np.arange(len(counts), dtype=np.int32), counts)

    @cached_property
    def _cells(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that lie in a column, and their flat indices in (observations, positions)."""
        rows, observation = self._rows()
        position = self._column("position").fill_null(0).to_numpy()[rows]
        cells = observation * np.int64(self.positions.height) + (position - 1)
        return (rows, cells) if position.all() else (rows[position > 0], cells[position > 0])


def load_family(folder: Path) -> AlignedFamily:
    summary, observations = read_summary(folder, "align"), OBSERVATIONS.read(folder)
    return AlignedFamily(
        folder,
        summary["polymer"],
        summary["is_one_family"],
        summary["unit_kind"],
        observations,
        COLUMNS.read(folder),
        observations["member"].unique(maintain_order=True).to_list(),
        summary["reference"],
        letters((folder / ALIGNMENT).read_text(encoding="utf-8").split("\n")[1::2]),
    )
