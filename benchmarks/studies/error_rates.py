"""Error rates on real studies: random splits of GB3's replicas, and kinases with random labels.

`python -m benchmarks.studies.error_rates [SPLITS]`
"""

import sys
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np

from benchmarks.aligned_families import align_family
from benchmarks.harness import DATA
from proteinang.alignment.aligned import AlignedFamily
from proteinang.family.torsions import family_torsions
from proteinang.stats.groups.differences import BLOCKS_PER_REPLICA, TwoGroups, averages
from proteinang.stats.groups.discovery import SIGNIFICANT
from proteinang.stats.populations import populations
from proteinang.stats.robust.modes import fit_modes
from proteinang.stats.units import Units

SIDES = [(2, 2), (3, 3), (5, 5), (10, 10), (1, 5), (2, 10)]
SHIFTS = [20, 60]  # degrees


class Splits:
    """Random groups of a simulation's replicas, compared as the compare stage compares them."""

    def __init__(self, family: AlignedFamily, seed: int = 0) -> None:
        self.rng, units = np.random.default_rng(seed), family.units
        theta = family.angles(["phi", "psi", "omega"])
        # The test uses only these means of blocks, so they stand for the frames exactly.
        block = units.unit * BLOCKS_PER_REPLICA + units.stretch(BLOCKS_PER_REPLICA)
        means = averages(np.cos(theta), block) + 1j * averages(np.sin(theta), block)
        self.means = means.reshape(units.count, BLOCKS_PER_REPLICA, *theta.shape[1:])
        self.with_psi = np.flatnonzero(np.isfinite(theta[0, :, 1]))

    def finds(self, first: int, second: int, shift: float = 0) -> bool:
        """Whether anything is found or, if one ψ is shifted by some degrees, whether that is."""
        means = self.means[self.rng.choice(len(self.means), first + second, replace=False)]
        column = self.rng.choice(self.with_psi)
        means[:first, :, column, 1] *= np.exp(1j * np.radians(shift))
        replica = np.repeat(np.arange(first + second), BLOCKS_PER_REPLICA)
        points = np.stack([means.real, means.imag], axis=-1).reshape(-1, *means.shape[2:], 2)
        q = TwoGroups(replica < first, Units.of(replica, is_series=True)).test(points).q
        return bool(q[column] < SIGNIFICANT if shift else (q < SIGNIFICANT).any())

    def rate(self, splits: int, first: int, second: int, shift: float = 0) -> float:
        return float(np.mean([self.finds(first, second, shift) for _ in range(splits)]))


def coverage(family: AlignedFamily, replicas: int, draws: int) -> tuple[float, float]:
    """How often intervals from some replicas hold all the replicas' population.

    The modes are those of all the replicas, at positions where the first has under 90%. Returns
    the rates for the first mode and for every mode, even those that the chosen replicas missed.
    """
    modes = fit_modes(family_torsions(family.thinned(5000))).model
    state = modes.assign(family.angles()).mode + 1
    state = state[:, (state.max(axis=0) > 1) & ((state == 1).mean(axis=0) < 0.9)]
    count, rng, covered = state.max() + 1, np.random.default_rng(0), []
    truth = populations(state, count, family.units, family.weights).share
    for _ in range(draws):
        rows = np.isin(family.units.unit, rng.choice(family.units.count, replicas, replace=False))
        found = populations(state[rows], count, family.units[rows], family.weights[rows])
        covered.append(((found.low <= truth) & (truth <= found.high))[:, 1:])
    return float(np.mean(covered, axis=0)[:, 0].mean()), np.mean(covered, axis=0)[
        truth[:, 1:] > 0
    ].mean()


def labelled_proteins(family: AlignedFamily, size: int) -> list[bool]:
    """For every way to put `size` proteins in one group and the rest in another: any finding?"""
    theta, protein = family.angles(["phi", "psi", "omega"]), family.observations["protein"]
    points, findings = np.stack([np.cos(theta), np.sin(theta)], axis=-1), []
    for chosen in combinations(protein.unique(), size):
        first = protein.is_in(chosen).to_numpy()
        q = family.comparison(first, ~first).groups.test(points).q
        findings.append(bool((q < SIGNIFICANT).any()))
    return findings


def gb3(folder: Path, residues: str = "") -> AlignedFamily:
    source = DATA / "simulations" / "gb3"
    runs = [f"{run}{residues}" for run in sorted(source.glob("*.xtc"))]
    return align_family(folder, topology=source / "topology.pdb", trajectories=runs)


def main(count: int, scratch: Path) -> None:
    family = gb3(scratch / "gb3")
    splits = Splits(family)
    shifts = " | ".join(f"ψ shifted by {shift}° found" for shift in SHIFTS)
    print(f"| Replicas | Any finding | {shifts} |\n{'|---' * 4}|")
    for sides in SIDES:
        rates = " | ".join(f"{splits.rate(count, *sides, shift):.1%}" for shift in [0, *SHIFTS])
        print(f"| {sides[0]} v {sides[1]} | {rates} |", flush=True)

    print(f"\n| Replicas | Main mode covered | Every mode covered |\n{'|---' * 3}|")
    for replicas in (2, 3, 5, 10):
        first, every = coverage(family, replicas, count)
        print(f"| {replicas} | {first:.1%} | {every:.1%} |", flush=True)

    kinases = align_family(scratch / "kinases", members=DATA / "states/kinases/members.tsv")
    print(f"\n| Kinases | Ways | Any finding |\n{'|---' * 3}|")
    for size in range(1, 5):
        findings = labelled_proteins(kinases, size)
        print(f"| {size} v {9 - size} | {len(findings)} | {np.mean(findings):.1%} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(int(sys.argv[1]) if sys.argv[1:] else 500, Path(folder))
