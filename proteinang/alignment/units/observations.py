"""The align stage's last step: store the members' residues, and what each observation is."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from proteinang.alignment.aligned import MODELLED_ANGLES
from proteinang.alignment.members import Member
from proteinang.alignment.residues import write_residues
from proteinang.alignment.units.levels import list_observations, with_units
from proteinang.alignment.weights import member_weights
from proteinang.store.schemas.observations import OBSERVATIONS


@dataclass(frozen=True)
class Observed:
    """What `write_observations` found.

    `weights` (members,) are the members' weights. `members` has a row for each, in order: `member`,
    `entry`, `weight` and `models`. The rest goes into the stage's summary.
    """

    weights: np.ndarray
    members: pl.DataFrame
    summary: dict[str, Any]
    notes: list[str]
    methods: list[str]


def write_observations(
    folder: Path,
    members: list[Member],
    columns: list[np.ndarray],
    sequences: np.ndarray,
    catalog: pl.DataFrame,
    redundancy: float,
) -> Observed:
    """Write the torsion, backbone and observation tables of the included `members`.

    `columns` holds each member's alignment column per residue (−1 for none), and `sequences`
    (members, positions) their aligned letters.
    """
    entries = np.unique([member.entry for member in members], return_inverse=True)[1]
    weights = member_weights(sequences, entries, redundancy)
    repeated = write_residues(folder, members, columns, catalog)
    observations, unit_kind, notes = with_units(
        folder,
        list_observations(folder, members),
        weights,
        MODELLED_ANGLES[members[0].polymer],
        is_simulation=any(member.candidate.topology for member in members),
    )
    OBSERVATIONS.write(observations.select(list(OBSERVATIONS.schema)), folder)
    if repeated:
        notes.append(f"Models that repeat another of the same member are left out: {repeated}.")
    summary = {
        "entries": int(entries.max()) + 1,
        "observations": observations.height,
        "unit_kind": unit_kind,
        "units": observations["unit"].n_unique(),
        "n_eff": round(float(observations["weight"].sum()), 6),
    }
    used = observations.group_by("member", maintain_order=True).agg(
        pl.first("entry"), pl.sum("weight"), models=pl.len()
    )
    return Observed(weights, used, summary, notes, [])
