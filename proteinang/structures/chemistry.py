"""What atoms' and residues' names mean, in the PDB and in Amber, CHARMM and GROMACS."""

from collections.abc import Iterable
from functools import cache
from itertools import count
from typing import NamedTuple

import gemmi
import numpy as np
from numpy.typing import NDArray

# Each role an atom can play, with the names it goes by. Earlier names win: hydroxyproline has
# both CD and OD1.
ROLE_NAMES = {
    "N": "N NL",
    "CA": "CA",
    "C": "C CRP",
    "P": "P",
    "O5'": "O5'",
    "C5'": "C5'",
    "C4'": "C4'",
    "C3'": "C3'",
    "O3'": "O3'",
    "O4'": "O4' O1'",
    "C1'": "C1'",
    "C2'": "C2'",
    "CB": "CB",
    "gamma atom": "CG CG1 OG OG1 SG SEG",
    "delta atom": "CD CD1 SD OD1 ND1 SE",
    "epsilon atom": "CE NE OE1",
    "zeta atom": "NZ CZ",
    "N9": "N9",
    "N1": "N1",
    "C2": "C2",
    "C4": "C4",
    "C5": "C5",
    "O2'": "O2'",
    "cap C": "CY CLP",  # CHARMM keeps a cap's atoms in the residue that it caps
    "cap N": "NT NR",
    "O": "O OT1 OC1 O1",
    "C-terminal O": "OXT OT2 OC2 O2",
    "3'-terminal H": "H3T HO3'",
}
ROLE = {role: index for index, role in enumerate(ROLE_NAMES)}
PROTEIN_BACKBONE = ("N", "CA", "C")
NUCLEIC_BACKBONE = ("P", "O5'", "C5'", "C4'", "C3'", "O3'")
# Backbones and the sugar ring come first in ROLE_NAMES.
MAIN_CHAIN_ROLES = ROLE["CB"]

# Common atoms that play no role. With hydrogens and water they are half of a file.
SPARE_ATOMS = (
    "OP1 OP2 N2 N3 N4 N6 N7 O4 O6 C6 C7 C8 "
    "CG2 CD2 CE1 CE2 CE3 CZ2 CZ3 CH2 OD2 OE2 ND2 NE1 NE2 NH1 NH2 OH"
)


