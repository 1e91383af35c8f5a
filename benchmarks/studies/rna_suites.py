"""How many of the 46 consensus RNA conformers a mixture of the corpus's suites finds.

A conformer is recovered if it is the nearest to some component's mean, and within 30° of it in
each of the seven angles. Run as `python -m benchmarks.studies.rna_suites`.
"""

import numpy as np
import polars as pl

from benchmarks.harness import DATA
from proteinang import VonMisesMixture, torsions
from proteinang.stats import wrap

SUITE = ["delta_prev", "epsilon_prev", "zeta_prev", "alpha", "beta", "gamma", "delta"]
WITHIN = np.radians(30)
COMMON = 30  # suites
SPREAD = np.radians([4, 10, 10, 10, 10, 8, 4])  # of the simulated control


def matches(points: np.ndarray, conformers: np.ndarray) -> np.ndarray:
    """How many of the points match each conformer."""
    distance = np.abs(wrap(points[:, None] - conformers))
    nearest = (distance**2).sum(axis=2).argmin(axis=1)
    close = distance[np.arange(len(points)), nearest].max(axis=1) < WITHIN
    return np.bincount(nearest[close], minlength=len(conformers))


def main() -> None:
    table = pl.read_csv(DATA / "reference/rna_suite_conformers.csv").filter(status="certain")
    conformers = np.radians(table.select(SUITE).to_numpy())
    suites = torsions(DATA / "corpus").filter(
        pl.col("unreliable").is_null(), polymer="RNA", model=1
    )
    suites = suites.drop_nulls(SUITE)
    theta, entries = np.radians(suites.select(SUITE).to_numpy()), suites["structure"].to_numpy()
    counts = matches(theta, conformers)
    common = counts >= COMMON
    print(
        f"{len(theta):,} suites from {len(set(entries))} entries; {counts.sum():,} match a "
        f"conformer. {common.sum()} conformers have {COMMON} or more, and "
        f"{(counts < 10).sum()} have under 10.\n"
    )
    centres = np.repeat(conformers, counts, axis=0)
    control = centres + SPREAD * np.random.default_rng(0).normal(size=centres.shape)

    print("| Suites | Components | Recovered, of 46 | Of the common | Common, but missed |")
    print("|---|---|---|---|---|")
    for name, sample, size, clusters in [
        ("corpus", theta, None, entries),
        ("corpus", theta, 46, entries),
        ("simulated, at the corpus's frequencies", control, None, None),
    ]:
        model = VonMisesMixture.fit(sample, size, clusters=clusters).model
        found = matches(model.mu, conformers) > 0
        missed = " ".join(table["conformer"].filter(common & ~found)) or "none"
        how = f"{model.n_components}, {'given' if size else 'chosen'}"
        print(f"| {name} | {how} | {found.sum()} | {found[common].sum()} | {missed} |", flush=True)


if __name__ == "__main__":
    main()
