"""Superposition when it is known which point goes with which."""

import numpy as np
from numpy.typing import ArrayLike

from proteinang.errors import UserError
from proteinang.geometry.rotations import kabsch
from proteinang.stats.angles import Seed
from proteinang.superpose.pose import Pairs, Pose, as_points, draw_pose
from proteinang.superpose.posterior import Posterior

CHAINS, WARM_UP, DRAWS = 40, 20, 100  # successive draws are nearly independent


def superpose_labelled(a: ArrayLike, b: ArrayLike, rng: Seed = 0) -> Posterior:
    """Bring B onto A, when row i of one is known to go with row i of the other.

    Parameters
    ----------
    a, b : (n, 3) points in one unit, usually Å. At least three, and not on one line.
    rng : a seed or generator.

    Returns
    -------
    The posterior of the rotation, translation and noise. Its estimate is Kabsch's fit.

    >>> a = np.random.default_rng(0).normal(0, 10, (20, 3))
    >>> superpose_labelled(a, a + [1, 2, 3]).translation.round(3).tolist()
    [-1.0, -2.0, -3.0]
    """
    a, b, rng = as_points(a, "A"), as_points(b, "B"), np.random.default_rng(rng)
    if len(a) != len(b):
        raise UserError(f"labelled points must pair off, but A has {len(a)} and B has {len(b)}")
    rotation, translation = kabsch(a, b)
    first = np.zeros(CHAINS, dtype=int)
    pairs = Pairs.of(a, b, np.ones((1, len(a)), dtype=bool))[first]
    variance = pairs.misfit(rotation[None]) / (3 * len(a))
    poses = [Pose(rotation[None][first], translation[None][first], variance)]
    for _ in range(WARM_UP + DRAWS):
        poses.append(draw_pose(pairs, poses[-1], rng))
    rows = np.repeat(np.arange(len(a))[:, None], 2, axis=1)
    counts = np.full((DRAWS, CHAINS), len(a))
    draws = Pose.stack(poses[-DRAWS:])
    return Posterior(a, b, draws, counts, rows, np.ones(len(a)), rotation, translation)
