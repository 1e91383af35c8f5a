"""A table's angles in radians, with a check of their unit, and the rows not to trust."""

from pathlib import Path

import numpy as np
import polars as pl

from proteinang.errors import UserError
from proteinang.store.numeric_columns import ROW, refuse

LARGEST_RADIANS = 6.3  # 2π, rounded up as tables round it
ENOUGH_TO_TELL = 10  # values, before one small column among large ones is suspect


def in_radians(
    path: Path, table: pl.DataFrame, names: list[str], radians: bool | None
) -> tuple[pl.DataFrame, list[str]]:
    """The table with its angles converted, and notes. `radians` is None if the user did not say."""
    for name in names:
        if not table[name].count():
            raise UserError(f"{path}: column {name} has no values")
    if radians:
        cause = "is beyond 2π, so the angles look like degrees; leave out --radians"
        for name in names:
            refuse(path, table, name, pl.col(name).abs() > LARGEST_RADIANS, cause)
        return table, []

    small = [name for name in names if (table[name].abs() <= LARGEST_RADIANS).all()]
    if small != names:
        small = [name for name in small if table[name].count() >= ENOUGH_TO_TELL]
    if small and radians is None:
        advice = "add --radians" if small == names else "give all columns one unit"
        raise UserError(
            f"{path}: every value of {' and '.join(small)} is within ±2π, which looks like "
            f"radians; {advice}, or add --degrees if they are degrees"
        )
    notes = []
    for name in names:
        angle = pl.col(name)
        cause = "is beyond ±360°; leave the cell empty if the angle is missing"
        refuse(path, table, name, angle.abs() > 360, cause)
        # DSSP writes 360 for an undefined angle, among values from −180 to 180.
        others = table[name].filter(table[name] != 360)
        marked = table[name].count() - len(others)
        if marked and (others < 0).any() and (others <= 180).all():
            notes.append(f"Took 360 to mean a missing {name}, in {marked:,} rows.")
            table = table.with_columns(angle.replace(360, None))
    return table.with_columns(pl.col(names) * (np.pi / 180)), notes


def unreliable_rows(table: pl.DataFrame) -> list[int]:
    """Rows that `proteinang extract` marked, and their neighbours, whose torsions share atoms."""
    if "unreliable" not in table or "resnum" not in table:
        return []
    table = table.with_columns(pl.col("resnum").cast(pl.Int64, strict=False))
    marked = table.filter(pl.col("unreliable").is_in(["unobserved", "low confidence"]))
    near = pl.concat(marked.with_columns(pl.col("resnum") + shift) for shift in (-1, 0, 1))
    keys = [name for name in ("structure", "model", "chain", "resnum") if name in table]
    return table.join(near, on=keys, how="semi", nulls_equal=True)[ROW].to_list()
