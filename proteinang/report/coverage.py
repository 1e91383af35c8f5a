"""Which positions a family's headlines and tracks speak of, so that rare insertions do not lead."""

import polars as pl

WELL_COVERED = pl.col("n") >= pl.max("n") / 2


def judged_positions(positions: pl.DataFrame) -> pl.DataFrame:
    return positions.filter(pl.col("behaviour").is_not_null(), WELL_COVERED)


def on_tracks(positions: pl.DataFrame) -> pl.Series:
    """The reference's residues, and the insertions that most members have."""
    return positions.filter(pl.col("resnum").is_not_null() | WELL_COVERED)["position"]
