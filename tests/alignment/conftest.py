import itertools

import gemmi
import numpy as np
import pytest

from benchmarks.aligned_families import align_family


@pytest.fixture
def align(tmp_path):
    """`align(structures=[...])` runs a family as far as the align stage, in a fresh folder."""
    numbers = itertools.count()
    return lambda **keys: align_family(tmp_path / f"family{next(numbers)}", **keys)


@pytest.fixture(scope="session")
def proteases(example_data):
    return sorted((example_data / "serine_proteases").glob("*.pdb.gz"))


@pytest.fixture
def compose(tmp_path):
    """`compose("name", A=path, I=(path, first, end))` writes a structure out of others' chains."""

    def write(name, noise=0.0, turned=False, **chains):
        structure, rng = gemmi.Structure(), np.random.default_rng(list(name.encode()))
        model = structure.add_model(gemmi.Model(1))
        for chain_id, source in chains.items():
            path, *ends = source if isinstance(source, tuple) else (source, None, None)
            residues = list(max(gemmi.read_pdb(str(path), max_line_length=72)[0], key=len))
            chain = gemmi.Chain(chain_id)
            for first, end in zip(ends[::2], ends[1::2], strict=True):
                chain.append_residues(residues[first:end])
            model.add_chain(chain)
        for site in model.all():
            x, y, z = site.atom.pos.tolist() + rng.normal(0, noise, 3)
            site.atom.pos = gemmi.Position(
                *((0.6 * x - 0.8 * y, 0.8 * x + 0.6 * y, z + 7) if turned else (x, y, z))
            )
        structure.setup_entities()
        structure.write_pdb(str(tmp_path / f"{name}.pdb"))
        return tmp_path / f"{name}.pdb"

    return write
