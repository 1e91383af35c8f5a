"""What is kept of a structure file or a topology."""

import re
import warnings
import zlib
from base64 import b64encode
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import gemmi
import numpy as np
from numpy.typing import NDArray

from proteinang.errors import UserError
from proteinang.geometry.periodic import LONGEST_STEP, make_whole
from proteinang.structures.atoms import NO_NUMBER, Contents, Sites, changes, sift
from proteinang.structures.chemistry import pack
from proteinang.structures.file_names import format_suffix, is_structure, structure_name
from proteinang.structures.files import UnusableFile, naming, read_structure
from proteinang.structures.links import LONGEST_BOND
from proteinang.structures.pdb_format import Purpose

PREDICTOR_TITLE = re.compile(r"alphafold|esmfold|colabfold|openfold|boltz|plddt", re.IGNORECASE)
PREDICTOR_FILE = re.compile(r"^AF-\w+-F\d|relaxed_(rank|model)_\d|^ranked_\d+$")


def read_contents(path: Path, purpose: Purpose, with_label_seq: bool) -> Contents:
    structure = read_structure(path, purpose)
    with naming(path):
        flat, long_names = _flatten(structure)
        contents = sift(_gemmi_sites(structure, flat, purpose, with_label_seq))
        parents = {entry.res_id.name: entry.parent_comp_id for entry in structure.mod_residues}
        if len(structure) == 1 and "_exptl.method" not in structure.info:
            _rejoin(contents.atoms.xyz, structure.cell)
        predicted = is_prediction(structure, structure_name(path))
    return replace(contents, parents=parents, predicted=predicted, long_names=long_names)


def contents_or_fault(path: Path, with_label_seq: bool) -> Contents | UnusableFile:
    """The fault is returned, so that it does not end a `map` over many files."""
    try:
        return read_contents(path, "torsions", with_label_seq)
    except UnusableFile as fault:
        return fault


def read_topology(path: Path) -> Contents:
    """The first model's atoms, indexed as a trajectory's frames hold them."""
    if is_structure(path):
        contents = read_contents(path, "topology", with_label_seq=True)
        residues, atoms = contents.residues, contents.atoms
        in_first_model = atoms.index < contents.atom_count
        return replace(
            contents, residues=residues[residues.model == 1], atoms=atoms[in_first_model]
        )
    with naming(path):
        return sift(_mdanalysis_sites(path))


def _flatten(structure: gemmi.Structure) -> tuple[gemmi.FlatStructure, dict[str, str]]:
    """gemmi's arrays hold names of up to 7 bytes. Longer ones get stand-ins, which are returned."""
    with suppress(RuntimeError):
        return gemmi.FlatStructure(structure), {}
    long_names = {}

    def short(name: str) -> str:
        if len(name.encode()) <= 7:
            return name
        stand_in = f"~{b64encode(zlib.crc32(name.encode()).to_bytes(4)).decode()[:6]}"
        long_names[stand_in] = name
        return stand_in

    for chain in (chain for model in structure for chain in model):
        chain.name = short(chain.name)
        for residue in chain:
            residue.name, residue.subchain = short(residue.name), short(residue.subchain)
            residue.entity_id = ""
            for atom in residue:
                atom.name = short(atom.name)
    return gemmi.FlatStructure(structure), long_names


def _gemmi_sites(
    structure: gemmi.Structure, flat: gemmi.FlatStructure, purpose: Purpose, with_label_seq: bool
) -> Sites:
    sizes = [[chain.count_atom_sites() for chain in model] for model in structure]
    model_sizes = [size for size in map(sum, sizes) if size]
    chain_sizes = [size for model in sizes for size in model]
    stretch = np.repeat(np.arange(len(chain_sizes), dtype=np.int32), chain_sizes)
    label_seq = np.broadcast_to(np.int32(NO_NUMBER), len(flat))
    entity = np.broadcast_to(np.uint8(0), len(flat))
    is_cif = structure.input_format == gemmi.CoorFormat.Mmcif
    if is_cif:
        stretch = np.cumsum(changes(stretch, _packed(flat.subchains)), dtype=np.int32)
        entity = flat.entity_type
        if with_label_seq:
            residues = [residue for model in structure for chain in model for residue in chain]
            numbers = np.array([residue.label_seq or NO_NUMBER for residue in residues], np.int32)
            label_seq = np.repeat(numbers, list(map(len, residues)))
    sites = Sites(
        model=np.repeat(np.arange(1, len(model_sizes) + 1, dtype=np.int32), model_sizes),
        stretch=stretch,
        chain=_packed(flat.chain_ids),
        number=flat.resnums,
        icode=flat.icodes.view(np.uint8),
        residue_name=_packed(flat.residue_names),
        label_seq=label_seq,
        entity=entity,
        hetero=flat.het_flags == ord("H"),
        name=_packed(flat.atom_names),
        altloc=flat.altlocs.view(np.uint8),
        xyz=flat.pos,
        occupancy=flat.occ,
        b_factor=flat.b_iso,
    )
    if is_cif and (np.diff(flat.serials) < 0).any():
        return _unmerged(sites, flat.serials, always=purpose == "topology")
    return sites


