"""How far each residue shifts and turns between two groups, in the chain's frame and its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from proteinang.compare.backbone import interval_columns
from proteinang.compare.pairs import Pair
from proteinang.compare.shape.changes import Change, shift_between, turn_between
from proteinang.form.ensemble import Ensemble
from proteinang.form.registration import ABSENT, gather
from proteinang.geometry.bookstein import bookstein_axes
from proteinang.stats.groups.differences import averages

NEIGHBOURS = (-2, -1, 1, 2)  # along the chain; the next ones alone hardly move in a residue's frame
CELLS_AT_ONCE = 200_000  # observations × positions


@dataclass(frozen=True)
class Frames:
    """An ensemble in the chain's Bookstein frame, and in each residue's own."""

    ensemble: Ensemble

    @cached_property
    def chain(self) -> tuple[np.ndarray, np.ndarray]:
        """The origin (3,) and axes (3, 3) that the anchors' mean places fix.

        Each member's own anchors would add their wobble to every residue, so members are first
        superposed on the whole core.
        """
        anchors = self.ensemble.superposed[:, self.ensemble.registration.anchors]
        if not anchors.size:
            return np.zeros(3), np.eye(3)
        base = averages(anchors, np.zeros(len(anchors), int), self.ensemble.family.weights)[0]
        return base[0], bookstein_axes(base)

    @cached_property
    def places(self) -> np.ndarray:
        """(observations, positions, 3) in Å, in the chain's frame."""
        origin, axes = self.chain
        return ((self.ensemble.superposed - origin) @ axes).astype(np.float32)

    def orientations(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Each residue's own axes in the chain's frame: (rows, columns, 3, 3)."""
        rotation = self.chain[1].T @ self.ensemble.registration.rotation[rows, None]
        return rotation @ gather(self.ensemble.backbones.axes, self._cells(rows, columns))

    def local(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """In each residue's frame, its `NEIGHBOURS` (rows, columns, 4, 3) and the next axes."""
        backbones, cells = self.ensemble.backbones, self._cells(rows, columns)
        others = (cells[..., None] + NEIGHBOURS).clip(0, len(self._stretch) - 1)
        bonded = (self._stretch[others] == self._stretch[cells, None]) & (
            others - cells[..., None] == NEIGHBOURS
        )
        others[~bonded] = ABSENT
        axes = gather(backbones.axes, cells)
        steps = gather(backbones.centres, others) - backbones.centres[cells, None]
        return steps @ axes, axes.mT @ gather(backbones.axes, others[..., NEIGHBOURS.index(1)])

    def _cells(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.ensemble.grid[np.ix_(rows, columns)]

    @cached_property
    def _stretch(self) -> np.ndarray:
        """(residues,) numbers that are equal along an unbroken stretch of reliable residues."""
        backbones = self.ensemble.backbones
        unreliable = backbones.rows["unreliable"].is_not_null().to_numpy()
        return np.cumsum(~backbones.linked | unreliable | np.roll(unreliable, 1))


def shift_rows(frames: Frames, pair: Pair) -> pl.DataFrame:
    """A row of `residue_shifts.tsv` for each position that half of each group's units have.

    The further column `error` is the root mean square error of the shift, in Å.
    """
    length = frames.places.shape[1]
    count = min(1 + len(pair.rows) * length // CELLS_AT_ONCE, length)
    table = pl.concat(
        _rows(frames, pair, each) for each in np.array_split(np.arange(length), count)
    )
    units = pl.col("^units_[12]$")
    return table.filter(pl.all_horizontal((2 * units >= units.max()) & (units > 0)))


def _rows(frames: Frames, pair: Pair, columns: np.ndarray) -> pl.DataFrame:
    groups, rows = pair.groups, pair.rows
    neighbours, next_axes = frames.local(rows, columns)
    shift = shift_between(groups, frames.places[np.ix_(rows, columns)][:, :, None])
    changes: dict[str, Change] = {
        "shift": shift,
        "turn": turn_between(groups, frames.orientations(rows, columns)),
        "local_shift": shift_between(groups, neighbours),
        "local_turn": turn_between(groups, next_axes),
    }
    table = {"position": columns + 1, "error": shift.error}
    for name, change in changes.items():
        table |= interval_columns(name, change.size)
    for side in (0, 1):
        table[f"units_{side + 1}"] = shift.units[side]
        table |= {f"{axis}_{side + 1}": shift.means[side, :, 0, j] for j, axis in enumerate("xyz")}
    return pl.DataFrame(table)
