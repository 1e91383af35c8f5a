"""Every torsion, defined once by its atoms, for structures and trajectories alike."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from proteinang.geometry.torsions import pseudorotation, torsion_of_bonds
from proteinang.structures.polymers.links import TORN
from proteinang.structures.polymers.residues import Polymers

# A role that starts with - or + belongs to the bonded residue before or after.
PROTEIN_TORSIONS = {
    "phi": ("-C", "N", "CA", "C"),
    "psi": ("N", "CA", "C", "+N"),
    "omega": ("-CA", "-C", "N", "CA"),
    "chi1": ("N", "CA", "CB", "gamma atom"),
    "chi2": ("CA", "CB", "gamma atom", "delta atom"),
    "chi3": ("CB", "gamma atom", "delta atom", "epsilon atom"),
    "chi4": ("gamma atom", "delta atom", "epsilon atom", "zeta atom"),
}
NUCLEIC_TORSIONS = {
    "alpha": ("-O3'", "P", "O5'", "C5'"),
    "beta": ("P", "O5'", "C5'", "C4'"),
    "gamma": ("O5'", "C5'", "C4'", "C3'"),
    "delta": ("C5'", "C4'", "C3'", "O3'"),
    "epsilon": ("C4'", "C3'", "O3'", "+P"),
    "zeta": ("C3'", "O3'", "+P", "+O5'"),
    "chi": ("O4'", "C1'", "base 1", "base 2"),
    "eta": ("-C4'", "P", "C4'", "+P"),
    "theta": ("P", "C4'", "+P", "+C4'"),
    "delta_prev": ("-C5'", "-C4'", "-C3'", "-O3'"),
    "epsilon_prev": ("-C4'", "-C3'", "-O3'", "P"),
    "zeta_prev": ("-C3'", "-O3'", "P", "O5'"),
}
# Each four atoms in a row give one of ν₀…ν₄.
SUGAR_RING = ("C4'", "O4'", "C1'", "C2'", "C3'", "C4'", "O4'", "C1'")
SIDE_CHAIN_TORSIONS = ("chi1", "chi2", "chi3", "chi4")
PUCKER = ("pucker_phase", "pucker_amplitude")


@dataclass
class AtomPath:
    """The rows in which an angle is defined, and its atoms there, shaped (atoms, rows)."""

    rows: NDArray
    atoms: NDArray


def find_paths(polymers: Polymers, names: Iterable[str]) -> dict[str, AtomPath]:
    """For each named angle, the residues that have all its atoms, and those atoms."""
    definitions = PROTEIN_TORSIONS | NUCLEIC_TORSIONS | dict.fromkeys(PUCKER, SUGAR_RING)
    protein, nucleic = np.flatnonzero(polymers.polymer == 0), np.flatnonzero(polymers.polymer)
    paths = {}
    for name in names:
        rows = protein if name in PROTEIN_TORSIONS else nucleic
        atoms = np.array([polymers.atom_of[role][rows] for role in definitions[name]])
        complete = atoms.min(axis=0) >= 0
        paths[name] = AtomPath(rows[complete], atoms.compress(complete, axis=1).astype(np.intp))
    return paths


def measure(
    paths: dict[str, AtomPath], xyz: NDArray, known_whole: bool = False
) -> dict[str, NDArray]:
    """Degrees in (−180, 180], shaped (path's rows, ...), from coordinates (3, atoms, ...).

    An angle whose atoms a periodic box has parted is NaN. `known_whole` skips that check.
    """
    radians: dict[str, NDArray] = {}
    for name, path in paths.items():
        if name in radians or not len(path.rows):
            continue
        points = xyz.take(path.atoms, axis=1)
        bonds = points[:, 1:] - points[:, :-1]
        if not known_whole:
            bonds[0][np.einsum("i...,i...->...", bonds, bonds) > TORN**2] = np.nan
        torsions = torsion_of_bonds(bonds[:, :-2], bonds[:, 1:-1], bonds[:, 2:])
        if name in PUCKER:
            radians.update(zip(PUCKER, pseudorotation(torsions), strict=True))
        else:
            radians[name] = torsions[0]
    degrees = {name: np.degrees(radians[name]) for name in paths if name in radians}
    for values in degrees.values():
        values[np.abs(values) >= 180] = 180
    return degrees
