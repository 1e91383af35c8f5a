"""How often contrasts in space find something in random groups, and how often they find a shift.

`python -m benchmarks.studies.shape_contrasts [TRIES]`
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.aligned_families import align_family
from benchmarks.harness import DATA
from benchmarks.studies.error_rates import gb3
from proteinang.alignment.aligned import AlignedFamily
from proteinang.compare.pairs import find_pairs
from proteinang.compare.shape.distances import Distances, distance_rows
from proteinang.form.ensemble import Ensemble
from proteinang.geometry.distances import distances
from proteinang.stats.groups.discovery import SIGNIFICANT

SHEETS = ["states/kinases", "states/gpcr_helices", "families/staph_nuclease", "families/trna"]
MOVED = 5  # residues in a row


class RandomGroups:
    """Random labels for a real family's entries, proteins or replicas."""

    def __init__(self, family: AlignedFamily, seed: int = 0) -> None:
        self.ensemble, self.rng = Ensemble.of(family, 1500), np.random.default_rng(seed)
        self.measured = Distances.of(self.ensemble.places, family.polymer)
        self.complete = np.flatnonzero(np.isnan(self.ensemble.places[..., 0]).mean(axis=0) < 0.1)

    def findings(self, level: str, size: int | None, shift: float = 0) -> np.ndarray:
        """For each significant row, whether it is true: whether either end was moved.

        The groups have `size` values of `level` each, or half of them. A stretch of one group's
        residues is moved by `shift` Å in a random direction.
        """
        family, measured = self.ensemble.family, self.measured
        column = family.observations[level]
        names = self.rng.permutation(column.unique().sort().to_numpy())[: size and 2 * size]
        sides = dict(zip(names.tolist(), "ab" * len(names), strict=False))
        labels = column.replace_strict(sides, default=None).rename("group")
        moves = np.zeros(family.positions.height)
        if shift:
            start = self.rng.integers(len(self.complete) - MOVED)
            moves[self.complete[start : start + MOVED]] = shift
            step = self.rng.normal(size=3)
            steps = np.outer(moves, step / np.linalg.norm(step))
            in_b = labels.eq_missing("b").to_numpy()[:, None, None]
            values = distances(self.ensemble.superposed + in_b * steps, *measured.ends)
            measured = Distances(measured.ends, values.T)
        (pair,), _ = find_pairs(family, labels)
        rows = distance_rows(measured, pair, moves, family.positions["doubtful"].to_numpy())
        ends = rows.filter(pl.col("q") < SIGNIFICANT).select("position", "partner").to_numpy()
        return moves[ends - 1].any(axis=1)

    def rate(self, tries: int, level: str, size: int | None = None) -> float:
        """The share of tries with any finding."""
        return float(np.mean([len(self.findings(level, size)) > 0 for _ in range(tries)]))

    def power(self, tries: int, level: str, size: int | None, shift: float) -> tuple[float, float]:
        """The share of tries that find the shift, and the mean share of false rows."""
        found = [self.findings(level, size, shift) for _ in range(tries)]
        false = [np.sum(~each) / max(len(each), 1) for each in found]
        return float(np.mean([each.any() for each in found])), float(np.mean(false))


def main(tries: int, scratch: Path) -> None:
    print("| Family | Labelled at random | Any finding | 2 Å found | False rows |")
    print("|---" * 5 + "|")

    def report(name: str, groups: RandomGroups, level: str, size: int | None = None) -> None:
        found, false = groups.power(tries // 5, level, size, 2.0)
        what = f"{size} v {size} replicas" if size else f"each {level}"
        rate = groups.rate(tries, level, size)
        print(f"| {name} | {what} | {rate:.1%} | {found:.0%} | {false:.1%} |", flush=True)

    for sheet in SHEETS:
        family = align_family(scratch / sheet, members=DATA / sheet / "members.tsv")
        groups = RandomGroups(family)
        report(family.folder.name, groups, "entry")
        if family.unit_level == "protein":
            report(family.folder.name, groups, "protein")
    groups = RandomGroups(gb3(scratch / "gb3"))
    for size in (2, 3, 5, 10):
        report("gb3", groups, "replica", size)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(int(sys.argv[1]) if sys.argv[1:] else 200, Path(folder))
