"""Drawing residues from the positions' densities, each independently of its neighbours."""

import numpy as np

from proteinang.family.density.calibration import Tuning
from proteinang.family.density.model import Density
from proteinang.stats.angles import wrap
from proteinang.stats.linalg import with_diagonal
from proteinang.stats.robust.estimator import TINY
from proteinang.stats.robust.model import UNIFORM_PRECISION

SWEEPS = 2  # of Gibbs sampling; the normal approximation that they start from is already close


def draw_residue(
    density: Density, tuning: Tuning, column: int, kind: int, n: int, rng: np.random.Generator
) -> np.ndarray:
    """(n, p) radians for one column and class. An angle that the column never showed is NaN."""
    rows = slice(*np.searchsorted(density.components.column, [column, column + 1]))
    own, background = density.components[rows], density.background
    weights, p = density.weights[rows, kind], own.mu.shape[1]
    rest = tuning.background_factor * (1 - weights.sum())
    chances = np.concatenate(
        [
            (1 - rest) * weights / (weights.sum() + TINY),
            rest * (1 - background.uniform) * background.weights[kind],
            [rest * background.uniform],
        ]
    )
    used, drawn = np.unique(
        rng.choice(len(chances), n, p=chances / chances.sum()), return_inverse=True
    )
    mu, kappa, lam = (
        np.concatenate([*parts, np.zeros_like(parts[1][:1])])[used]
        for parts in (
            (own.mu + density.shifts[rows, kind], background.mu),
            (own.kappa, background.kappa),
            (own.lam, background.lam),
        )
    )
    scale = np.where(
        used[drawn] < len(own), rng.choice(density.scales, n, p=tuning.scale_weights), 1
    )

    precisions, axes = np.linalg.eigh(with_diagonal(-lam, kappa + UNIFORM_PRECISION))
    root = axes / np.sqrt(np.maximum(precisions, UNIFORM_PRECISION))[:, None]
    deviation = np.vecdot(root[drawn], rng.standard_normal((n, 1, p))) / np.sqrt(scale)[:, None]
    for j in list(range(p)) * SWEEPS:
        pull, field = kappa[drawn, j], np.vecdot(lam[drawn, j], np.sin(deviation))
        deviation[:, j] = rng.vonmises(np.arctan2(field, pull), scale * np.hypot(field, pull))
    return np.where(own.observed.any(axis=0), wrap(mu[drawn] + deviation), np.nan)
