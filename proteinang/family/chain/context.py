"""How badly a residue fits between its neighbours, before that is calibrated."""

import numpy as np
from scipy.special import chdtrc

from proteinang.stats.chain.model import ChainScores
from proteinang.stats.chain.relatives import Sequences


def nominal_context_p(
    scores: ChainScores, new: Sequences, theta: np.ndarray, p: np.ndarray
) -> np.ndarray:
    seen = np.isfinite(theta)
    shortfall = np.maximum(scores.shortfall, 0)
    bonded = np.roll(new.linked & seen[..., 0], -1, axis=1)
    total = shortfall.sum(axis=2) + np.roll(shortfall[..., 0], -1, axis=1) * bonded
    nominal = chdtrc(seen.sum(axis=2) + bonded, 2 * total)
    return np.where(np.isnan(p), np.nan, np.where(scores.fallback_share < 1, nominal, p))
