"""The table that says what each observation is and which unit it belongs to."""

import polars as pl

from proteinang.store.tables import Table

OBSERVATIONS = Table(
    "work/observations.parquet",
    "A row per member and model.",
    {
        "member": (pl.String, "The member."),
        "member_index": (pl.Int32, "Its row in `alignment.fasta`, from 0."),
        "structure": (pl.String, "The structure or replica."),
        "model": (pl.Int32, "Model or frame, from 1."),
        "time_ps": (pl.Float64, "Time of the frame, in picoseconds."),
        "entry": (pl.String, "The entry."),
        "group": (pl.String, "The sheet's group."),
        "first_row": (pl.Int64, "Where its rows start in `torsions.parquet`, from 0."),
        "rows": (pl.Int64, "How many rows it has there."),
        "unit": (pl.Int32, "The independent unit, from 0."),
        "weight": (pl.Float64, "Its weight; the weights sum to the effective sample size."),
    },
)
