"""The members' own scores as tables: of residues, and of members."""

import numpy as np
import polars as pl

from proteinang.alignment.aligned import AlignedFamily
from proteinang.family.model import FamilyModel
from proteinang.family.residue_kinds import residue_kinds
from proteinang.store.schemas.fit import OUTLIERS, SCORES


def scores_of(model: FamilyModel, family: AlignedFamily) -> np.ndarray:
    """Log densities and p (observations, positions, 2) of members that were not fitted."""
    theta, members = family.angles(), family.observations["member_index"].to_numpy()
    kinds = residue_kinds(family.sequences, model.residue_kinds)[members]
    columns = np.broadcast_to(np.arange(theta.shape[1]), kinds.shape)
    scores = model.score(theta.reshape(kinds.size, -1), columns.ravel(), kinds.ravel())
    return np.stack(scores, axis=1).reshape(*kinds.shape, 2)


def scored_residues(family: AlignedFamily, scores: np.ndarray) -> pl.DataFrame:
    """The rows of `outliers.tsv`, from (observations, positions, `SCORES`); NaN for none."""
    residues = family.residues([name for name in OUTLIERS.schema if name not in SCORES]).drop_nulls(
        "position"
    )
    own = scores[residues["observation"].to_numpy(), residues["position"].to_numpy() - 1]
    scored = residues.with_columns(
        pl.col("position") if family.is_one_family else pl.lit(None).alias("position"),
        **dict(zip(SCORES, own.T, strict=True)),
    )
    return (
        scored.filter(np.isfinite(own[:, 1]))
        .select(*OUTLIERS.schema)
        .sort("p", maintain_order=True)
    )


def member_scores(scored: pl.DataFrame, outlier_p: float) -> pl.DataFrame:
    """The rows of `member_scores.tsv`."""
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
