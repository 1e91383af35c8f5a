"""Mixtures: likelihoods on tim8, the choice of size, and the coverage of 95% intervals.

Run as `python -m benchmarks.studies.mixtures [REPLICATES]`.
"""

import sys
from collections import Counter

import numpy as np
from tqdm import trange

from benchmarks.harness import DATA
from proteinang import VonMisesMixture
from proteinang.stats import wrap

BEST_KNOWN = {1: -1293.417, 2: -945.16, 3: -866.02, 4: -800.80}
LAM = np.multiply.outer([-12, 2], [[0, 1], [1, 0]])
TRUTH = VonMisesMixture([0.6, 0.4], [[-1.1, -0.7], [-1.6, 0.0]], [[30, 20], [4, 6]], LAM)
N = 600


def tim8() -> None:
    theta = np.loadtxt(DATA / "reference/angles/tim8.csv", delimiter=",", skiprows=1)
    print("| Components | Best known | Worst of 10 seeds | Best of 10 seeds |\n|---|---|---|---|")
    for size, known in BEST_KNOWN.items():
        found = [VonMisesMixture.fit(theta, size, s).model.logpdf(theta).sum() for s in range(10)]
        print(f"| {size} | {known} | {min(found):.3f} | {max(found):.3f} |", flush=True)


def covered(case: str, rng: np.random.Generator) -> list[float]:
    """For weights, μ, κ and λ, the share of one replicate's intervals that hold the truth."""
    theta, clusters = TRUTH.sample(N, rng), None
    if case == "20% of angles missing":
        theta[rng.random(theta.shape) < 0.2] = np.nan
    elif case == "60 clusters of 10 rows, each 4 times":
        theta, clusters = np.repeat(theta, 4, axis=0), np.arange(4 * N) // 40
    fit = VonMisesMixture.fit(theta, 2, clusters=clusters)
    order = np.argsort(np.abs(wrap(fit.model.mu - TRUTH.mu[0])).sum(axis=1))
    shares = []
    for name in ("weights", "mu", "kappa", "lam"):
        lower, upper = (limit[order] for limit in fit.interval(name))
        inside = (lower <= getattr(TRUTH, name)) & (getattr(TRUTH, name) <= upper)
        shares.append((inside[:, 0, 1] if name == "lam" else inside).mean())
    return shares


def main(replicates: int = 1000) -> None:
    if DATA.exists():
        tim8()
    rng = np.random.default_rng(0)
    print(f"\n| {N} rows, two overlapping components | weight | μ | κ | λ |\n|---|---|---|---|---|")
    for case in ("independent", "20% of angles missing", "60 clusters of 10 rows, each 4 times"):
        rates = np.mean([covered(case, rng) for _ in trange(replicates, disable=None)], axis=0)
        print(f"| {case} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)
    sizes = Counter(
        VonMisesMixture.fit(TRUTH.sample(N, rng)).model.n_components
        for _ in trange(replicates // 20, disable=None)
    )
    print(f"\nSizes chosen, with their counts: {dict(sorted(sizes.items()))}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
