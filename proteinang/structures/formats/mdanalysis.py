"""Structures and topologies in the formats that MDAnalysis reads: GRO, PQR, CRD, PSF and others."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gemmi
import numpy as np
from numpy.typing import NDArray

from proteinang.errors import UserError
from proteinang.geometry.periodic import box_vectors
from proteinang.structures.chemistry import guess_element, pack, residue_kind, unpack
from proteinang.structures.formats.signatures import Format
from proteinang.structures.polymers.atoms import NO_NUMBER, Sites, changes

GRO_NUMBERS = 100_000  # the format has five digits for a residue's number
# Where an atom's line has its residue's number, in the formats that append an insertion code.
NUMBER_FIELD = {"PSF": 2, "CRD": -2}
FIRST_ATOM = {"PSF": rb"!NATOM[^\n]*\n", "CRD": rb"(?m)^ *\d+( +EXT)?\s*\n"}


@contextmanager
def reading_as(name: str) -> Iterator[None]:
    """Silence MDAnalysis's warnings, and turn its many kinds of errors into a `UserError`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except UserError:
        raise
    except Exception as error:
        # A parser's own message comes last, after the name of our temporary file.
        cause = " ".join(str(error).split("Error: ")[-1].split())[:200] or type(error).__name__
        raise UserError(f"cannot be read as {name} ({cause})") from None


def read_sites(
    path: Path, content: bytes, found: Format, only_names: bool
) -> tuple[Sites, NDArray]:
    """Every atom of a file, in the file's order.

    Parameters
    ----------
    path
        The file, beside which a GROMACS topology has its included files.
    content
        Its bytes, inflated.
    found
        Its format.
    only_names
        Read one model and no coordinates, as for a topology.

    Returns
    -------
    The atoms of all models, and each model's box in Å, shaped (models, 3, 3).
    """
    import MDAnalysis

    models, boxes = list[Sites](), []
    with reading_as(found.name), TemporaryDirectory() as folder:
        content, icodes = _without_insertion_codes(content, found.reader)
        for part in _gro_frames(content) if found.reader == "GRO" else [content]:
            plain = Path(folder, f"plain.{found.reader.lower()}")
            plain.write_bytes(part)
            file = str(path if found.reader == "ITP" else plain)
            universe = MDAnalysis.Universe(file, topology_format=found.reader, to_guess=())
            sites = _named_sites(universe.atoms, found.reader, icodes)
            if only_names:
                return sites, np.zeros((1, 3, 3))
            for frame in universe.trajectory:
                number = sites.model + len(models)
                xyz = frame.positions.astype(float).round(5)
                models.append(replace(sites, model=number, xyz=xyz))
                boxes.append(box_of(frame))
            universe.trajectory.close()
    sites = Sites.join(models)
    return replace(sites, stretch=np.cumsum(changes(sites.model, sites.stretch))), np.array(boxes)


def box_of(frame: Any) -> NDArray:
    """A frame's box in Å, with its edges as rows; zero if it has none."""
    if frame.dimensions is None:
        return np.zeros((3, 3))
    return box_vectors(frame.dimensions[None, :3], frame.dimensions[None, 3:])[0]


def _gro_frames(content: bytes) -> list[bytes]:
    """Each frame's text. MDAnalysis would read only the first."""
    lines = content.rstrip().splitlines(keepends=True)
    size = int(lines[1]) + 3  # the title, the count and the box
    if len(lines) % size:
        raise UserError(f"is truncated: a frame of this GRO file should have {size:,} lines")
    return [b"".join(lines[at : at + size]) + b"\n" for at in range(0, len(lines), size)]


