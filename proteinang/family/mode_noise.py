"""Normal noise with the spread of each mode, correlated along the chain."""

import numpy as np

from proteinang.stats.linalg import diagonal, outer, symmetric_power
from proteinang.stats.robust.model import Modes
from proteinang.stats.wrapped_normal.inverse import inverse_sma_parameters

# Between neighbours; below 1, so that each keeps some noise of its own.
STRONGEST_CORRELATION = 0.98


def spreads_and_roots(modes: Modes) -> tuple[np.ndarray, np.ndarray]:
    """Each mode's standard deviations (M, p), and the square root (M, p, p) of its correlations.

    They are a wrapped normal's: by the inverse SMA, or from the mode's curvature if that fails.
    """
    cov, found = inverse_sma_parameters(modes.kappa, modes.lam)
    cov = np.where(found[:, None, None], cov, modes.normal_covariance())
    spread = np.sqrt(diagonal(cov))
    return spread, symmetric_power(cov / outer(spread, spread), 0.5, 1e-6)


def correlated_noise(steps: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Standard normal vectors (residues, n, p), with covariance `steps[j]` between j − 1 and j."""
    left, strength, right = np.linalg.svd(steps)
    strength = np.minimum(strength, STRONGEST_CORRELATION)[:, None, :]
    steps, fresh = left * strength @ right, right.mT * np.sqrt(1 - strength**2) @ right
    noise = rng.standard_normal((len(steps), n, steps.shape[-1])) @ fresh
    for j in range(1, len(steps)):
        noise[j] += noise[j - 1] @ steps[j]
    return noise
