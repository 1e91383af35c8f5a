"""Whether coordinates can be those of the atoms that they are given for, by their bond lengths."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from proteinang.structures.chemistry import NUCLEIC_BACKBONE, ROLE, unpack
from proteinang.structures.polymers.atoms import changes
from proteinang.structures.polymers.links import LONGEST_BOND, TORN, distance
from proteinang.structures.polymers.residues import SIDE_CHAIN, Polymers

SHORTEST_BOND = 1.12  # Å; longer than a bond to hydrogen, and four thermal widths below C=O
# Old entries have a few bonds that are impossible, and a wrong unit or atom order gives most.
TOLERATED_SHARE = 0.2
# A molecule that a periodic box has split keeps more than half of its bonds.
TOLERATED_SHARE_IF_SPLIT = 0.5
NANOMETRE_BONDS = (0.12, 0.18)
PROTEIN_BONDS = [("N", "CA"), ("CA", "C"), ("C", "O"), *pairwise(("CA", *SIDE_CHAIN))]
NUCLEIC_BONDS = [
    *pairwise(NUCLEIC_BACKBONE),
    *pairwise(("C4'", "O4'", "C1'", "C2'", "C3'")),
    *pairwise(("C1'", "base 1", "base 2")),
]
BACKBONE_BONDS = [("N", "CA"), ("CA", "C"), ("C5'", "C4'"), ("C3'", "O3'")]


def bonded_atoms(polymers: Polymers, bonds: list[tuple[str, str]]) -> tuple[NDArray, NDArray]:
    """The residue of each such bond whose atoms are present, and those atoms, shaped (2, bonds)."""
    ends = np.array([[polymers.atom_of[role] for role in bond] for bond in bonds])
    of_protein = np.array([bond in PROTEIN_BONDS for bond in bonds])[:, None]
    kind, rows = np.nonzero((ends.min(axis=1) >= 0) & (of_protein == (polymers.polymer == 0)))
    return rows, np.array([ends[kind, 0, rows], ends[kind, 1, rows]])


def check_bonds(polymers: Polymers) -> tuple[dict[int, str], list[int]]:
    """Judge several files by the lengths of their backbones' bonds.

    Returns
    -------
    The reason, by the file's index, for each file that has a model with impossible geometry; and
    the indices of the files in which some bond is split, as by a periodic box.
    """
    residues = polymers.residues
    rows, ends = bonded_atoms(polymers, BACKBONE_BONDS)
    lengths = distance(polymers.xyz, *ends)
    starts = changes(residues.file, residues.model)
    model = (np.cumsum(starts) - 1)[rows]
    totals = (np.bincount(model, weights) for weights in (_is_wrong(lengths), lengths > TORN, None))
    bad = np.flatnonzero(_too_many(*totals))
    files, numbers = residues.file[starts][bad], residues.model[starts][bad]
    reasons = {}
    for at in np.flatnonzero(changes(files)).tolist():
        several = (residues.file[starts] == files[at]).sum() > 1
        where = f" in model {numbers[at]}" if several else ""
        fault = _fault(lengths[model == bad[at]])
        reasons[int(files[at])] = f"has impossible geometry{where}: {fault}"
    return reasons, sorted(set(residues.file[rows[lengths > TORN]].tolist()))


def mismatch(polymers: Polymers, frames: NDArray) -> str | None:
    """Why frames, shaped (3, atoms, frames), do not fit the atoms' names; None if they do.

    A simulation never breaks a bond, so one that is impossible in every frame shows that two atoms
    have changed places.
    """
    rows, ends = bonded_atoms(polymers, PROTEIN_BONDS + NUCLEIC_BONDS)
    lengths = np.linalg.norm(frames[:, ends[0]] - frames[:, ends[1]], axis=0)
    wrong = _is_wrong(lengths)
    bad_frames = _too_many(wrong.sum(axis=0), (lengths > TORN).sum(axis=0), len(lengths))
    if bad_frames.any():
        return _fault(lengths[:, bad_frames.argmax()])
    always = np.flatnonzero((wrong & (lengths <= TORN)).all(axis=1))
    if not len(always):
        return None
    residue = polymers.residues[rows[always[:1]]]
    first, second = (list(ROLE)[role] for role in polymers.atoms.role[ends[:, always[0]]])
    return (
        f"{len(always):,} of its bonds cannot be, such as {lengths[always[0], 0]:.1f} Å from "
        f"{first} to {second} in {unpack(residue.name)[0]} {residue.number[0]}, so the atoms are "
        "in another order"
    )


def _is_wrong(lengths: NDArray) -> NDArray:
    return (lengths < SHORTEST_BOND) | (lengths > LONGEST_BOND)


def _too_many(wrong: NDArray, torn: NDArray, count: NDArray | int) -> NDArray:
    return (wrong - torn > TOLERATED_SHARE * count) | (wrong > TOLERATED_SHARE_IF_SPLIT * count)


def _fault(lengths: NDArray) -> str:
    median = np.median(lengths)
    if NANOMETRE_BONDS[0] < median < NANOMETRE_BONDS[1]:
        return f"its bonds are {median:.2f} long, so it is in nanometres and not in ångströms"
    return (
        f"{_is_wrong(lengths).sum():,} of {len(lengths):,} bonds have impossible lengths (the "
        f"median is {median:.2f} Å), so the atoms are in another order or the unit is wrong"
    )
