"""False discovery rates."""

import numpy as np
from scipy.stats import false_discovery_control

SIGNIFICANT = 0.05


def q_values(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjustment of `p` (tests,). A NaN is no test, and stays NaN."""
    q, tested = np.full(len(p), np.nan), ~np.isnan(p)
    q[tested] = false_discovery_control(p[tested])
    return q
