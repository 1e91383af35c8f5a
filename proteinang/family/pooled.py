"""The mixture of all positions together, fitted like one very deep column."""

import numpy as np

from proteinang.family.estimation import Prior, estimate
from proteinang.family.seeds import DEFAULT_VARIANCE, Grouping
from proteinang.family.torsions import Block, fair_sample
from proteinang.stats.mixture.model import VonMisesMixture
from proteinang.stats.mixture.starts import partition

MOST_RESIDUES = 5000  # a few dozen components learn little from more
ROUNDS = 6
WORTH = 1  # of the prior, in residues per angle


def fit_pooled(theta: np.ndarray, weights: np.ndarray, components: int | None) -> VonMisesMixture:
    """By default there are √N/4 components, from 3 to 24; fewer if the residues are too few."""
    rows, p = fair_sample(len(theta), MOST_RESIDUES), theta.shape[1]
    components = components or int(np.clip(np.sqrt(len(theta)) / 4, 3, 24))
    block = Block.of(theta, np.zeros(1, int), rows[None])
    sample = block.gather(weights / weights[rows].mean())
    points = np.concatenate([block.sin[0], block.cos[0]]).T.astype(float)
    groups = (
        partition(points, sample[0].astype(float), 1, components, np.random.default_rng(0))[0] > 0
    )
    share = groups[groups.any(axis=1)].astype(np.float32)
    start = Grouping(block, np.zeros(len(share), int), share, share)
    prior = Prior(DEFAULT_VARIANCE * np.eye(p), WORTH * p, 1)
    fit = estimate(start, sample, prior, ROUNDS)
    found = fit.components[fit.components.order()]
    return VonMisesMixture(
        found.population / found.population.sum(), found.mu, found.kappa, found.lam
    )
