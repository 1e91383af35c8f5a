"""The reference's chain, along which `sample` draws and whose bonds it builds with."""

from typing import Any

import polars as pl

from proteinang.alignment.aligned import AlignedFamily
from proteinang.store.schemas.align import BACKBONE


def chain_template(family: AlignedFamily) -> dict[str, Any] | None:
    """The reference's aligned residues, as lists for `model.json`; None if it has none."""
    residues = (
        pl.scan_parquet(family.folder / BACKBONE.file, glob=False)
        .filter(member=family.reference)
        .collect()
    )
    residues = (
        residues.filter(pl.col("model") == pl.col("model").min())
        .with_columns(pl.col("linked") & pl.col("position").is_not_null().shift(fill_value=False))
        .drop_nulls("position")
    )
    if residues.is_empty():
        return None
    sequence = family.sequences[family.members.index(family.reference)]
    atoms = residues["backbone"].to_numpy().round(3).ravel()
    listed = residues.select("position", "resnum", "icode", "resname", "linked")
    return {
        **listed.to_dict(as_series=False),
        "code": sequence[residues["position"].to_numpy() - 1].tolist(),
        "chain": residues["chain"][0],
        "backbone": pl.Series(atoms, nan_to_null=True).to_list(),
    }
