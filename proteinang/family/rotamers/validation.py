"""A family's side-chain model, and each member's scores with its own entry left out."""

from typing import NamedTuple

import numpy as np

from proteinang.family.density.calibration import Calibration
from proteinang.family.rotamers.fitting import Fitter
from proteinang.family.rotamers.model import SideChainModel, combined, step_scores
from proteinang.family.rotamers.side_chains import Locations
from proteinang.family.rotamers.steps import observed_steps
from proteinang.stats.robust.model import Modes

FEWEST_FOLDS, MOST_FOLDS = 4, 10  # a large family loses little with a quarter left out
REFITTED_STEPS = 60_000  # over all folds: the budget of work that sets their number


class SideChainFit(NamedTuple):
    """`p` has a value for each of the `Locations`; NaN if nothing could be held out."""

    model: SideChainModel
    p: np.ndarray


def fit_side_chains(
    locations: Locations, modes: Modes, mode: np.ndarray, weights: np.ndarray, clusters: np.ndarray
) -> SideChainFit:
    """Fit the model, and calibrate its p on the side chains of held-out clusters.

    Parameters
    ----------
    modes : the backbone's. If there are none, the members are not one family and only types count.
    mode : (locations,), each one's backbone mode from 0, or −1.
    weights, clusters : (observations,). Those with one label in `clusters` are held out together.
    """
    chains, n = locations.side_chains, len(mode)
    column = locations.column if len(modes) else np.full(n, -1)
    steps, angle, well = observed_steps(chains.residue, column, mode, chains.chi)
    weight = weights[locations.observation] * locations.share
    mass = weight[steps.side_chain]
    fitter = Fitter(steps, angle, well, mass, modes)

    cluster = np.unique(clusters[locations.observation], return_inverse=True)[1]
    if not cluster.any():
        model = SideChainModel(fitter.fit(mass), Calibration.none())
        return SideChainFit(model, np.full(n, np.nan))
    n_folds = int(np.clip(REFITTED_STEPS / len(angle), FEWEST_FOLDS, MOST_FOLDS))
    fold, scores = cluster[steps.side_chain] % n_folds, np.empty((2, len(angle)))
    for left_out in range(fold.max() + 1):
        own = fold == left_out
        scores[:, own] = step_scores(fitter.fit(mass * ~own), steps[own], angle[own])
    nominal = combined(steps, scores, n)[1]
    # `score` sees only main locations, so they alone set the scale, each with its whole weight.
    main = locations.is_main
    calibration = Calibration.fit(nominal[main], weights[locations.observation[main]])
    return SideChainFit(SideChainModel(fitter.fit(mass), calibration), calibration(nominal))