def _without_insertion_codes(content: bytes, reader: str) -> tuple[bytes, dict[int, int]]:
    """CHARMM writes residue 14A, which MDAnalysis drops or refuses. Return the codes by atom."""
    start = re.search(FIRST_ATOM[reader], content) if reader in FIRST_ATOM else None
    if start is None:
        return content, {}
    lines, codes = content[start.end() :].split(b"\n"), {}
    for atom, line in enumerate(lines):
        fields = line.split()
        if len(fields) < 6:
            break
        number = fields[NUMBER_FIELD[reader]]
        if re.fullmatch(rb"-?\d+[A-Za-z]", number):
            codes[atom] = number[-1]
            lines[atom] = line.replace(b" " + number, b" " + number[:-1] + b" ")
    return content[: start.end()] + b"\n".join(lines), codes


def _named_sites(atoms: Any, reader: str, icodes: dict[int, int]) -> Sites:
    """One model's atoms without their coordinates."""
    if not len(atoms):
        raise UserError("has no atoms")
    if not hasattr(atoms, "names") or not hasattr(atoms, "resnames"):
        raise UserError(f"is in {reader} format, which does not name atoms and residues")
    numbers, residue_names = atoms.resids.astype(np.int32), atoms.resnames
    if reader == "GRO":  # MDAnalysis takes every residue 0 for an overflow
        numbers = np.fmod(numbers, GRO_NUMBERS)
    if reader == "MOL2":  # which calls a residue VAL5
        residue_names = [_without_number(name) for name in residue_names]
    chains = pack(atoms.chainIDs if hasattr(atoms, "chainIDs") else atoms.segids)
    chains[chains == pack(["SYSTEM"])[0]] = 0  # MDAnalysis's name for a segment that has none

    def letters(attribute: str) -> NDArray:
        given = getattr(atoms, attribute, [""] * len(atoms))
        return np.strings.strip(np.array(given, "S1")).astype("S1").view(np.uint8)

    icode, zeros = letters("icodes"), np.zeros(len(atoms), np.uint8)
    icode[list(icodes)] = list(icodes.values())
    return Sites(
        model=np.asarray(getattr(atoms, "models", zeros), np.int32) + 1,  # only MMTF has them
        stretch=np.cumsum(changes(atoms.segindices, chains)),
        chain=chains,
        number=numbers,
        icode=icode,
        residue_name=pack(residue_names),
        label_seq=np.full(len(atoms), NO_NUMBER, np.int32),
        entity=zeros,
        hetero=zeros.astype(bool),
        name=pack(atoms.names),
        altloc=letters("altLocs"),
        xyz=np.zeros((len(atoms), 3)),
        occupancy=np.asarray(getattr(atoms, "occupancies", zeros + 1), np.float32),
        b_factor=np.asarray(getattr(atoms, "tempfactors", zeros), np.float32),
    )


def _without_number(name: str) -> str:
    return name if residue_kind(name).polymer else re.sub(r"-?\d+[A-Z]?$", "", name)


def as_structure(sites: Sites) -> gemmi.Structure:
    """The same atoms as a gemmi structure, for commands that write a copy of their input."""
    structure = gemmi.Structure()
    chains, residues, names = map(unpack, (sites.chain, sites.residue_name, sites.name))
    starts_model, starts_chain = changes(sites.model), changes(sites.stretch)
    starts_residue = changes(sites.stretch, sites.number, sites.icode, sites.residue_name)
    for index, name in enumerate(names):
        if starts_model[index]:
            model = structure.add_model(gemmi.Model(int(sites.model[index])))
        if starts_chain[index]:
            chain = model.add_chain(gemmi.Chain(chains[index]))
        if starts_residue[index] or name in chain[-1]:
            residue = gemmi.Residue()
            residue.name = residues[index]
            residue.seqid = gemmi.SeqId(int(sites.number[index]), chr(sites.icode[index] or 32))
            chain.add_residue(residue)
        atom = gemmi.Atom()
        atom.name, atom.pos = name, gemmi.Position(*sites.xyz[index])
        atom.element = gemmi.Element(guess_element(name, residues[index]))
        atom.occ, atom.b_iso = sites.occupancy[index], sites.b_factor[index]
        chain[-1].add_atom(atom)
    return structure
