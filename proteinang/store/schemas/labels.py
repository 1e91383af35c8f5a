"""Tables of the labels stage."""

from dataclasses import replace

import polars as pl

from proteinang.store.schemas import align
from proteinang.store.tables import Table

MEMBERS = replace(align.MEMBERS, file="members.tsv")
LABELS = Table(
    "work/labels.parquet",
    "A row per member: its group, then every other column of the sheet, as text.",
    {
        "member": (pl.String, "The member."),
        "group": (pl.String, "The sheet's group, or the simulation's name."),
    },
)

TABLES = [MEMBERS, LABELS]
