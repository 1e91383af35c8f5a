"""Three positions that fix a frame for the whole chain."""

import numpy as np

from proteinang.geometry.bookstein import bookstein_axes
from proteinang.geometry.procrustes import ROUNDING, SMALLEST_CORE, Superposition

ANCHOR_CANDIDATES = 40  # evenly spaced positions; they make 10,000 triangles, which is quick


def choose_anchors(fit: Superposition, coverage: np.ndarray) -> np.ndarray | None:
    """Three core positions that most observations have, and whose frame wobbles least.

    `coverage` (positions,) is the share of the observations that have each position of `fit`. The
    result indexes those positions, and is None if the core has no three that are off a line.
    """
    core = fit.core
    if len(core) < 3:
        return None
    # Keep the best covered quarter of the core, so that few members lack an anchor.
    enough = np.sort(coverage[core])[-max(len(core) // 4, min(len(core), SMALLEST_CORE))]
    core = core[coverage[core] >= enough]
    core = core[np.linspace(0, len(core) - 1, min(len(core), ANCHOR_CANDIDATES)).astype(int)]
    first, second, third = np.ix_(core, core, core)
    triples = core[np.argwhere((first < second) & (second < third))]
    corners = fit.mean[triples]
    sides = corners - np.roll(corners, 1, axis=1)
    area = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1)
    least_height = area / np.linalg.norm(sides, axis=2).max(axis=1).clip(ROUNDING)
    # A frame turns by about the movement of its base points divided by the triangle's height.
    wobble = np.sqrt(fit.variance[triples].sum(axis=1) + np.median(fit.variance[core]))
    best = triples[np.argmax(least_height / wobble)]
    return None if np.isnan(bookstein_axes(fit.mean[best])).any() else best
