"""How often contrasts and couplings find something in shuffled families, and a planted effect.

`python -m benchmarks.studies.discoveries [RUNS [FAMILY...]]`
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.aligned_families import align_family
from benchmarks.array_families import contrasts
from benchmarks.harness import DATA
from proteinang.alignment.aligned import AlignedFamily
from proteinang.family.couplings.table import coupling_table
from proteinang.stats.angles import wrap

FAMILIES = ["trypsin_like", "staph_nuclease", "serine_proteases", "trna"]
PLANTED_SHIFT = np.radians(60)
PLANTED_SPREAD, PLANTED_CORRELATION = np.radians(10), 0.9


class Trials:
    """Each method makes one random family out of a real one, and says whether it had a finding."""

    def __init__(self, family: AlignedFamily, seed: int = 0) -> None:
        self.family, self.rng = family, np.random.default_rng(seed)
        self.theta, self.previous = family.angles(), family.previous_columns()
        self.names = list(family.angle_names)
        self.complete = np.flatnonzero(~np.isnan(self.theta).any(axis=(0, 2)))

    def shuffled_groups(self) -> bool:
        return len(self._contrasts(self.theta, self._random_third())) > 0

    def planted_difference(self) -> bool:
        theta, inside = self.theta.copy(), self._random_third()
        column = self.rng.choice(self.complete)
        theta[inside, column, 1] = wrap(theta[inside, column, 1] + PLANTED_SHIFT)
        return column + 1 in self._contrasts(theta, inside)["position"]

    def shuffled_columns(self) -> bool:
        return len(self._couplings(self._shuffled())) > 0

    def planted_coupling(self) -> bool:
        theta, column = self._shuffled(), self.rng.choice(self.complete)
        correlation = [[1, PLANTED_CORRELATION], [PLANTED_CORRELATION, 1]]
        draws = self.rng.multivariate_normal([0, 0], correlation, len(theta))
        theta[:, column, :2] = wrap(np.pi + PLANTED_SPREAD * draws)
        found = self._couplings(theta).filter(position_1=column + 1, position_2=column + 1)
        return any(found.filter(angle_1=self.names[0], angle_2=self.names[1])["lambda"] > 0)

    def _random_third(self) -> np.ndarray:
        unit = self.family.observations["unit"].to_numpy()
        return self.rng.permutation(unit.max() + 1)[unit] < round((unit.max() + 1) / 3)

    def _shuffled(self) -> np.ndarray:
        """Every angle of every column dealt out afresh among the members that have it."""
        missing = np.isnan(self.theta)
        dealt = np.take_along_axis(
            self.theta, (self.rng.random(missing.shape) + missing).argsort(0), 0
        )
        theta = np.empty_like(dealt)
        np.put_along_axis(theta, missing.argsort(0, kind="stable"), dealt, 0)
        return theta

    def _contrasts(self, theta: np.ndarray, inside: np.ndarray) -> pl.DataFrame:
        return contrasts(self.family, theta, inside).filter(pl.col("q") < 0.05)

    def _couplings(self, theta: np.ndarray) -> pl.DataFrame:
        table, _ = coupling_table(self.family, theta, self.previous)
        return table.filter(pl.col("q") < 0.05)


def rate(trial: Callable[[], bool], runs: int) -> float:
    return float(np.mean([trial() for _ in range(runs)]))


def main(runs: int, names: list[str]) -> None:
    print(
        "| Family | Units | Shuffled groups | Shuffled columns | Planted shift of 60° "
        f"| Planted correlation of {PLANTED_CORRELATION} |\n{'|---' * 6}|"
    )
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            family = align_family(Path(scratch), members=DATA / "families" / name / "members.tsv")
            trials = Trials(family)
        rates = [rate(trial, runs) for trial in (trials.shuffled_groups, trials.shuffled_columns)]
        planted = trials.planted_difference, trials.planted_coupling
        rates += [rate(trial, max(runs // 10, 1)) for trial in planted]
        cells = [name, family.observations["unit"].n_unique(), *(f"{r:.1%}" for r in rates)]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000, sys.argv[2:] or FAMILIES)