class NameTable:
    """Finds packed names among a few known ones in one step, by a hash without collisions."""

    def __init__(self, names: Iterable[bytes]) -> None:
        known = [int.from_bytes(name, "little") for name in names]
        self.size = next(n for n in count(1) if len({name % n for name in known}) == len(known))
        self.index, self.known = np.zeros(self.size, np.intp), np.ones(self.size, np.uint64)
        slots = [name % self.size for name in known]
        self.index[slots], self.known[slots] = range(len(known)), known

    def _slots(self, names: NDArray) -> NDArray:
        # NumPy vectorises division by a constant, but not the remainder.
        return (names - names // self.size * self.size).astype(np.intp)

    def has(self, names: NDArray) -> NDArray[np.bool_]:
        """Whether each name is known."""
        return self.known.take(self._slots(names)) == names

    def find(self, names: NDArray) -> tuple[NDArray, NDArray]:
        """Where the known names are among `names`, and the place of each in the table's list."""
        slots = self._slots(names)
        found = np.flatnonzero(self.known.take(slots) == names)
        return found, self.index.take(slots.take(found))


_SPELLINGS = {
    spelling.encode(): (ROLE[role], rank)
    for role, names in ROLE_NAMES.items()
    for rank, name in enumerate(names.split())
    for spelling in (name, name.replace("'", "*"))
}
_ATOM_NAMES = NameTable(_SPELLINGS)
_ROLES, _RANKS = np.array(list(_SPELLINGS.values()), np.uint8).T.copy()

_AMINO_ACIDS = {
    "A": "ALAD",
    "C": "CYX CYM CYS1 CYS2 CYSH CYN",
    "D": "ASH ASPH ASPP",
    "E": "GLH GLUH GLUP",
    "H": "HID HIE HIP HSD HSE HSP HISA HISB HISD HISE HISH HISP HIS1",
    "K": "LYN LSN LYP LYSH LYSN",
    "R": "ARN ARGN",
    "Y": "TYM",
    "L": "DNE",
}
_NUCLEOTIDES = {"A": "ADE", "C": "CYT", "G": "GUA", "U": "URA", "T": "THY"}
_STANDARD = "ALA ARG ASN ASP CYS GLN GLU GLY HIS ILE LEU LYS MET PHE PRO SER THR TRP TYR VAL"
# Transcripts often start or end with these. Unbonded they are ligands, so only the code is given.
_STRAND_ENDS = {"GTP": "G", "GDP": "G", "ATP": "A", "ADP": "A", "A23": "A", "23G": "G"}
CAPS = {"ACE", "NME", "NMA", "NAC", "NH2", "NHE", "FOR", "CT3"}


class ResidueKind(NamedTuple):
    """What a residue's name says.

    Attributes
    ----------
    polymer
        protein, RNA, DNA, nucleic (the sugar decides), cap, or empty if unknown.
    code
        The one-letter code of the residue or its parent; empty if unknown.
    standard
        Whether it is unmodified, so that its atoms' names can be trusted.
    """

    polymer: str
    code: str
    standard: bool


def _force_field_kinds() -> dict[str, ResidueKind]:
    codes = {name: code for code, names in _AMINO_ACIDS.items() for name in names.split()}
    codes |= {name: gemmi.one_letter_code([name]) for name in _STANDARD.split()}
    # Amber's names for a chain's first and last residues
    codes |= {end + name: code for name, code in codes.items() if len(name) == 3 for end in "NC"}
    kinds = {name: ResidueKind("protein", code, True) for name, code in codes.items()}
    for code, charmm_name in _NUCLEOTIDES.items():
        plain = {"U": "RNA", "T": "DNA"}.get(code, "nucleic")
        kinds[charmm_name] = ResidueKind(plain, code, True)
        for prefix, polymer in (("", plain), ("R", "RNA"), ("D", "DNA")):
            for end in ("", "5", "3"):
                kinds[prefix + code + end] = ResidueKind(polymer, code, True)
    return kinds


FORCE_FIELD_KINDS = _force_field_kinds()


@cache
def residue_kind(name: str) -> ResidueKind:
    """Look a name up among caps, force fields' names and gemmi's table of the PDB's residues."""
    if name in CAPS:
        return ResidueKind("cap", "", False)
    if name in FORCE_FIELD_KINDS:
        return FORCE_FIELD_KINDS[name]
    known = gemmi.find_tabulated_residue(name)
    code = known.one_letter_code.upper().strip().replace("X", "")
    if known.is_amino_acid():
        return ResidueKind("protein", code, False)
    if known.is_nucleic_acid():
        return ResidueKind("DNA" if known.kind == gemmi.ResidueKind.DNA else "RNA", code, False)
    return ResidueKind("", _STRAND_ENDS.get(name, ""), False)


def guess_element(atom: str, residue: str) -> str:
    """An atom's element where its file gives none. An ion is named like its residue."""
    return atom if atom == residue else atom.lstrip("0123456789")[:1] or "X"


def find_roles(names: NDArray[np.uint64]) -> tuple[NDArray, NDArray, NDArray]:
    """The indices of the atoms that play a role, their roles, and the ranks of their names."""
    found, place = _ATOM_NAMES.find(names)
    return found, _ROLES.take(place), _RANKS.take(place)


def pack(names: object) -> NDArray[np.uint64]:
    """Names of up to eight bytes as integers, which compare and sort far faster than text."""
    return np.asarray(names, dtype="S8").view("<u8")


def unpack(names: NDArray[np.uint64]) -> list[str]:
    """The names that `pack` turned into integers."""
    return [name.decode(errors="replace").strip() for name in names.view("S8").tolist()]
