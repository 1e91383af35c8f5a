"""How often couplings are found in a simulation once each torsion is shifted in time on its own.

That keeps every torsion's autocorrelation, and breaks all dependence between them.
`python -m benchmarks.studies.series_discoveries [RUNS]`
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.aligned_families import align_family
from benchmarks.harness import DATA, ROOT
from proteinang.family.couplings.table import coupling_table

PEPTIDE, SHARED = ROOT / "config" / "example" / "peptide", DATA / "ensembles" / "md"
GB3 = DATA / "simulations" / "gb3"
SIMULATIONS = {
    "the example's peptide": (PEPTIDE / "peptide.pdb", PEPTIDE / "run*.xtc"),
    "peptide10": (SHARED / "peptide10.pdb.gz", SHARED / "peptide10.xtc"),
    "GB3, five replicas": (GB3 / "topology.pdb", GB3 / "run0*.xtc"),
}


def main(runs: int) -> None:
    rng = np.random.default_rng(0)
    print(f"| Simulation | Frames | Runs with a finding |\n{'|---' * 3}|")
    for name, (topology, trajectories) in SIMULATIONS.items():
        with tempfile.TemporaryDirectory() as scratch:
            family = align_family(
                Path(scratch), topology=topology, trajectories=[str(trajectories)]
            )
            theta, previous = family.angles(), family.previous_columns()
        findings, frames = 0, np.arange(len(theta))[:, None, None]
        for _ in range(runs):
            order = (frames + rng.integers(len(theta), size=theta.shape[1:])) % len(theta)
            shifted = np.take_along_axis(theta, order, axis=0)
            table, _ = coupling_table(family, shifted, previous)
            findings += (table["q"] < 0.05).any()
        print(f"| {name} | {len(theta):,} | {findings / runs:.1%} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
