"""The batches' residue tables: a catalogue of them, and the members' rows copied out."""

from pathlib import Path

import numpy as np
import polars as pl

from proteinang import structures
from proteinang.alignment.duplicates import COMPARED, originals
from proteinang.alignment.members import Member
from proteinang.store.listing import Candidate, batch_residues
from proteinang.store.schemas.align import BACKBONE, TORSIONS
from proteinang.store.tables import write_table

MOLECULE = ["source", "chain", "molecule"]
RESIDUE = [*MOLECULE, "resnum", "icode", "repeat"]
FINAL = [f"final_{name}" for name in COMPARED]
WITH_BACKBONE = ["member", "structure", "model", "chain", "resnum", "icode", "resname", "position", "linked", "unreliable", "backbone"]  # fmt: skip
# Tells apart residues of one molecule that have the same number.
REPEAT = pl.int_range(pl.len(), dtype=pl.Int32).over(*RESIDUE[:-1], "model").alias("repeat")


def _scan(folder: Path, batch: str | None) -> pl.LazyFrame:
    return pl.scan_parquet(batch_residues(folder, str(batch)), glob=False)


def read_catalog(folder: Path, candidates: list[Candidate]) -> pl.DataFrame:
    """Every chain's first model, with its reliable torsions there and in its final model."""
    parts = []
    for batch in sorted({candidate.batch for candidate in candidates if candidate.batch}):
        scan, model = _scan(folder, batch), pl.col("model")
        spans = (
            scan.group_by(MOLECULE)
            .agg(first=model.min(), final=model.max())
            .collect(engine="streaming")
        )
        ends = sorted({*spans["first"], *spans["final"]})
        table = scan.filter(model.is_in(ends)).drop("backbone").collect(engine="streaming")
        table = structures.without_unreliable(table).with_columns(REPEAT)
        table = table.join(spans, on=MOLECULE, maintain_order="left")
        later = table.filter(model == pl.col("final"), model > pl.col("first"))
        later = later.select(*RESIDUE, pl.col(COMPARED).name.prefix("final_"))
        kept = [*RESIDUE, "model", "final", "polymer", "code", "label_seq", "linked", *COMPARED]
        table = table.filter(model == pl.col("first")).select(kept)
        table = table.join(later, on=RESIDUE, how="left", maintain_order="left")
        table = table.with_columns(batch=pl.lit(batch), is_repeated=pl.col("repeat").max() > 0)
        parts.append(table.cast(dict.fromkeys([*COMPARED, *FINAL], pl.Float32)))
    return pl.concat(parts, rechunk=True) if parts else pl.DataFrame()


def write_residues(
    folder: Path, members: list[Member], columns: list[np.ndarray], catalog: pl.DataFrame
) -> int:
    """Write the members' rows, in their order. Returns how many repeated models were dropped."""
    sizes = [len(own) for own in columns]
    rows = np.concatenate([member.chain.rows for member in members])
    index = np.repeat(np.arange(len(members)), sizes)
    places = catalog.select(*RESIDUE, "batch", "is_repeated")[rows].with_columns(
        member_index=index,
        structure=pl.Series([member.candidate.structure for member in members])[index],
        member=pl.Series([member.name for member in members])[index],
        position=pl.Series(np.concatenate(columns) + 1, dtype=pl.Int32).replace(0, None),
        follows=(np.diff(rows, prepend=-2) == 1) & (np.diff(index, prepend=-1) == 0),
    )
    static = sorted({m.candidate.batch for m in members if m.candidate.topology is None}, key=str)
    parts, repeated = [], 0
    if static:
        table = pl.concat(_placed(folder, batch, places).collect() for batch in static)
        table = table.sort("member_index", "model", maintain_order=True)
        table, repeated = _without_repeated_models(table)
        parts.append(table.lazy())
    for number, member in enumerate(members):
        if member.candidate.topology is not None:  # streamed, since it may not fit in memory
            own = places.filter(member_index=number)
            parts.append(_placed(folder, member.candidate.batch, own))

    everything = pl.concat(parts).with_columns(pl.col("linked") & pl.col("follows"))
    write_table(everything.select(list(TORSIONS.columns)), folder / TORSIONS.file)
    with_backbone = everything.filter(pl.col("backbone").is_not_null())
    write_table(with_backbone.select(WITH_BACKBONE), folder / BACKBONE)
    return repeated


def _placed(folder: Path, batch: str | None, places: pl.DataFrame) -> pl.LazyFrame:
    """The batch's rows that are members' residues, with their members and positions."""
    own = places.filter(batch=batch)
    repeat = REPEAT if own["is_repeated"].any() else pl.lit(0, pl.Int32)
    table = _scan(folder, batch).drop("structure").with_columns(repeat=repeat)
    return table.join(own.lazy(), on=RESIDUE, maintain_order="left")


def _without_repeated_models(table: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """Drop models that repeat an earlier one of their member, as in a biological assembly."""
    runs = table.select(pl.struct("member_index", "model").rle()).to_series().struct.unnest()
    owners, sizes = runs["value"].struct["member_index"], runs["len"].to_numpy()
    if owners.is_unique().all():
        return table, 0
    torsions = np.split(table.select(COMPARED).to_numpy(), np.cumsum(sizes)[:-1])
    kept = originals(owners.to_list(), torsions) == np.arange(len(sizes))
    return table.filter(np.repeat(kept, sizes)), int(np.sum(~kept))
