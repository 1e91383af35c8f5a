"""The align stage: which chains belong to the family, their columns and their weights."""

from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from proteinang.alignment.aligned import MODELLED_ANGLES
from proteinang.alignment.catalog import read_catalog
from proteinang.alignment.columns import aligned_letters, column_table, member_columns
from proteinang.alignment.duplicates import originals
from proteinang.alignment.identity import pairwise_identity, strings
from proteinang.alignment.members import Member, gather_members, name_members, refuse_name_clashes
from proteinang.alignment.membership import choose_members, choose_polymer
from proteinang.alignment.names import members_called, reference_choices
from proteinang.alignment.residues import write_residues
from proteinang.alignment.supplied import SuppliedAlignment
from proteinang.alignment.units import list_observations, with_units
from proteinang.alignment.weights import member_weights
from proteinang.config.align import Align
from proteinang.errors import UserError
from proteinang.store.atomic import write_text
from proteinang.store.listing import FETCHED, read_candidates
from proteinang.store.schemas.align import ALIGNMENT, COLUMNS, MEMBERS, OBSERVATIONS
from proteinang.store.summaries import write_summary


def run(folder: Path, options: Align, alignment: Path | None, reference: str | None) -> None:
    candidates = read_candidates(folder / FETCHED)
    catalog = read_catalog(folder, candidates)
    everyone = gather_members(folder, candidates, catalog)
    name_members(everyone)
    copies = _exclude_unusable(everyone, catalog, reference)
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
    columns = member_columns(members, catalog["place"].to_numpy(), is_one_family, supplied, options)
    sequences = aligned_letters(members, columns)
    covered = dict(zip(members, (np.sum(own >= 0) for own in columns), strict=True))
    chosen = members.index(max(choices, key=covered.__getitem__))
    entries = np.unique([member.entry for member in members], return_inverse=True)[1]
    weights = member_weights(sequences, entries, options.redundancy)

    repeated = write_residues(folder, members, columns, catalog)
    observations, unit_kind, unit_notes = with_units(
        folder,
        list_observations(folder, members),
        weights,
        MODELLED_ANGLES[polymer],
        is_simulation=any(member.candidate.topology for member in members),
    )
    OBSERVATIONS.write(observations.select(list(OBSERVATIONS.schema)), folder)
    numbers = catalog.select("resnum", "icode")[members[chosen].chain.rows]
    COLUMNS.write(column_table(sequences, weights, numbers, columns[chosen]), folder)
    headers = [" ".join(member.name.split()) for member in members]
    fasta = zip(headers, strings(sequences), strict=True)
    write_text("".join(f">{name}\n{row}\n" for name, row in fasta), folder / ALIGNMENT)
    identity = pairwise_identity(sequences, sequences[[chosen]])[:, 0] if is_one_family else None
    MEMBERS.write(_member_table(everyone, observations, identity), folder)

    notes += unit_notes + (supplied.notes(members, columns) if supplied and is_one_family else [])
    if repeated:
        notes.append(f"Models that repeat another of the same member are left out: {repeated}.")
    summary = {
        "notes": notes,
        "polymer": polymer,
        "is_one_family": is_one_family,
        "alignment": ("supplied" if supplied else "computed") if is_one_family else "none",
        "reference": members[chosen].name,
        "members": len(members),
        "excluded": len(everyone) - len(members),
        "entries": int(entries.max()) + 1,
        "observations": observations.height,
        "positions": sequences.shape[1],
        "unit_kind": unit_kind,
        "units": observations["unit"].n_unique(),
        "n_eff": round(float(observations["weight"].sum()), 6),
    }
    write_summary(summary, folder, "align")


def _exclude_unusable(
    members: list[Member], catalog: pl.DataFrame, reference: str | None
) -> dict[Member, Member]:
    """Exclude chains without torsions, and copies. Returns the original of each copy."""
    if not (members := [member for member in members if member.included]):
        return {}
    values = catalog.select(pl.col(pl.Float32)).to_numpy(order="c")
    for member in members:
        if np.isnan(values[member.chain.rows]).all():
            member.exclude("it has no torsion between observed, reliable atoms")
    preferred = members_called(reference, members) if reference else []
    members = [member for member in dict.fromkeys(preferred + members) if member.included]
    final = catalog["final"].to_numpy() - catalog["model"].to_numpy()
    kinds = [(member.sequence, final[member.chain.rows[0]]) for member in members]
    first = originals(kinds, [values[member.chain.rows].ravel() for member in members])
    # Symmetry mates in one structure stay: they share their entry's weight in any case.
    copies = {
        member: members[index]
        for member, index in zip(members, first, strict=True)
        if members[index].candidate.structure != member.candidate.structure
    }
    for copy in copies:
        copy.exclude("identical coordinates")
    return copies


def _included(members: list[Member], folder: Path) -> list[Member]:
    if included := [member for member in members if member.included]:
        return included
    commonest = Counter(member.reason for member in members).most_common(3)
    example = {member.reason: member.name for member in reversed(members)}
    reasons = "; ".join(f"{example[reason]}: {reason}" for reason, _ in commonest)
    raise UserError(f"family '{folder.name}' has no usable member. {reasons}")


def _member_table(
    members: list[Member], observations: pl.DataFrame, identity: np.ndarray | None
) -> pl.DataFrame:
    used = observations.group_by("member", maintain_order=True).agg(
        pl.sum("weight"), models=pl.len()
    )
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
        .select(list(MEMBERS.schema))
    )
