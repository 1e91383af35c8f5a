"""What a clock hands back to the stage, and the rows that its matrices become."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from proteinang.alignment.aligned import AlignedFamily
from proteinang.alignment.labels import with_residue_numbers
from proteinang.stats.angles import wrap
from proteinang.store.tables import Table

# A time this far above its lower limit has a rate that cannot be told from 0.
WIDEST_RATIO = 4


class NoClock(Exception):
    """The family lacks this clock. The message tells the report's reader why."""


@dataclass
class Findings:
    """Blocks of rows by their table's file, sentences for the report, and summary entries."""

    rows: dict[str, list[dict[str, list[Any]]]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    references: list[str] = field(default_factory=list)
    summary: dict[str, Any] = field(default_factory=dict)

    def add(self, table: Table, columns: dict[str, Any]) -> None:
        """Arrays are broadcast together, and other values are repeated down the rows."""
        arrays = {
            name: each for name, each in columns.items() if isinstance(each, np.ndarray | list)
        }
        values = [each.ravel().tolist() for each in np.broadcast_arrays(*arrays.values())]
        count = len(values[0]) if arrays else 1
        block = {name: [each] * count for name, each in columns.items()}
        self.rows.setdefault(table.file, []).append(block | dict(zip(arrays, values, strict=True)))

    def table(self, table: Table, family: AlignedFamily) -> pl.DataFrame:
        """All rows, with the reference's numbering. Columns that nothing gave are empty."""
        schema = {
            name.format(angle=angle): dtype
            for name, (dtype, _) in table.columns.items()
            for angle in family.angle_names
        }
        columns: dict[str, list[Any]] = {name: [] for name in schema}
        for block in self.rows.get(table.file, []):
            empty = [None] * max(map(len, block.values()))
            for name, values in columns.items():
                values += block.get(name, empty)
        rows = pl.DataFrame(columns, schema, strict=False)
        if "position" not in schema or rows.is_empty():
            return rows
        extra = [name for name in ("label", "doubtful", "consensus") if name in schema]
        rows = with_residue_numbers(rows, family.positions, extra)
        return rows.sort("position", nulls_last=True, maintain_order=True).select(list(schema))


def bounded(name: str, value: Any, interval: tuple[Any, Any]) -> dict[str, Any]:
    """The three columns of `store.tables.with_interval`. An endless interval is left empty."""
    low, high = (np.where(np.isfinite(interval[1]), end, np.nan) for end in interval)
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def open_ended(name: str, value: Any, low: Any, high: Any) -> dict[str, Any]:
    """Like `bounded`, but a finite end stays as a bound when the other is infinite."""
    columns = {name: value, f"{name}_low": low, f"{name}_high": high}
    return {key: np.where(np.isfinite(each), each, np.nan) for key, each in columns.items()}


def time_columns(times: np.ndarray, low: np.ndarray, high: np.ndarray) -> dict[str, np.ndarray]:
    """Columns for relaxation times (K,), slowest first, and their limits; NaN for no time.

    A time with no upper limit is given as its lower bound, so that sorting a table finds what is
    surely slow. That bound is its lower limit, or the next time in the list if that is longer.
    """
    is_bound = np.isinf(high)
    given = np.fmax.accumulate(np.where(is_bound, low, times)[::-1])[::-1]
    apparent = np.where(is_bound & (times < WIDEST_RATIO * low), times, np.nan)
    return open_ended("time_ps", given, low, high) | {
        "lower_bound": is_bound,
        "apparent_time_ps": apparent,
    }


def matrix_rows(
    names: Sequence[str],
    mu: np.ndarray,
    matrices: dict[str, np.ndarray],
    labels: dict[str, Any],
    observed: np.ndarray | None = None,
) -> dict[str, Any]:
    """Columns of `diffusion.tsv` for M models: `mu` (M, p), `matrices` (M, p, p), `labels` (M,).

    Angles that are not `observed` (M, p) get no rows.
    """
    observed = np.ones(mu.shape, bool) if observed is None else observed
    model, first, second = np.nonzero(observed[:, :, None] & observed[:, None, :])
    return {
        "angle_1": np.array(names)[first],
        "angle_2": np.array(names)[second],
        "mu": np.degrees(wrap(mu))[model, first],
        **{name: values[model, first, second] for name, values in matrices.items()},
        **{name: np.asarray(values)[model] for name, values in labels.items()},
    }
