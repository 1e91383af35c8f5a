"""What a clock hands back to the stage, and the rows that its matrices become."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from proteinang.stats.angles import wrap
from proteinang.store.tables import Table


class NoClock(Exception):
    """The family lacks this clock. The message tells the report's reader why."""


@dataclass
class Findings:
    """Rows by their table's file, sentences for the report, and entries for the summary."""

    rows: dict[str, list[pl.DataFrame]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    summary: dict[str, Any] = field(default_factory=dict)

    def add(self, table: Table, columns: dict[str, Any]) -> None:
        """Scalars are repeated down the rows."""
        self.rows.setdefault(table.file, []).append(pl.DataFrame(columns))

    def table(self, table: Table, positions: pl.DataFrame) -> pl.DataFrame:
        """All rows, with the reference's numbering. Columns that nothing gave are empty."""
        labels = [name for name in ("resnum", "icode", "consensus") if name in table.schema]
        rows = pl.concat([table.empty(), *self.rows.get(table.file, [])], how="diagonal_relaxed")
        numbered = (
            rows.drop(labels)
            .cast({"position": pl.Int32})
            .join(positions.select("position", *labels), "position", "left", maintain_order="left")
        )
        # An interval without end says no more than an empty one.
        finite = [
            pl.when(pl.col(name).is_finite()).then(name)
            for name, dtype in numbered.schema.items()
            if dtype == pl.Float64
        ]
        ordered = numbered.sort("position", nulls_last=True, maintain_order=True)
        return ordered.with_columns(finite).select(rows.columns)


def bounded(name: str, value: Any, interval: tuple[Any, Any]) -> dict[str, Any]:
    """The three columns of `store.tables.with_interval`. Half an interval is not given."""
    low, high = (np.where(np.isfinite(interval[1]), end, np.nan) for end in interval)
    return {name: value, f"{name}_low": low, f"{name}_high": high}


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
        **{name: pl.Series(values).gather(model) for name, values in labels.items()},
    }
