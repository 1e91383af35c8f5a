"""Held-out scores as tables: of residues, and of members."""

import numpy as np
import polars as pl

from proteinang.alignment.aligned import AlignedFamily
from proteinang.family.density.validation import HeldOut
from proteinang.family.torsions import Torsions
from proteinang.store.schemas.fit import OUTLIERS


def scored_residues(family: AlignedFamily, torsions: Torsions, held_out: HeldOut) -> pl.DataFrame:
    residues = family.residues(list(OUTLIERS.schema)[:-2]).drop_nulls("position")
    index = torsions.as_table(np.arange(len(torsions), dtype=np.int32), -1)
    rows = index[residues["observation"].to_numpy(), residues["position"].to_numpy() - 1]
    scored = residues.filter(rows >= 0).with_columns(
        pl.col("position") if family.is_one_family else pl.lit(None).alias("position"),
        log_density=held_out.log_density[rows[rows >= 0]],
        p=held_out.p[rows[rows >= 0]],
    )
    return scored.select(*OUTLIERS.schema).sort("p", maintain_order=True)


def member_scores(scored: pl.DataFrame, outlier_p: float) -> pl.DataFrame:
    unusual = pl.col("p") < outlier_p
    return (
        scored.group_by("member")
        .agg(
            residues=pl.len(),
            unusual=unusual.sum(),
            share=unusual.mean(),
            mean_log_density=pl.col("log_density").mean(),
        )
        .sort("share", "member", descending=[True, False])
    )
