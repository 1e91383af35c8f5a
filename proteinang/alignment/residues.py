"""The members' rows, copied out of the batches' residue tables with their positions."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from proteinang.alignment.catalog import RESIDUE, scan_batch, with_repeat
from proteinang.alignment.members import Member
from proteinang.alignment.units.duplicates import COMPARED, originals
from proteinang.store.schemas.align import BACKBONE, TORSIONS
from proteinang.structures.streaming import write_chunks

CHUNK_ROWS = 250_000


def write_residues(
    folder: Path, members: list[Member], columns: list[np.ndarray], catalog: pl.DataFrame
) -> tuple[list[pl.DataFrame], int]:
    """Write the members' torsions. Return their backbones and how many models were repeats.

    Structures come member by member. A trajectory is read once, so it stays frame by frame.
    """
    by_batch: dict[str | None, list[int]] = defaultdict(list)
    by_trajectory: dict[str | None, list[int]] = defaultdict(list)
    for index, member in enumerate(members):
        listed = member.candidate
        (by_trajectory[listed.path] if listed.topology else by_batch[listed.batch]).append(index)

    def places(indices: list[int]) -> pl.DataFrame:
        rows = np.concatenate([members[index].chain.rows for index in indices])
        owner = np.repeat(range(len(indices)), [len(columns[index]) for index in indices])
        position = np.concatenate([columns[index] for index in indices]) + 1
        return catalog.select(RESIDUE)[rows].with_columns(
            member_index=np.array(indices)[owner],
            structure=pl.Series([members[index].candidate.structure for index in indices])[owner],
            member=pl.Series([members[index].name for index in indices])[owner],
            position=pl.Series(position, dtype=pl.Int32).replace(0, None),
            follows=(np.diff(rows, prepend=-2) == 1) & (np.diff(owner, prepend=-1) == 0),
        )

    static = [_structure_rows(scan_batch(folder, b), places(own)) for b, own in by_batch.items()]
    repeated = sum(count for _, count in static)
    backbones = []

    def chunks() -> Iterator[pl.DataFrame]:
        if static:
            yield from _in_member_order([rows for rows, _ in static])
        for path, own in by_trajectory.items():
            frame = catalog.select(pl.arg_where(pl.col("source") == path)).to_series()
            rows = np.concatenate([members[index].chain.rows for index in own]) - frame[0]
            scan = scan_batch(folder, members[own[0]].candidate.batch)
            yield from _frames(scan, len(frame), rows, places(own))

    def torsion_rows(rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.with_columns(pl.col("linked") & pl.col("follows"))
        backbones.append(rows.select(list(BACKBONE.columns)).drop_nulls("backbone"))
        return rows.select(list(TORSIONS.columns))

    write_chunks(map(torsion_rows, chunks()), TORSIONS.empty(), folder / TORSIONS.file)
    return backbones, repeated


def write_backbones(
    folder: Path, backbones: list[pl.DataFrame], observations: pl.DataFrame
) -> None:
    """Write the backbones of all structures, and of one frame in each `period` of each track.

    So the frames that have coordinates do not depend on how a run is divided into files.
    """
    keys = ["member", "model"]
    stored = pl.concat(rows.select(keys).unique() for rows in backbones).unique()
    kept = observations.join(stored, keys, "semi", maintain_order="left")
    if "period" in kept:
        is_first = pl.struct("track", "period").is_first_distinct()
        kept = kept.filter(is_first | pl.col("track").is_null())
    chunks = iter(backbones)
    if kept.height < stored.height:
        chunks = (rows.join(kept, keys, "semi", maintain_order="left") for rows in backbones)
    write_chunks(chunks, BACKBONE.empty(), folder / BACKBONE.file, BACKBONE.compression)


def _structure_rows(scan: pl.LazyFrame, places: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """The members' rows, less the models that repeat an earlier one, as an assembly's do."""
    table = with_repeat(scan.drop("structure", "label_seq").collect())
    table = table.join(places, on=RESIDUE, maintain_order="left").drop("source", "repeat")
    if table["model"].n_unique() == 1:
        return table, 0
    table = table.sort("member_index", "model", maintain_order=True)
    runs = table.select(pl.struct("member_index", "model").rle()).to_series().struct.unnest()
    owners, sizes = runs["value"].struct["member_index"], runs["len"].to_numpy()
    torsions = np.split(table.select(COMPARED).to_numpy(), np.cumsum(sizes)[:-1])
    kept = originals(owners.to_list(), torsions) == np.arange(len(sizes))
    return table.filter(np.repeat(kept, sizes)), int(np.sum(~kept))


def _in_member_order(parts: list[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Sort a chunk at a time, which spares a second copy of a large family."""
    table = pl.concat(parts, rechunk=False)
    order = np.argsort(table["member_index"].to_numpy(), kind="stable")
    for start in range(0, len(order), CHUNK_ROWS):
        rows = order[start : start + CHUNK_ROWS]
        yield table.slice(rows[0], len(rows)) if (np.diff(rows) == 1).all() else table[rows]


def _frames(
    scan: pl.LazyFrame, length: int, rows: np.ndarray, places: pl.DataFrame
) -> Iterator[pl.DataFrame]:
    """Stream a trajectory's members, which are the same `rows` of each frame's `length`."""
    frames = max(CHUNK_ROWS // length, 1)
    wanted = (length * np.arange(frames)[:, None] + rows).ravel()
    labels = places.drop(RESIDUE)[np.tile(np.arange(len(rows)), frames)]
    total = scan.select(pl.len()).collect().item()
    for start in range(0, total, frames * length):
        chunk = scan.drop("structure", "source").slice(start, frames * length).collect()
        if not np.array_equal(rows, np.arange(length)):
            chunk = chunk[wanted[wanted < chunk.height]]
        yield chunk.hstack(labels.head(chunk.height))
