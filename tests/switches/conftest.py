import gemmi
import numpy as np
import pytest

ATOMS = ("N", "CA", "C")


@pytest.fixture(scope="session")
def trypsin(example_data):
    """The names and the backbone (residues, 3, 3) of the first 120 residues of a trypsin."""
    chain = gemmi.read_structure(str(example_data / "serine_proteases/1A0J_A.pdb.gz"))[0][0]
    atoms = [[residue[name][0].pos.tolist() for name in ATOMS] for residue in chain[:120]]
    return [residue.name for residue in chain[:120]], np.array(atoms)


@pytest.fixture
def rng():
    return np.random.default_rng(3)


@pytest.fixture(scope="session")
def write_chain():
    """Write a backbone as a PDB file, numbered from 1. Residues with NaN are left out."""

    def write(path, names, backbone):
        lines = [
            f"ATOM  {3 * i + j + 1:5d}  {atom:<3} {name} A{i + 1:4d}    "
            f"{x:8.3f}{y:8.3f}{z:8.3f}  1.00 20.00           {atom[0]}"
            for i, name in enumerate(names)
            for j, (atom, (x, y, z)) in enumerate(zip(ATOMS, backbone[i], strict=True))
            if not np.isnan(x)
        ]
        path.write_text("\n".join([*lines, "END\n"]))
        return path

    return write
