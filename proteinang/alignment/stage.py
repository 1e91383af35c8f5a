"""The align stage: which chains belong to the family, their columns and their weights."""

from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from proteinang.alignment.catalog import read_catalog
from proteinang.alignment.columns.assignment import Alignment, align_chains
from proteinang.alignment.columns.supplied import SuppliedAlignment
from proteinang.alignment.identity import pairwise_identity, strings
from proteinang.alignment.labels import column_table
from proteinang.alignment.members.candidates import (
    Member,
    gather_members,
    name_members,
    refuse_name_clashes,
)
from proteinang.alignment.members.membership import choose_members, choose_polymer
from proteinang.alignment.members.names import reference_choices
from proteinang.alignment.units.copies import exclude_copies
from proteinang.alignment.units.observations import write_observations
from proteinang.config.align import Align
from proteinang.errors import UserError
from proteinang.store.atomic import write_text
from proteinang.store.listing import FETCHED, read_candidates
from proteinang.store.schemas.align import ALIGNMENT, COLUMNS, MEMBERS, SHAPE
from proteinang.store.summaries import write_summary


def run(folder: Path, options: Align, alignment: Path | None, reference: str | None) -> None:
    candidates = read_candidates(folder / FETCHED)
    catalog = read_catalog(folder, candidates)
    everyone = gather_members(folder, candidates, catalog)
    name_members(everyone)
    copies = exclude_copies(everyone, catalog, reference)
    polymer = choose_polymer(_included(everyone, folder))
    supplied = SuppliedAlignment(alignment, polymer) if alignment else None
    if supplied:
        supplied.find_rows(_included(everyone, folder))
    is_one_family, notes = choose_members(_included(everyone, folder), polymer, options)
    name_members(everyone)
    refuse_name_clashes(everyone)
    for copy, original in copies.items():
        copy.reason = original.reason or f"identical coordinates to {original.name}"

    members = _included(everyone, folder)
    choices = reference_choices(reference, everyone) if reference else members
    chains = [member.own for member in members]
    if is_one_family:
        given = [supplied.columns(member) for member in members] if supplied else None
        aligned = align_chains(chains, catalog["place"].to_numpy(), options, given)
    else:
        aligned = Alignment.side_by_side(chains)
    sequences = aligned.letters(chains)
    columns = list(map(Member.spread, members, aligned.columns))
    covered = dict(zip(members, (np.sum(own >= 0) for own in columns), strict=True))
    chosen = members.index(max(choices, key=covered.__getitem__))
    observed = write_observations(folder, members, columns, sequences, catalog, options.redundancy)
    numbers = catalog.select("resnum", "icode", "code", "uniprot", "uniprot_resnum")
    numbers = numbers[members[chosen].chain.rows].with_columns(position=columns[chosen] + 1)
    table = column_table(sequences, observed.weights, numbers, aligned.confidence)
    COLUMNS.write(table.select(list(COLUMNS.schema)), folder)
    shape = pl.DataFrame(aligned.shape.round(3), list(SHAPE.schema)[1:], orient="row")
    SHAPE.write(table.select("position").hstack(shape), folder)
    headers = [" ".join(member.name.split()) for member in members]
    fasta = zip(headers, strings(sequences), strict=True)
    write_text("".join(f">{name}\n{row}\n" for name, row in fasta), folder / ALIGNMENT)
    identity = pairwise_identity(sequences, sequences[[chosen]])[:, 0] if is_one_family else None
    MEMBERS.write(_member_table(everyone, observed.members, identity), folder)

    notes += supplied.notes(members, aligned.columns) if supplied and is_one_family else []
    summary = {
        "notes": notes + observed.notes,
        "methods": observed.methods,
        "polymer": polymer,
        "is_one_family": is_one_family,
        "alignment": ("supplied" if supplied else "computed") if is_one_family else "none",
        "reference": members[chosen].name,
        "members": len(members),
        "excluded": len(everyone) - len(members),
        "positions": sequences.shape[1],
        **observed.summary,
    }
    write_summary(summary, folder, "align")


def _included(members: list[Member], folder: Path) -> list[Member]:
    if included := [member for member in members if member.included]:
        return included
    commonest = Counter(member.reason for member in members).most_common(3)
    example = {member.reason: member.name for member in reversed(members)}
    reasons = "; ".join(f"{example[reason]}: {reason}" for reason, _ in commonest)
    raise UserError(f"family '{folder.name}' has no usable member. {reasons}")


def _member_table(
    members: list[Member], used: pl.DataFrame, identity: np.ndarray | None
) -> pl.DataFrame:
    rows = [
        {
            "member": member.name,
            "structure": member.candidate.structure,
            "chain": member.chain_id,
            "entry": member.entry,
            "group": member.candidate.group,
            "status": "included" if member.included else "excluded",
            "reason": member.reason or member.remark,
            "residues": len(member.sequence) or None,
        }
        for member in members
    ]
    return (
        pl.DataFrame(rows, infer_schema_length=None)
        .join(used.with_columns(identity=identity), on="member", how="left", maintain_order="left")
        .with_columns(entry=pl.coalesce("entry_right", "entry"))
        .select(list(MEMBERS.schema))
    )
