"""A side chain's second alternate location, which is evidence of a second rotamer."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from proteinang.structures.chemistry import ROLE
from proteinang.structures.polymers.atoms import changes
from proteinang.structures.polymers.conformers import LABELS
from proteinang.structures.polymers.residues import SIDE_CHAIN, Polymers

ROLES = ("N", "CA", *SIDE_CHAIN)
GAMMA = ROLES.index("gamma atom")  # from this atom on, locations differ in their rotamers
# Crystallographers give atoms that they could not see an occupancy of 0, 0.01 or 0.02.
UNSEEN_OCCUPANCY = 0.025


def second_locations(polymers: Polymers) -> tuple[Polymers, NDArray]:
    """The most occupied location of each side chain besides the chosen one.

    Returns
    -------
    The polymers with that location's atoms, in which other residues have no side chain; and
    its share of the two locations' occupancy, shaped (rows,), NaN where there is none.
    """
    atoms, count = polymers.atoms, len(polymers.residues)
    chosen = np.array([polymers.atom_of[role] for role in ROLES])
    labels = np.append(atoms.altloc, np.uint8(0))[chosen]
    row_of_residue = np.full(atoms.residue.max(initial=0) + 1, -1)
    split_rows = np.flatnonzero(labels[GAMMA:].any(axis=0))
    row_of_residue[atoms.residue[chosen[:, split_rows].max(axis=0)]] = split_rows
    place_of_role = np.full(len(ROLE), -1)
    place_of_role[[ROLE[role] for role in ROLES]] = range(len(ROLES))

    other = np.flatnonzero(atoms.altloc)
    row, place = row_of_residue[atoms.residue[other]], place_of_role[atoms.role[other]]
    rival = chosen[place, row] if count else other
    usable = (row >= 0) & (place >= 0) & (rival >= 0) & (atoms.altloc[other] != atoms.altloc[rival])
    usable &= (atoms.rank[other] == atoms.rank[rival]) & (atoms.occupancy[other] > UNSEEN_OCCUPANCY)
    usable &= atoms.residue_name[other] == atoms.residue_name[rival]
    other, row, place, rival = (values[usable] for values in (other, row, place, rival))

    outer = place >= GAMMA
    keys, which = np.unique(row[outer] * LABELS + atoms.altloc[other[outer]], return_inverse=True)
    second, first = (
        np.bincount(which, atoms.occupancy[those[outer]]) / np.bincount(which)
        for those in (other, rival)
    )
    order = np.lexsort((-second, keys // LABELS))
    best = order[changes(keys[order] // LABELS)]
    label, share = np.zeros(count, np.uint8), np.full(count, np.nan)
    label[keys[best] // LABELS] = keys[best] % LABELS
    share[keys[best] // LABELS] = second[best] / (first[best] + second[best])

    # Atoms without a label belong to both locations. Side chains of two labels never mix.
    table = np.where(label > 0, chosen, -1)
    table[GAMMA:][labels[GAMMA:] > 0] = -1
    taken = atoms.altloc[other] == label[row]
    table[place[taken], row[taken]] = other[taken]
    return replace(polymers, atom_of=dict(zip(ROLES, table, strict=True))), share
