import numpy as np
import polars as pl

from benchmarks.aligned_families import align_family
from proteinang.dynamics.convergence import convergence_table, describe_convergence


def test_each_simulation_has_its_own_verdicts(tmp_path, example_data):
    folder = example_data / "peptide"
    simulations = {
        name: {"topology": folder / "peptide.pdb", "trajectories": [str(folder / f"{name}.xtc")]}
        for name in ("run1", "run2")
    }
    family = align_family(tmp_path, simulations=simulations)
    theta = np.random.default_rng(0).normal(0, 0.2, family.angles().shape)
    drifting = family.observations.select(group="group", late=pl.col("frame") > 1000)
    theta[drifting["late"] & (drifting["group"] == "run2"), 1, 0] += 1
    table = convergence_table(family, theta)
    assert table.filter(verdict="not converged")["group", "position", "angle"].rows() == [
        ("run2", 2, "phi")
    ]
    first, second = describe_convergence(table, family.positions)["convergence"]
    assert first["sentence"].startswith("The backbone has converged at all 3 positions.")
    assert family.positions["label"][1] in second["sentence"]


def test_a_few_frames_cannot_show_convergence(tmp_path, shared_data):
    folder = shared_data / "simulations/opioid_receptor"
    runs = [f"{folder / 'apo.xtc'}::145-160"]
    table = convergence_table(
        align_family(tmp_path, topology=folder / "apo.pdb", trajectories=runs)
    )
    assert set(table["verdict"]) == {"cannot tell"}
    assert table.filter(resnum=155)["verdict_side_chain"].item() in ("cannot tell", "not converged")
