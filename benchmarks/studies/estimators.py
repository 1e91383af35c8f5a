"""Accuracy and cost of the MvM's estimators. Run as `python -m benchmarks.studies.estimators`."""

import time
from functools import partial

import numpy as np
from tqdm import trange

from proteinang.stats import MultivariateVonMises, WrappedNormal, sma, wrap
from proteinang.stats.von_mises.system import pack

N, REPLICATES = 500, 100
NEIGHBOURS = np.eye(7, k=1) + np.eye(7, k=-1)
MODELS = {
    "2 angles, κ = 1.5, λ = 0.8": MultivariateVonMises([0, 0], [1.5, 1.5], 0.8),
    "2 angles, κ = 20, λ = −12": MultivariateVonMises([0, 0], [20, 20], -12),
    "2 angles, bimodal: κ = 2, λ = 4": MultivariateVonMises([0, 0], [2, 2], 4),
    "7 angles, κ = 6, λ = 2.5 in a chain": MultivariateVonMises([0] * 7, [6] * 7, 2.5 * NEIGHBOURS),
}


def by_method(method: str, theta: np.ndarray) -> MultivariateVonMises:
    return MultivariateVonMises.fit(theta, method).model


ESTIMATORS = {
    "SME": partial(by_method, "sme"),
    "Composite": partial(by_method, "composite"),
    "MLE": partial(by_method, "mle"),
    "Moments, then SMA": lambda theta: sma(WrappedNormal.fit(theta).model),
}


def rows(truth: MultivariateVonMises, replicates: int) -> dict[str, np.ndarray]:
    """For each estimator: RMS error of μ, relative RMS error of (κ, Λ), and CPU seconds."""
    rng, natural = np.random.default_rng(0), pack(truth.kappa, truth.lam)
    found = {name: [] for name in ESTIMATORS}
    for _ in trange(replicates, disable=None, leave=False):
        theta = truth.sample(N, rng)
        for name, estimate in ESTIMATORS.items():
            start = time.process_time()
            model = estimate(theta)
            seconds = time.process_time() - start
            error = np.linalg.norm(pack(model.kappa, model.lam) - natural) / np.linalg.norm(natural)
            found[name].append([np.mean(wrap(model.mu - truth.mu) ** 2), error**2, seconds])
    return {name: np.mean(values, axis=0) ** [0.5, 0.5, 1] for name, values in found.items()}


if __name__ == "__main__":
    print(
        "| Model | Estimator | Error of μ | Error of κ and Λ | Cost, SME = 1 |\n" + "|---" * 5 + "|"
    )
    for label, truth in MODELS.items():
        results = rows(truth, REPLICATES)
        for i, (name, (mu, natural, seconds)) in enumerate(results.items()):
            cells = f"{np.degrees(mu):.2f}° | {natural:.1%} | {seconds / results['SME'][2]:.1f}"
            print(f"| {'' if i else label} | {name} | {cells} |", flush=True)
