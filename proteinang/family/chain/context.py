"""How badly a residue fits between its neighbours, before that is calibrated as `p_context`."""

import numpy as np
from scipy.special import expit

from proteinang.stats.chain.model import ChainScores
from proteinang.stats.chain.relatives import Sequences

# These three found planted errors best in the families that the coefficients were fitted to.
# Without the residue's density alone, a flipped peptide is excused by the relatives that flip.
ALONE = 0.5
FOLLOWING = 0.25  # of the next angle, which is also scored in its own residue
RIGIDITY = 0.5  # how far a density is judged against its own peak, and not against a usual one
USUAL_LOG_HEIGHT = 1  # of a peak 8° wide; it puts residues that lack angles on the same scale


def nominal_context_p(scores: ChainScores, new: Sequences, alone: np.ndarray) -> np.ndarray:
    """A number (n, length) between 0 and 1 that falls as the fit gets worse.

    `alone` (n, length) is each residue's log density regardless of its neighbours, or NaN.
    """
    related = scores.fallback_share < 1
    in_chain = np.where(related, scores.log_density.sum(axis=2), alone)
    shortfall = scores.log_height[..., 0] - scores.log_density[..., 0]
    following = np.roll(shortfall * (new.linked & related), -1, axis=1)
    usual = USUAL_LOG_HEIGHT * scores.seen.sum(axis=2)
    height = usual + RIGIDITY * related * (scores.log_height.sum(axis=2) - usual)
    return expit((1 - ALONE) * (in_chain - FOLLOWING * following) + ALONE * alone - height)
