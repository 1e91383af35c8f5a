"""Scores of every residue under a model fitted without its entry, or whatever the unit is.

Position models are refitted from their seeds for each fold. The folds form a few sets, and a
set's background, tail weights and calibration come from the residues of the other sets.
"""

from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from proteinang.family.background import Background
from proteinang.family.calibration import Calibration, fit_tails
from proteinang.family.density_fit import fit_density, pooled_density
from proteinang.family.pooled import fit_pooled
from proteinang.family.torsions import Torsions

SETS = 4
FEWEST_FOLDS, MOST_FOLDS = 5, 20
REFITTED_ANGLES = 240_000  # over all folds; a large family loses little by a fifth left out
STRETCH = 3  # residues left out together when there is only one unit


@dataclass(frozen=True)
class HeldOut:
    """Arrays have a value per residue. The last three fields are for scoring new residues."""

    fold: np.ndarray
    log_density: np.ndarray
    p: np.ndarray
    pooled: np.ndarray  # the density of the background alone, blind to position and class
    scale_weights: np.ndarray
    caution: float
    calibration: Calibration


def cross_validate(
    torsions: Torsions, n_kinds: int, components: int | None, by_position: bool
) -> HeldOut | None:
    """Without `by_position`, or with one unit, only the background is validated.

    A single unit is split along its chain. None if even that leaves nothing to compare with.
    """
    fold = torsions.groups(
        int(np.clip(REFITTED_ANGLES / torsions.theta.size, FEWEST_FOLDS, MOST_FOLDS))
    )
    if not fold.any():
        fold = np.unique(torsions.column // STRETCH, return_inverse=True)[1] % SETS
        by_position = False
    if not fold.any():
        return None
    n_sets = min(SETS, fold.max() + 1)
    sets = [np.flatnonzero(fold % n_sets == index) for index in range(n_sets)]
    theta, weight, kind = torsions.theta, torsions.weight, torsions.kind

    densities, terms = [], []
    for index, rows in enumerate(tqdm(sets, "Cross-validating", disable=None, leave=False)):
        others = fold % n_sets != index
        pooled = fit_pooled(theta[others], weight[others], components)
        background = Background.around(pooled, theta[others], kind[others], n_kinds)
        samples = [weight * (fold != each) for each in range(index, fold.max() + 1, n_sets)]
        density = (
            fit_density(torsions, samples, background)
            if by_position
            else pooled_density(background)
        )
        columns = torsions.column[rows] + fold[rows] // n_sets * torsions.n_columns
        densities.append(density)
        terms.append(density.terms(theta[rows], columns, kind[rows]))

    def tails(used: list[int]) -> tuple[np.ndarray, float]:
        return fit_tails([terms[i] for i in used], [weight[sets[i]] for i in used])

    log_density, typicality, blind, p = np.empty((4, len(torsions)))
    for index, rows in enumerate(sets):
        learnt, caution = tails([other for other in range(n_sets) if other != index])
        own = terms[index].with_caution(caution)
        log_density[rows], blind[rows] = np.log(own.density(learnt)), own.blind
        typicality[rows] = densities[index].typicality(own, learnt)
    for index, rows in enumerate(sets):
        others = fold % n_sets != index
        p[rows] = Calibration.fit(typicality[others], weight[others])(typicality[rows])
    final = *tails(list(range(n_sets))), Calibration.fit(typicality, weight)
    return HeldOut(fold, log_density, p, blind, *final)
