"""Torsions as a user of each other library would compute them."""

import gzip
import math
import warnings
from itertools import pairwise

import gemmi
import polars as pl

from proteinang.structures.angles import NUCLEIC_TORSIONS, PROTEIN_TORSIONS, SUGAR_RING
from proteinang.structures.chemistry import ROLE_NAMES
from proteinang.structures.polymers.links import LINKS

RING_TORSIONS = {f"nu{k}": SUGAR_RING[k : k + 4] for k in range(5)}
# The script is spared the suite's three angles, and the pucker that follows from the ring.
SCRIPT_NUCLEIC = {k: v for k, v in NUCLEIC_TORSIONS.items() if "prev" not in k} | RING_TORSIONS
ROLE_OF = {name: role for role, names in ROLE_NAMES.items() for name in names.split()}


def bare_gemmi(paths):
    for path in paths:
        gemmi.read_structure(str(path))


def gemmi_script(paths):
    rows = []
    for path in paths:
        structure = gemmi.read_structure(str(path))
        structure.setup_entities()
        structure.remove_alternative_conformations()
        for model in structure:
            for chain in model:
                rows += _chain_rows(chain.get_polymer(), (path.name, model.num, chain.name))
    return pl.DataFrame(rows, infer_schema_length=None)


def _bonded(a, b):
    return any(x in a and y in b and a[x].dist(b[y]) <= limit for x, y, limit in LINKS)


def _chain_rows(polymer, keys):
    residues = list(polymer)
    atoms = [{ROLE_OF.get(atom.name): atom.pos for atom in residue} for residue in residues]
    for own in atoms:
        base = ("N9", "C4") if "N9" in own else ("N1", "C2")
        own["base 1"], own["base 2"] = map(own.get, base)
    bonded = [_bonded(a, b) for a, b in pairwise(atoms)]
    for i, (residue, own) in enumerate(zip(residues, atoms, strict=True)):
        near = {
            "-": atoms[i - 1] if i and bonded[i - 1] else {},
            "+": atoms[i + 1] if i < len(bonded) and bonded[i] else {},
        }
        row = dict(zip(("structure", "model", "chain"), keys, strict=True))
        row |= {"resnum": residue.seqid.num, "resname": residue.name}
        for name, roles in (SCRIPT_NUCLEIC if "C4'" in own else PROTEIN_TORSIONS).items():
            points = [near[r[0]].get(r[1:]) if r[0] in near else own.get(r) for r in roles]
            if all(points):
                row[name] = math.degrees(gemmi.calculate_dihedral(*points))
        yield row


def biotite_phi_psi(paths):
    import biotite.structure as struc
    from biotite import InvalidFileError
    from biotite.structure.io import pdb, pdbx

    failed = 0
    with warnings.catch_warnings(action="ignore"):
        for path in paths:
            try:
                with gzip.open(path, "rt") as text:
                    if ".cif" in path.name:
                        models = pdbx.get_structure(pdbx.CIFFile.read(text))
                    else:
                        models = pdb.PDBFile.read(text).get_structure()
                protein = models[:, struc.filter_amino_acids(models)]
                if protein.array_length():
                    struc.dihedral_backbone(protein)
            except (InvalidFileError, struc.BadStructureError, ValueError):
                failed += 1
    return f"fails on {failed}" if failed else None


def biopython_phi_psi(paths):
    from Bio.PDB import MMCIFParser, PDBParser, PPBuilder
    from Bio.PDB.PDBExceptions import PDBConstructionException

    failed = 0
    for path in paths:
        parser = (MMCIFParser if ".cif" in path.name else PDBParser)(QUIET=True)
        try:
            with gzip.open(path, "rt") as text:
                structure = parser.get_structure(path.name, text)
        except (PDBConstructionException, KeyError, ValueError):
            failed += 1
            continue
        for model in structure:
            for peptide in PPBuilder().build_peptides(model):
                peptide.get_phi_psi_list()
    return f"fails on {failed}" if failed else None


def mdtraj_phi_psi(trajectory, topology, periodic=True):
    import mdtraj

    frames = mdtraj.load(str(trajectory), top=str(topology))
    mdtraj.compute_phi(frames, periodic=periodic)
    mdtraj.compute_psi(frames, periodic=periodic)


def mdanalysis_phi_psi(trajectory, topology):
    import MDAnalysis
    from MDAnalysis.analysis.dihedrals import Ramachandran

    with warnings.catch_warnings(action="ignore"):
        universe = MDAnalysis.Universe(str(topology), str(trajectory))
        Ramachandran(universe.select_atoms("protein")).run()


def decompress_only(trajectory):
    from MDAnalysis.lib.formats.libmdaxdr import XTCFile

    with XTCFile(str(trajectory)) as file:
        for _ in file:
            pass
