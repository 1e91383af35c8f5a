"""Small structures as lists of PDB lines, to be bent into each kind of awkward file."""

import gzip
from pathlib import Path

import gemmi
import numpy as np

EXAMPLE = Path(__file__).parents[2] / "config" / "example"


def _atom_lines(name):
    text = gzip.decompress((EXAMPLE / name).read_bytes()).decode().partition("ENDMDL")[0]
    return [line.ljust(80) for line in text.splitlines() if line.startswith("ATOM")]


def put(line, start, text):
    return line[:start] + text + line[start + len(text) :]


def number(line):
    return int(line[22:26])


def name(line):
    return line[12:16].strip()


def xyz(lines):
    return np.array([[float(line[at : at + 8]) for at in (30, 38, 46)] for line in lines])


def placed(lines, points):
    return [
        put(a, 30, "{:8.3f}{:8.3f}{:8.3f}".format(*p)) for a, p in zip(lines, points, strict=True)
    ]


def moved(lines, step):
    return placed(lines, xyz(lines) + step)


def edited(lines, start, text, residues=None):
    return [put(a, start, text) if residues is None or number(a) in residues else a for a in lines]


def renumbered(lines, new):
    return [put(line, 22, f"{new(number(line)):4d}") for line in lines]


def only(lines, *residues):
    return [line for line in lines if number(line) in residues]


def _first_residues(lines, count):
    places = list(dict.fromkeys(line[22:27] for line in lines))[:count]
    kept = [put(a, 21, f"A{places.index(a[22:27]) + 1:4d} ") for a in lines if a[22:27] in places]
    return [put(line, 54, "  1.00 20.00          ") for line in kept]


PEPTIDE = _first_residues(_atom_lines("serine_proteases/1A0J_A.pdb.gz"), 10)  # IVGGYECRKN
STRAND = _first_residues(_atom_lines("tetraloops/ss_motif_00001_C_252_0_0.pdb.gz"), 6)


def text(lines):
    return "".join(f"{line}\n" for line in lines)


def as_mmcif(lines):
    structure = gemmi.read_pdb_string(text(lines), split_chain_on_ter=True)
    structure.setup_entities()
    return structure.make_mmcif_document().as_string()


def torsion(lines, *atoms):
    """By gemmi, through atoms given like "CA 3"."""
    points = {f"{name(a)} {number(a)}": p for a, p in zip(lines, xyz(lines), strict=True)}
    return np.degrees(gemmi.calculate_dihedral(*(gemmi.Position(*points[atom]) for atom in atoms)))


def assert_same_angles(ours, theirs, tolerance=1e-9):
    ours, theirs = (np.asarray(values, dtype=float) for values in (ours, theirs))
    np.testing.assert_array_equal(np.isnan(ours), np.isnan(theirs))
    assert np.nanmax(np.abs((ours - theirs + 180) % 360 - 180)) <= tolerance
