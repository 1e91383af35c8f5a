"""False discovery rates."""

import numpy as np

SIGNIFICANT = 0.05


def q_values(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjustment. A NaN is no test, and stays NaN.

    `scipy.stats.false_discovery_control` does the same, but takes longer to import than a small
    family takes to fit.
    """
    order = np.argsort(p, kind="stable")[: np.count_nonzero(~np.isnan(p))]
    scaled = p[order] * len(order) / np.arange(1, len(order) + 1)
    q = np.full(len(p), np.nan)
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q