def _unmerged(sites: Sites, serials: NDArray, always: bool) -> Sites:
    """gemmi merges mmCIF residues of one chain, number and name. Their atoms' ids undo that."""
    keys = (sites.name, sites.altloc, sites.residue_name, sites.icode, sites.number, sites.stretch)
    order = np.lexsort(keys)
    if not always and changes(*(key[order] for key in keys)).all():
        return sites
    sites = sites[np.lexsort((serials, sites.model))]
    return replace(sites, stretch=np.cumsum(changes(sites.model, sites.chain, sites.entity)))


def _rejoin(xyz: NDArray, cell: gemmi.UnitCell) -> None:
    """Make a simulation's snapshot whole, if some bond shows that its box has split it."""
    whole = xyz.T[:, :, None].copy()
    if cell.is_crystal() and (np.abs(np.diff(xyz, axis=0)) > LONGEST_STEP).any():
        make_whole(whole, np.array(cell.orth.mat).T[None])
        before, after = (np.linalg.norm(np.diff(at), axis=0) for at in (xyz.T, whole[:, :, 0]))
        if ((before > LONGEST_STEP) & (after < LONGEST_BOND)).any():
            xyz[:] = whole[:, :, 0].T


def _packed(names: object) -> NDArray[np.uint64]:
    return np.asarray(names).view("<u8")[:, 0]


def is_prediction(structure: gemmi.Structure, name: str) -> bool:
    """Whether the B-factors are pLDDT. Their values cannot tell: real ones have the same range."""
    info = dict(structure.info.items())
    if "_ma_qa_metric.type" in info:
        return True
    if "THEORETICAL" not in info.get("_exptl.method", "theoretical").upper():
        return False
    return bool(
        PREDICTOR_TITLE.search(info.get("_struct.title", "")) or PREDICTOR_FILE.search(name)
    )


def _mdanalysis_sites(path: Path) -> Sites:
    """GRO, PSF, Amber, TPR and the other topologies. Coordinates come from the trajectory."""
    import MDAnalysis

    if not path.stat().st_size:
        raise UserError("the file is empty")
    try:
        with warnings.catch_warnings(action="ignore"):
            atoms = MDAnalysis.Universe(str(path), to_guess=()).atoms
        names, residue_names, numbers = pack(atoms.names), pack(atoms.resnames), atoms.resids
        chains = atoms.segids if format_suffix(path) == ".psf" else getattr(atoms, "chainIDs", "")
        chains = np.broadcast_to(pack(np.atleast_1d(chains)), len(atoms))
    except Exception as error:  # its parsers raise many kinds
        cause = " ".join(str(error).split())[:200]
        raise UserError(f"cannot be read as a topology ({cause})") from None
    if not len(atoms):
        raise UserError("has no atoms")
    zeros = np.zeros(len(atoms), np.uint8)
    return Sites(
        model=np.ones(len(atoms), np.int32),
        stretch=np.cumsum(changes(atoms.segindices, chains)),
        chain=chains,
        number=numbers.astype(np.int32),
        icode=zeros,
        residue_name=residue_names,
        label_seq=np.full(len(atoms), NO_NUMBER, np.int32),
        entity=zeros,
        hetero=zeros.astype(bool),
        name=names,
        altloc=zeros,
        xyz=np.zeros((len(atoms), 3)),
        occupancy=zeros.astype(np.float32),
        b_factor=zeros.astype(np.float32),
    )
