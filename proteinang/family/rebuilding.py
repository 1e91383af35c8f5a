"""Backbone atoms for sampled torsions, through BAT coordinates."""

from itertools import pairwise

import gemmi
import numpy as np

from proteinang.errors import UserError
from proteinang.family.sampling import Conformations
from proteinang.geometry.bat import Bat, atoms_from_bat, bat_coordinates
from proteinang.geometry.rotations import kabsch, move
from proteinang.structures.chemistry import NUCLEIC_BACKBONE, PROTEIN_BACKBONE

ATOMS = {"protein": (*PROTEIN_BACKBONE, "O", "CB"), "RNA": NUCLEIC_BACKBONE}
# A residue's torsions in their order along the chain, and the atom that the first one places.
ALONG_THE_CHAIN = {
    "protein": (("omega", "phi", "psi"), 1),
    "RNA": (("alpha", "beta", "gamma", "delta", "epsilon", "zeta"), 2),
}
# Bond, angle and torsion for bridging an atom that the reference lacks.
STAND_IN = Bat(*np.array([1.5, np.radians(113), np.pi]))
MOST_ATOMS = 10_000_000  # gemmi needs about 1 GB for so many
CHUNK_RESIDUES = 50_000  # built at once, which bounds the memory


def backbone_atoms(drawn: Conformations) -> np.ndarray:
    """Build the atoms of drawn conformations.

    Bond lengths are the reference's, and so are the bond angles that were not drawn. Each unbroken
    stretch is built alone and superposed on the reference's.

    Parameters
    ----------
    drawn : the result of `sample_torsions`.

    Returns
    -------
    Coordinates (draws, residues, atoms, 3) in Å. The atoms are N, CA, C, O and CB for a protein,
    and P, O5′, C5′, C4′, C3′ and O3′ for RNA. One that the reference lacks is NaN.
    """
    template = drawn.template[:, : len(ATOMS[drawn.polymer])]
    names, shift = ALONG_THE_CHAIN[drawn.polymer]
    torsions = drawn.angles[..., [drawn.names.index(name) for name in names]]
    atoms = np.empty((len(torsions), *template.shape))
    starts = np.flatnonzero(~drawn.residues["linked"].to_numpy())
    for start, end in pairwise([*starts, len(template)]):
        step = max(CHUNK_RESIDUES // (end - start), 1)
        for first in range(0, len(torsions), step):
            own = slice(first, first + step), slice(start, end)
            bends = None if drawn.bond_angles is None else drawn.bond_angles[own]
            main = _main_chain(template[start:end, : len(names)], torsions[own], bends, shift)
            if drawn.polymer == "protein":
                main = _with_branches(main, template[start:end], psi=torsions[own][..., 2])
            atoms[own] = main
    return atoms + 0 * template


def _main_chain(
    template: np.ndarray, torsions: np.ndarray, bends: np.ndarray | None, shift: int
) -> np.ndarray:
    chain = template.reshape(-1, 3)
    bond, angle, kept = (
        np.where(np.isnan(own), default, own)
        for own, default in zip(bat_coordinates(chain), STAND_IN, strict=True)
    )
    if bends is not None:
        bends = bends.reshape(len(bends), -1)
        angle = np.where(np.isnan(bends), angle, bends)
    placing = np.roll(torsions.reshape(len(torsions), -1), shift, axis=1)
    built = atoms_from_bat(bond, angle, np.where(np.isnan(placing), kept, placing))
    present = np.isfinite(chain).all(axis=1).astype(float)
    return move(built, *kabsch(np.nan_to_num(chain), built, present)).reshape(-1, *template.shape)


def _with_branches(main: np.ndarray, template: np.ndarray, psi: np.ndarray) -> np.ndarray:
    """Add O, opposite the next N, and CB, which keeps its place and so the residue's hand."""
    branches = []
    for path, turned in (([0, 1, 2, 3], psi + np.pi), ([2, 0, 1, 4], np.full_like(psi, np.nan))):
        bond, angle, torsion = bat_coordinates(template[:, path])
        torsion = np.where(np.isnan(turned[..., None]), torsion, turned[..., None])
        stem = main[:, :, path[:3]]  # its own angle may differ from the reference's
        bond, angle = (
            np.dstack([built, np.broadcast_to(own[:, 3], psi.shape)])
            for built, own in zip(bat_coordinates(stem), (bond, angle), strict=False)
        )
        branches.append(atoms_from_bat(bond, angle, torsion, stem)[:, :, 3:])
    return np.concatenate([main, *branches], axis=2)


def as_structure(drawn: Conformations) -> gemmi.Structure:
    """A model per draw."""
    names = ATOMS[drawn.polymer]
    if drawn.modes.size * len(names) > MOST_ATOMS:
        raise UserError(f"a structure may hold {MOST_ATOMS:,} atoms; draw fewer, or write a table")
    atoms = backbone_atoms(drawn)
    present = np.isfinite(atoms).all(axis=(0, 3))
    chain = gemmi.Chain(drawn.residues["chain"][0] or "A")
    for row, has in zip(drawn.residues.iter_rows(named=True), present, strict=True):
        residue = gemmi.Residue()
        residue.name, residue.het_flag = row["resname"], "A"
        residue.seqid = gemmi.SeqId(row["resnum"] or 0, row["icode"] or " ")
        residue.entity_type = gemmi.EntityType.Polymer
        for name in np.compress(has, names).tolist():
            atom = gemmi.Atom()
            atom.name, atom.element, atom.occ, atom.b_iso = name, gemmi.Element(name[0]), 1, 0
            residue.add_atom(atom)
        chain.add_residue(residue)
    structure = gemmi.Structure()
    for number in range(1, len(atoms) + 1):
        structure.add_model(gemmi.Model(number)).add_chain(chain)
    flat = gemmi.FlatStructure(structure)
    flat.pos[:] = atoms[:, present].reshape(-1, 3).round(3)
    structure = flat.generate_structure()
    structure.name = "sample"
    return structure
