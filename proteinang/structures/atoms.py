"""The atoms that torsions need, as flat arrays grouped into residues."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from proteinang.errors import UserError
from proteinang.structures.chemistry import ROLE, find_roles, unpack

NO_NUMBER = np.iinfo(np.int32).min  # as gemmi marks it
MAX_COORDINATE = 1e7
SMALLEST_CHROMOPHORE = 8  # atoms


class Columns:
    """A dataclass of arrays of one length."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, rows: NDArray) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass
class Sites(Columns):
    """Every atom of a file, as a reader hands them over. Names are packed into integers."""

    model: NDArray
    stretch: NDArray  # changes at each model, chain, TER record, segment or mmCIF subchain
    chain: NDArray
    number: NDArray
    icode: NDArray
    residue_name: NDArray
    label_seq: NDArray
    entity: NDArray  # 0 if the file does not say, 1 for a polymer, more for anything else
    hetero: NDArray
    name: NDArray
    altloc: NDArray
    xyz: NDArray
    occupancy: NDArray
    b_factor: NDArray


@dataclass
class Residues(Columns):
    """Everything that might be part of a polymer."""

    file: NDArray
    model: NDArray
    stretch: NDArray
    chain: NDArray
    number: NDArray
    icode: NDArray
    name: NDArray
    label_seq: NDArray
    declared: NDArray  # the file presents it as part of a polymer
    bulky: NDArray  # declared, and large enough to be a chromophore


@dataclass
class Atoms(Columns):
    residue: NDArray
    role: NDArray
    rank: NDArray  # of its name among those of the role
    altloc: NDArray
    residue_name: NDArray  # differs within a residue under microheterogeneity
    xyz: NDArray
    occupancy: NDArray
    b_factor: NDArray
    index: NDArray  # among all the file's atoms


@dataclass
class Contents:
    """What is kept of one file."""

    residues: Residues
    atoms: Atoms
    atom_count: int  # of the first model, solvent included
    parents: dict[str, str] = field(default_factory=dict)  # of modified residues
    predicted: bool = False
    long_names: dict[str, str] = field(default_factory=dict)  # by their stand-ins


def changes(*columns: NDArray) -> NDArray[np.bool_]:
    """Whether each row differs from the one before in any column. The first row does."""
    changed = np.zeros(len(columns[0]), bool)
    changed[:1] = True
    for column in columns:
        changed[1:] |= column[1:] != column[:-1]
    return changed


def sift(sites: Sites) -> Contents:
    """Group the atoms into residues, and drop the atoms and residues that no torsion uses."""
    new_residue = changes(sites.stretch, sites.number, sites.icode)
    new_residue |= changes(sites.residue_name) & (sites.altloc == 0)
    first = np.flatnonzero(new_residue)
    index, role, rank = find_roles(sites.name)
    owner = np.cumsum(new_residue, dtype=np.int32)[index] - 1

    useful = np.zeros(len(first), bool)
    useful[owner[role < ROLE["O"]]] = True  # which leaves out water
    hetero = sites.hetero[first]
    declared = _declared_polymer(sites.entity[first], useful & ~hetero, sites.stretch[first])
    bulky = np.diff(first, append=len(new_residue)) >= SMALLEST_CHROMOPHORE
    bulky &= declared & (hetero | (sites.entity[first] == 1))
    useful |= bulky
    kept = np.flatnonzero(useful[owner])
    index, first = index[kept], first[useful]

    residues = Residues(
        file=np.zeros(len(first), np.int32),
        model=sites.model[first],
        stretch=sites.stretch[first],
        chain=sites.chain[first],
        number=sites.number[first],
        icode=sites.icode[first],
        name=sites.residue_name[first],
        label_seq=sites.label_seq[first],
        declared=declared[useful],
        bulky=bulky[useful],
    )
    atoms = Atoms(
        residue=(np.cumsum(useful) - 1)[owner[kept]],
        role=role[kept],
        rank=rank[kept],
        altloc=sites.altloc[index],
        residue_name=sites.residue_name[index],
        xyz=sites.xyz[index],
        occupancy=sites.occupancy[index],
        b_factor=sites.b_factor[index],
        index=index,
    )
    _refuse_non_finite(residues, atoms)
    return Contents(residues, atoms, int(np.searchsorted(sites.model, np.int32(2))))


def _declared_polymer(entity: NDArray, standard: NDArray, stretch: NDArray) -> NDArray:
    """By mmCIF's entities or, without them, up to the last ATOM record of each stretch."""
    last_standard = np.full(stretch[-1] + 1, -1)
    last_standard[stretch[standard]] = np.flatnonzero(standard)
    return np.where(entity == 0, np.arange(len(entity)) <= last_standard[stretch], entity == 1)


def within_bounds(xyz: NDArray) -> bool:
    return bool(xyz.min(initial=0) > -MAX_COORDINATE and xyz.max(initial=0) < MAX_COORDINATE)


def _refuse_non_finite(residues: Residues, atoms: Atoms) -> None:
    if not within_bounds(atoms.xyz):
        bad = residues[atoms.residue[~(np.abs(atoms.xyz) < MAX_COORDINATE).all(axis=1)][:1]]
        chain = unpack(bad.chain)[0]
        raise UserError(
            f"{unpack(bad.name)[0]} {bad.number[0]}{f' of chain {chain}' if chain else ''} in "
            f"model {bad.model[0]} has a coordinate that is not finite, or is beyond 10⁷ Å"
        )


def join_files(files: list[Contents]) -> tuple[Residues, Atoms]:
    """One set of arrays for many files, so that each later step runs once for them all."""
    residues = Residues.join([file.residues for file in files])
    atoms = Atoms.join([file.atoms for file in files])
    counts = [len(file.residues) for file in files]
    residues.file = np.repeat(np.arange(len(files)), counts)
    atoms.residue += np.repeat(np.cumsum([0, *counts[:-1]]), [len(file.atoms) for file in files])
    return residues, atoms
