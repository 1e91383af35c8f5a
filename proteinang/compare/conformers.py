"""A switch's conformers as groups to compare: `compare: {by: switch_1}`."""

import polars as pl

from proteinang.alignment.aligned import AlignedFamily
from proteinang.store.schemas.switches import CONFORMERS, NO_CONFORMER


def conformer_columns(family: AlignedFamily) -> dict[str, pl.Series]:
    """Each observation's conformer, by the names `switch_1`, `switch_2` and so on.

    It is null for an observation that fits no conformer, or that the switches stage thinned out.
    """
    keys, columns = ["member", "model"], {}
    stored = CONFORMERS.read(family.folder).filter(pl.col("conformer") != NO_CONFORMER)
    for (number,), rows in stored.group_by("switch", maintain_order=True):
        joined = family.observations.select(keys).join(rows, keys, "left", maintain_order="left")
        columns[f"switch_{number}"] = joined["conformer"].rename(f"switch_{number}")
    return columns
