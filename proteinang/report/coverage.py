"""Which positions a family's headlines speak of."""

import polars as pl


def well_covered(positions: pl.DataFrame) -> pl.DataFrame:
    """Those with a verdict and half of the data, so that rare insertions do not lead."""
    return positions.filter(pl.col("behaviour").is_not_null(), pl.col("n") >= pl.max("n") / 2)
