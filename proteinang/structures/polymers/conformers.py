"""One atom for each role of each residue, chosen among alternate locations."""

import numpy as np
from numpy.typing import NDArray

from proteinang.structures.chemistry import MAIN_CHAIN_ROLES, ROLE
from proteinang.structures.polymers.atoms import Atoms, Residues, changes
from proteinang.structures.polymers.links import LINKS, distance

LABELS = 256  # an alternate location's label is one byte


def choose_atoms(residues: Residues, atoms: Atoms) -> tuple[NDArray, NDArray]:
    """Return the atom of each (role, residue), and each residue's name in the chosen conformer.

    A missing atom is −1, and the table has a last column of them for a missing residue.
    """
    table = np.full((len(ROLE), len(residues) + 1), -1, np.int32)
    names = residues.name.copy()
    used = atoms.altloc == 0
    alternate = np.flatnonzero(atoms.altloc)
    if len(alternate):
        split = atoms[alternate]
        labels = _labels_that_keep_links(split, len(residues))
        chosen = split.altloc == labels[split.residue]
        names[split.residue[chosen]] = split.residue_name[chosen]
        # Where the chosen conformer says nothing, another stands in, but side chains never mix.
        has_side_chain = np.zeros(len(residues), bool)
        has_side_chain[split.residue[chosen & _in_side_chain(split.role)]] = True
        spare = np.flatnonzero(
            ~chosen
            & (split.residue_name == names[split.residue])
            & ~(_in_side_chain(split.role) & has_side_chain[split.residue])
        )
        _enter_by_occupancy(table, atoms, alternate[spare])
        used[alternate[chosen]] = True
    _enter(table, atoms, np.flatnonzero(used))
    # Alternate locations that have lost their labels compete atom by atom.
    partial = np.flatnonzero((atoms.altloc == 0) & (atoms.occupancy < 1))
    holder = table[atoms.role[partial], atoms.residue[partial]]
    wins = atoms.occupancy[partial] > atoms.occupancy[holder]
    wins &= (atoms.rank[partial] == atoms.rank[holder]) & (atoms.altloc[holder] == 0)
    _enter_by_occupancy(table, atoms, partial[wins])
    return table, names


def _in_side_chain(role: NDArray) -> NDArray:
    return (role >= MAIN_CHAIN_ROLES) & (role < ROLE["O"])


def _enter(table: NDArray, atoms: Atoms, which: NDArray) -> None:
    """Of atoms that compete for a place, the best name wins and then the first: it is set last."""
    which = which[np.argsort(atoms.rank[which], kind="stable")[::-1]]
    table[atoms.role[which], atoms.residue[which]] = which


def _enter_by_occupancy(table: NDArray, atoms: Atoms, which: NDArray) -> None:
    _enter(table, atoms, which[np.argsort(-atoms.occupancy[which], kind="stable")])


def _labels_that_keep_links(split: Atoms, residue_count: int) -> NDArray:
    """Each residue's label. Neighbours are made to share one until no sound link is broken."""
    tails, heads, limits = _sound_links(split)
    shares_with_previous = np.zeros(residue_count, bool)
    while True:
        groups = np.cumsum(~shares_with_previous)
        labels = _most_occupied(split, groups)
        tail, head = np.full((2, residue_count), -1)
        for ends, chosen in ((tails, tail), (heads, head)):
            taken = ends[split.altloc[ends] == labels[split.residue[ends]]]
            chosen[split.residue[taken]] = taken
        later = split.residue[heads]
        holds = distance(split.xyz, tail[later - 1], head[later]) <= limits
        holds &= (tail[later - 1] >= 0) & (head[later] >= 0)
        broken = later[~holds & (labels[later] != labels[later - 1]) & ~shares_with_previous[later]]
        if not len(broken):
            return labels
        shares_with_previous[broken] = True


def _sound_links(split: Atoms) -> tuple[NDArray, ...]:
    """Pairs of atoms with one label that bond a residue to the next, and their distance limits."""
    keys = split.residue * LABELS + split.altloc
    found = []
    for tail_role, head_role, limit in LINKS:
        tails = np.flatnonzero(split.role == ROLE[tail_role])
        heads = np.flatnonzero(split.role == ROLE[head_role])
        _, i, j = np.intersect1d(keys[tails] + LABELS, keys[heads], return_indices=True)
        sound = distance(split.xyz, tails[i], heads[j]) <= limit
        found.append((tails[i][sound], heads[j][sound], np.full(sound.sum(), limit)))
    return tuple(map(np.concatenate, zip(*found, strict=True)))


def _most_occupied(split: Atoms, groups: NDArray) -> NDArray:
    """For each residue, the label with the highest occupancy in its group; the first on a tie."""
    conformers, first, which = np.unique(
        split.residue * LABELS + split.altloc, return_index=True, return_inverse=True
    )
    occupancy = np.bincount(which, split.occupancy) / np.bincount(which)
    residue, label = np.divmod(conformers, LABELS)
    _, example, shared = np.unique(
        groups[residue] * LABELS + label, return_index=True, return_inverse=True
    )
    # A label that all the group's residues have comes before one that only some have.
    holders, total = np.bincount(shared), np.bincount(shared, occupancy).round(4)
    group = groups[residue[example]]
    order = np.lexsort((first[example], -total, -holders, group))
    best = order[changes(group[order])]
    labels = np.zeros(groups[-1] + 1, np.uint8)
    labels[group[best]] = label[example[best]]
    return labels[groups]
