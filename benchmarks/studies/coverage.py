"""How often nominal 95% intervals hold the truth, with dependent and incomplete observations.

Dependent cases are wrapped normals, for which the SME's true value is the SMA and the MLE's is
the moment match. Run as `python -m benchmarks.studies.coverage [WORD...]`, where
words pick the cases whose names hold them.
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.signal import lfilter
from tqdm import trange

from proteinang.stats import (
    Fit,
    MultivariateVonMises,
    WrappedNormal,
    compare_approximations,
    wrap,
)

REPLICATES = 1000
NORMAL = WrappedNormal([-1.1, 3.0], [[0.06, -0.035], [-0.035, 0.09]])
SINE = MultivariateVonMises([-1.1, 3.0], [3, 2], -1.5)
Data = tuple[np.ndarray, dict]


def coloured(white: np.ndarray) -> np.ndarray:
    return wrap(NORMAL.mu + white @ np.linalg.cholesky(NORMAL.cov).T)


def entries(count: int, size: int | tuple, shared: float, rng: np.random.Generator) -> Data:
    """Clusters whose members have the fraction `shared` of their variance in common."""
    clusters = np.repeat(np.arange(count), np.resize(size, count))
    between, within = rng.normal(size=(count, 2))[clusters], rng.normal(size=(len(clusters), 2))
    white = np.sqrt(shared) * between + np.sqrt(1 - shared) * within
    return coloured(white), {"clusters": clusters}


def frames(n: int, relaxation: float, rng: np.random.Generator) -> Data:
    memory, warm_up = np.exp(-1 / relaxation), int(10 * relaxation)
    white = lfilter(
        [np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(warm_up + n, 2)), axis=0
    )
    return coloured(white[warm_up:]), {"time_series": True}


def independent(n: int, rng: np.random.Generator) -> Data:
    return SINE.sample(n, rng), {}


def weighted(n: int, rng: np.random.Generator) -> Data:
    return SINE.sample(n, rng), {"weights": rng.exponential(size=n)}


def incomplete(n: int, rng: np.random.Generator) -> Data:
    return np.where(rng.random((n, 2)) < 0.2, np.nan, SINE.sample(n, rng)), {}


def coverage(
    simulate: Callable[[np.random.Generator], Data],
    fit: Callable[..., Fit],
    truth: MultivariateVonMises | WrappedNormal,
    replicates: int,
) -> tuple[float, np.ndarray]:
    """The share of runs given an interval, and among those the coverage of each parameter."""
    rng, hits = np.random.default_rng(0), []
    for _ in trange(replicates, disable=None, leave=False):
        theta, options = simulate(rng)
        found = fit(theta, **options)
        if found.status != "ok":
            continue
        held = []
        for name in found.se:
            value = getattr(truth, name)
            if name == "mu":
                value = found.model.mu + wrap(value - found.model.mu)
            low, high = found.interval(name)
            inside = (low <= value) & (value <= high)
            held += list(inside if inside.ndim == 1 else inside[np.triu_indices(2, name == "lam")])
        hits.append(held)
    return len(hits) / replicates, np.mean(hits, axis=0) if hits else np.empty(0)


def ignoring_dependence(theta: np.ndarray, **_: object) -> Fit:
    return MultivariateVonMises.fit(theta)


def main(words: list[str]) -> None:
    near = compare_approximations(NORMAL)
    von_mises, normal = MultivariateVonMises.fit, WrappedNormal.fit
    sme, naive = (
        ("SME", von_mises, near["sma"].model),
        ("naive", ignoring_dependence, near["sma"].model),
    )
    mle = ("MLE", partial(von_mises, method="mle"), near["moments"].model)
    normals = [
        (f"wrapped normal, {method}", partial(normal, method=method), NORMAL)
        for method in ("moments", "mle")
    ]
    exact = [(m, partial(von_mises, method=m), SINE) for m in ("sme", "mle", "composite")]
    cases = {
        "12 crystals of 4 chains": (partial(entries, 12, 4, 0.8), [naive, sme, mle, *normals]),
        "6 crystals of 4 chains": (partial(entries, 6, 4, 0.8), [sme]),
        "100 crystals of 1–12 chains": (partial(entries, 100, (1, 1, 2, 4, 12), 0.8), [sme]),
        "10 NMR entries of 20 models": (partial(entries, 10, 20, 0.7), [naive, sme]),
        "5,000 frames, relaxing in 20": (partial(frames, 5000, 20), [naive, sme, normals[0]]),
        "2,000 frames, relaxing in 20": (partial(frames, 2000, 20), [sme]),
        "100 frames, relaxing in 20": (partial(frames, 100, 20), [sme]),
        "200 independent": (partial(independent, 200), exact),
        "300 weighted": (partial(weighted, 300), exact[:1]),
        "300, a fifth of angles missing": (partial(incomplete, 300), exact[:1]),
    }
    print("| Data | Fit | Given an interval | μ | κ and λ, or S |\n|---|---|---|---|---|")
    chosen = [case for word in words for case in cases if word in case] or list(cases)
    for case in chosen:
        simulate, fits = cases[case]
        for name, fit, truth in fits:
            given, covered = coverage(simulate, fit, truth, REPLICATES)
            spans = [
                f"{100 * part.min():.1f}–{part.max():.1%}" if len(part) else "–"
                for part in (covered[:2], covered[2:])
            ]
            print(f"| {case} | {name} | {given:.1%} | {' | '.join(spans)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
