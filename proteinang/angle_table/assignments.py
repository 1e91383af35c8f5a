"""A table's own rows, with the component that each is likeliest to have come from."""

from pathlib import Path

import numpy as np
import polars as pl

from proteinang.stats.mixture.model import ROWS_AT_ONCE, VonMisesMixture
from proteinang.store.numeric_columns import NO_VALUE, ROW, read_numbers, read_rows
from proteinang.store.spreadsheet import normalise

# Identifiers such as 007 or 1e10 do not match, and so stay as they were written.
PLAIN_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d+([eE][-+]?\d+)?)?$"


def with_components(
    path: Path, names: list[str], rows: pl.Series, model: VonMisesMixture, theta: np.ndarray
) -> pl.DataFrame:
    """All the table's rows. Those that were fitted get their likeliest component, from 1."""
    parts = np.array_split(theta, 1 + len(theta) // ROWS_AT_ONCE)
    best = [
        (each.argmax(axis=1) + 1, each.max(axis=1)) for each in map(model.responsibilities, parts)
    ]
    component, probability = map(np.concatenate, zip(*best, strict=True))
    found = pl.DataFrame({ROW: rows, "component": component, "probability": probability})
    table = read_rows(path, names).filter(pl.any_horizontal(pl.exclude(ROW).is_not_null()))
    angles = table.select(ROW).join(read_numbers(path, names), ROW, "left", maintain_order="left")
    table = pl.DataFrame(
        [
            angles[key].alias(column.name)
            if (key := normalise(column.name)) in names
            else _typed(column)
            for column in table
        ]
    )
    table = table.rename({name: f"{name}_input" for name in found.columns[1:]}, strict=False)
    return table.join(found, on=ROW, how="left", maintain_order="left").drop(ROW)


def _typed(column: pl.Series) -> pl.Series:
    """Numbers as numbers: as text, a negative one would be guarded like a spreadsheet formula."""
    if column.dtype != pl.String:
        return column
    text = column.str.strip_chars()
    given = text.filter(~text.str.contains(NO_VALUE))
    if given.is_empty() or not given.str.contains(PLAIN_NUMBER).all():
        return column
    is_whole = not given.str.contains(".", literal=True).any()
    return text.cast(pl.Int64 if is_whole else pl.Float64, strict=False)
