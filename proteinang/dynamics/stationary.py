"""The wrapped normal of each fitted mode, through the inverse SMA. It needs no clock."""

from pathlib import Path

import numpy as np

from proteinang.dynamics.rows import Findings, bounded, matrix_rows
from proteinang.family.model import FamilyModel
from proteinang.stats.von_mises.system import with_diagonal
from proteinang.stats.wrapped_normal.approximation import inverse_sma_parameters
from proteinang.stats.wrapped_normal.error import kl_divergence
from proteinang.store.schemas.diffuse import DIFFUSION
from proteinang.store.schemas.fit import MODES

NO_INVERSE = "the angles are too strongly coupled for any wrapped normal to have this mode as SMA"
LARGE_ERROR = 0.02  # nats; by Pinsker's inequality, up to 0.1 in the probability of a region


def variance_factors(folder: Path, names: tuple[str, ...], end: str) -> np.ndarray:
    """(M, p): the ratio of each variance's confidence limit to its estimate, from `modes.tsv`."""
    table = MODES.read(folder)
    ratios = [(table[f"spread_{end}_{name}"] / table[f"spread_{name}"]) ** 2 for name in names]
    return np.column_stack([ratio.to_numpy() for ratio in ratios])


def add_stationary_laws(findings: Findings, folder: Path, model: FamilyModel) -> None:
    modes, names = model.modes, model.angle_names
    if not len(modes):
        return
    cov, found = inverse_sma_parameters(modes.kappa, modes.lam)
    error = np.full(len(modes), np.nan)
    error[found] = kl_divergence(cov[found], modes.kappa[found], modes.lam[found])
    low, high = (
        cov * with_diagonal(np.full(cov.shape, np.nan), variance_factors(folder, names, end))
        for end in ("low", "high")
    )
    labels = {
        "position": modes.column + 1,
        "mode": modes.rank() + 1,
        "status": np.where(found, "stationary", "no inverse"),
        "population": modes.population,
        "sma_error": error,
        "reason": [None if each else NO_INVERSE for each in found],
    }
    rows = matrix_rows(names, modes.mu, bounded("cov", cov, (low, high)), labels, modes.observed)
    findings.add(DIFFUSION, rows | {"method": "inverse SMA"})

    findings.summary["sma"] = {
        "modes": len(modes),
        "no_inverse": int(np.count_nonzero(~found)),
        "median_error": float(np.nanmedian(error)) if found.any() else None,
        "largest_error": float(np.nanmax(error)) if found.any() else None,
    }
    if rough := np.count_nonzero(error > LARGE_ERROR):
        findings.notes.append(
            f"For {rough} of {len(modes)} modes the SMA's error exceeds {LARGE_ERROR} nats: they "
            "are so broad or so coupled that the wrapped normal matches their core, not their tails."
        )
    if not found.all():
        findings.notes.append(f"{np.count_nonzero(~found)} mode(s) have no S: {NO_INVERSE}.")
