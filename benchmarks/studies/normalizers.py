"""Errors of log Z for seven angles. Run as `python -m benchmarks.studies.normalizers`.

The reference is exact and shares no code with the methods: in a model whose couplings link
only two angles to the other five, those five integrate to Bessel functions, and two remain.
Dense models have no exact value, and are compared with importance sampling to ±0.001.
"""

import numpy as np
from scipy.special import i0e, logsumexp

from proteinang.stats import MultivariateVonMises
from proteinang.stats.von_mises.system import largest_coupling

MODELS = 30


def random_model(rng: np.random.Generator, coupling: float, hubs: int) -> MultivariateVonMises:
    """κ from 0.1 to 3,000; the first `hubs` angles are coupled to all. Bimodal past coupling 1."""
    kappa = 10 ** (rng.uniform(-0.5, 3) + rng.uniform(-0.5, 0.5, 7))
    lam = np.triu(rng.normal(size=(7, 7)), 1) * np.sqrt(np.outer(kappa, kappa))
    lam[hubs:] = 0
    lam += lam.T
    return MultivariateVonMises(np.zeros(7), kappa, lam * coupling / largest_coupling(kappa, lam))


def two_hub_log_normalizer(model: MultivariateVonMises) -> float:
    kappa, lam = model.kappa, model.lam
    count = int(40 + 8 * np.sqrt((kappa + np.abs(lam).sum(axis=1))[:2].max()))
    t = np.indices((count, count)).reshape(2, -1).T * 2 * np.pi / count
    s = np.sin(t)
    radius = np.hypot(kappa[2:], s @ lam[:2, 2:])
    rest = (radius + np.log(2 * np.pi * i0e(radius))).sum(axis=1)
    terms = np.cos(t) @ kappa[:2] + lam[0, 1] * s[:, 0] * s[:, 1] + rest
    return logsumexp(terms) + 2 * np.log(2 * np.pi / count)


if __name__ == "__main__":
    print(
        "| Couplings | Strength | Default | Importance sampling | Saddlepoint |\n"
        + "|---" * 5
        + "|"
    )
    rng = np.random.default_rng(0)
    for label, hubs in ("two hubs", 2), ("dense", 7):
        # Far past 1 the default is importance sampling, which cannot be its own reference.
        for coupling in [0.5, 0.95, 1.1, 3] if hubs == 2 else [0.5, 0.95, 1.1]:
            errors = []
            for _ in range(MODELS):
                model = random_model(rng, coupling, hubs)
                if hubs == 2:
                    reference = two_hub_log_normalizer(model)
                else:
                    reference = model.sample_log_normalizer(error=0.001, rng=1)[0]
                methods = ["auto", "importance", "saddlepoint"][: 3 if coupling < 1 else 2]
                errors.append([model.log_normalizer(method) - reference for method in methods])
            worst = " | ".join([*(f"{error:.4f}" for error in np.abs(errors).max(axis=0)), "–"][:3])
            print(f"| {label} | {coupling} | {worst} |", flush=True)
