"""Which residues make up polymers, and the atoms that each one's torsions use."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from proteinang.structures.chemistry import ROLE, ResidueKind, residue_kind, unpack
from proteinang.structures.polymers.atoms import Atoms, Contents, Residues, changes, join_files
from proteinang.structures.polymers.conformers import choose_atoms
from proteinang.structures.polymers.links import (
    LONGEST_BOND,
    distance,
    find_previous,
    number_molecules,
)

POLYMERS = ("protein", "RNA", "DNA")
WIDEST_CHROMOPHORE = 10.0  # Å, from the C before it to the N after it
SIDE_CHAIN = ("CB", "gamma atom", "delta atom", "epsilon atom", "zeta atom")
# The atom bonded to C1′ and the next one that defines χ: pseudouridine, pyrimidines, purines.
GLYCOSIDIC = (("C5", "C4"), ("N1", "C2"), ("N9", "C4"))


@dataclass
class Polymers:
    """The polymer residues of some files. Index −1, for a missing atom, leads to a NaN in `xyz`."""

    residues: Residues
    polymer: NDArray  # indexes POLYMERS
    code: NDArray  # the one-letter code's byte
    molecule: NDArray
    linked: NDArray
    atom_of: dict[str, NDArray]  # by role; a neighbour's role starts with - or +
    atoms: Atoms
    xyz: NDArray
    long_names: dict[str, str]

    def own_atoms(self) -> NDArray:
        """Each residue's atoms without its neighbours', shaped (roles, rows)."""
        return np.array([self.atom_of[role] for role in ROLE])


def find_polymers(files: list[Contents]) -> Polymers:
    """Choose conformers, link residues and drop what is not polymer, for many files at once."""
    residues, atoms = join_files(files)
    table, residues.name = choose_atoms(residues, atoms)
    xyz = np.concatenate([atoms.xyz, np.full((1, 3), np.nan)])
    has = {role: table[index, :-1] >= 0 for role, index in ROLE.items()}
    kinds, kind = _residue_kinds(residues, files)

    def named(*polymers: str) -> NDArray:
        return np.array([known.polymer in polymers for known in kinds], bool)[kind]

    amino_acid, nucleotide, cap = named("protein"), named("RNA", "DNA", "nucleic"), named("cap")
    phosphate = (has["P"] | has["O3'"]) & ~(has["N"] | has["CA"] | has["C"])
    nucleic = ~amino_acid & (nucleotide | has["C4'"] | phosphate)
    previous = find_previous(residues, table, xyz, nucleic)
    following = np.full(len(residues), -1)
    following[previous[previous >= 0]] = np.flatnonzero(previous >= 0)

    central = np.where(nucleic, has["C4'"], has["CA"]) & ~cap
    on_backbone = central | np.where(nucleic, has["P"] | has["O3'"], has["N"] | has["C"])
    known = (amino_acid | nucleotide) & on_backbone
    kept = _in_polymer(residues, previous, following, central, known)
    rows = np.flatnonzero(kept | _chromophores(residues, kept, table, xyz))
    linked = np.append(False, previous[rows[1:]] == rows[:-1])[: len(rows)]
    nucleic, previous, following = nucleic[rows], previous[rows], following[rows]

    atom_of = {role: table[index, rows] for role, index in ROLE.items()}
    for role in ("CA", "C", "C5'", "C4'", "C3'", "O3'"):
        atom_of[f"-{role}"] = table[ROLE[role], previous]
    for role in ("N", "P", "O5'", "C4'"):
        atom_of[f"+{role}"] = table[ROLE[role], following]
    atom_of["-CA"][cap[previous]] = -1  # some force fields call a cap's methyl CA
    code = np.array([ord(known.code or "\0") for known in kinds], np.uint8)[kind[rows]]
    standard = np.array([known.standard for known in kinds], bool)[kind[rows]]
    _borrow_charmm_caps(atom_of, xyz)
    _trace_side_chains(atom_of, xyz, np.flatnonzero(~standard & ~nucleic))
    _find_glycosidic_bond(atom_of, xyz)

    ends = np.where(nucleic, atom_of["3'-terminal H"], atom_of["C-terminal O"]) >= 0
    ends |= ~nucleic & (atom_of["+N"] >= 0)  # a cap, unless the next row is linked
    residues = residues[rows]
    molecule = number_molecules(residues, linked, nucleic, ends)
    deoxy = (atom_of["C2'"] >= 0) & (atom_of["O2'"] < 0)
    unclear = deoxy & named("")[rows]
    dna = named("DNA")[rows] | (deoxy & named("nucleic")[rows])
    # An unknown nucleotide without O2′ may be 2′-fluoro RNA, so its chain decides.
    strand = np.cumsum(changes(residues.file, residues.model, residues.chain, molecule))
    dna |= unclear & (np.bincount(strand, np.where(deoxy, 1, -1))[strand] > 0)
    code = np.where(code > 0, code, np.where(nucleic, ord("N"), ord("X"))).astype(np.uint8)
    long_names = {short: name for file in files for short, name in file.long_names.items()}
    polymer = nucleic * (1 + dna)
    return Polymers(residues, polymer, code, molecule, linked, atom_of, atoms, xyz, long_names)


def _residue_kinds(residues: Residues, files: list[Contents]) -> tuple[list[ResidueKind], NDArray]:
    """The distinct kinds, and which each residue is. A file's own parents apply to it alone."""
    packed, which = np.unique(residues.name, return_inverse=True)
    names = unpack(packed)
    kinds = [residue_kind(name) for name in names]
    numbers = {name: number for number, name in enumerate(names)}
    bounds = np.searchsorted(residues.file, np.arange(len(files) + 1))
    for file, start, stop in zip(files, bounds, bounds[1:], strict=False):
        for name, parent in file.parents.items():
            if (
                name in numbers
                and not residue_kind(name).code
                and residue_kind(name).polymer != "cap"
            ):
                own = which[start:stop]
                own[own == numbers[name]] = len(kinds)
                kinds.append(residue_kind(parent)._replace(standard=False))
    return kinds, which


def _in_polymer(
    residues: Residues, previous: NDArray, following: NDArray, central: NDArray, known: NDArray
) -> NDArray:
    """Ligands and ions get no row, whatever their atoms are called; nor do caps."""
    index = np.arange(len(residues))
    after, before = previous >= 0, following >= 0
    in_line = (after & (previous == index - 1)) | (following == index + 1)
    return (after & before) | (central & in_line) | (known & (after | before | residues.declared))


def _chromophores(residues: Residues, kept: NDArray, table: NDArray, xyz: NDArray) -> NDArray:
    """Residues that have none of the usual atoms, but hold a place in a chain's sequence."""
    continues = ~changes(residues.file, residues.stretch)
    inside = residues.bulky & continues & np.roll(kept, 1) & np.roll(kept & continues, -1)
    at = np.flatnonzero(inside)
    span = distance(xyz, table[ROLE["C"], at - 1], table[ROLE["N"], at + 1])
    inside[at] = span <= WIDEST_CHROMOPHORE
    return inside


def _borrow_charmm_caps(atom_of: dict[str, NDArray], xyz: NDArray) -> None:
    for neighbour, cap, own in (("-C", "cap C", "N"), ("+N", "cap N", "C")):
        rows = np.flatnonzero((atom_of[cap] >= 0) & (atom_of[neighbour] < 0))
        rows = rows[distance(xyz, atom_of[cap][rows], atom_of[own][rows]) <= LONGEST_BOND]
        atom_of[neighbour][rows] = atom_of[cap][rows]


def _trace_side_chains(atom_of: dict[str, NDArray], xyz: NDArray, modified: NDArray) -> None:
    """In a modified residue a familiar name counts only if the atom continues the side chain."""
    gamma, delta = atom_of["gamma atom"], atom_of["delta atom"]
    selenocysteine = modified[gamma[modified] < 0]  # its SE is the γ atom; MSE's is the δ
    gamma[selenocysteine], delta[selenocysteine] = delta[selenocysteine], -1
    for inner, outer in zip(("CA", *SIDE_CHAIN), SIDE_CHAIN, strict=False):
        bonded = distance(xyz, atom_of[inner][modified], atom_of[outer][modified]) <= LONGEST_BOND
        atom_of[outer][modified[~bonded]] = -1


def _find_glycosidic_bond(atom_of: dict[str, NDArray], xyz: NDArray) -> None:
    """The base atom bonded to the sugar tells the kind of base, whatever the residue's name."""
    first, second = np.full((2, len(atom_of["C1'"])), -1, np.int32)
    sugars = np.flatnonzero(atom_of["C1'"] >= 0)
    for bonded, beyond in GLYCOSIDIC:
        rows = sugars[
            distance(xyz, atom_of["C1'"][sugars], atom_of[bonded][sugars]) <= LONGEST_BOND
        ]
        first[rows], second[rows] = atom_of[bonded][rows], atom_of[beyond][rows]
    atom_of["base 1"], atom_of["base 2"] = first, second


def files_without_angles(polymers: Polymers, file_count: int) -> Iterator[tuple[int, str]]:
    """The index of each file in which no backbone torsion could be defined, and the reason."""

    def files_with(*roles: str) -> NDArray:
        rows = np.all([polymers.atom_of[role] >= 0 for role in roles], axis=0)
        return np.bincount(polymers.residues.file[rows], minlength=file_count) > 0

    complete = files_with("N", "CA", "C") | files_with("C5'", "C4'", "C3'")
    for index in np.flatnonzero(~complete).tolist():
        if files_with("CA")[index]:
            yield index, "is Cα-only (CA atoms without N and C), so it has no torsions"
        elif index in polymers.residues.file:
            yield index, "has only a trace of its backbone, such as P atoms, so it has no torsions"
        else:
            yield index, "has no protein or nucleic acid chain"
