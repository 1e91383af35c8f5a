"""Rotation, translation and noise given the matched pairs, after Green and Mardia (2006).

A matched point of A is the moved point of B plus normal noise. `variance` is that of each
coordinate of their difference: 2σ², since each structure strays by σ from a hidden true point.
The priors are uniform on rotations, translations and log σ.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaincc, gammainccinv

from proteinang.errors import UserError
from proteinang.geometry.rotations import move
from proteinang.stats.angles import as_numbers
from proteinang.stats.matrix_fisher import sampling

# The prior of σ fades out below the rounding of a coordinate file, so that a copy has a posterior.
ROUNDING_SQUARES = 1e-6  # Å²


def as_points(values: ArrayLike, name: str) -> np.ndarray:
    """`values` as finite points (n, 3) that fix a rotation; a refusal calls them `name`."""
    points = as_numbers(values, name)
    if points.ndim != 2 or points.shape[1] != 3 or not np.isfinite(points).all():
        raise UserError(
            f"{name} must be finite points of shape (n, 3); its shape is {points.shape}"
        )
    if len(points) < 3 or np.linalg.matrix_rank(points - points[0], tol=1e-3) < 2:
        raise UserError(f"{name} needs at least three points that are not on one line")
    return points


class _Arrays:
    """A dataclass of arrays with the same leading axes, over draws and chains."""

    def __getitem__(self, index: object) -> Self:
        return type(self)(*(values[index] for values in vars(self).values()))


@dataclass
class Pose(_Arrays):
    """Rigid motions of B, with their noise. Any leading axes run over draws and chains.

    `rotation` is (..., 3, 3) and `translation` (..., 3). `variance` (...) is that of each
    coordinate of the difference between two matched points.
    """

    rotation: np.ndarray
    translation: np.ndarray
    variance: np.ndarray

    def move(self, points: np.ndarray) -> np.ndarray:
        """The `points` (n, 3) under each motion: (..., n, 3)."""
        return move(points, self.rotation, self.translation)

    @staticmethod
    def stack(poses: list["Pose"]) -> "Pose":
        """The `poses` along a new first axis."""
        return Pose(*map(np.stack, zip(*(vars(pose).values() for pose in poses), strict=True)))


@dataclass
class Pairs(_Arrays):
    """The sufficient statistics of the pairs that each chain has matched.

    `count` is (chains,), the centres (chains, 3), `cross` (chains, 3, 3) and `squares` (chains,).
    """

    count: np.ndarray
    centre_a: np.ndarray
    centre_b: np.ndarray
    cross: np.ndarray  # Σ a bᵀ about the centres
    squares: np.ndarray  # Σ |a|² + |b|² about the centres

    @staticmethod
    def of(a: np.ndarray, b: np.ndarray, matched: np.ndarray) -> "Pairs":
        """From points that broadcast to (chains, n, 3), and which rows (chains, n) are pairs."""
        count, used = matched.sum(axis=1), matched[..., None].astype(float)
        shares = used.mT / np.maximum(count, 1)[:, None, None]
        centre_a, centre_b = shares @ a, shares @ b
        a, b = (a - centre_a) * used, (b - centre_b) * used
        squares = np.einsum("cnd,cnd->c", a, a) + np.einsum("cnd,cnd->c", b, b)
        return Pairs(count, centre_a[:, 0], centre_b[:, 0], a.mT @ b, squares)

    def misfit(self, rotation: np.ndarray) -> np.ndarray:
        """The sum of squared distances under `rotation` and the best translation."""
        explained = 2 * np.einsum("...ij,...ij->...", rotation, self.cross)
        return np.maximum(self.squares - explained, 0) + ROUNDING_SQUARES


def draw_pose(
    pairs: Pairs, last: Pose, rng: np.random.Generator, largest_variance: float = np.inf
) -> Pose:
    """One Gibbs sweep over each chain's pose, given its matched `pairs` and its `last` pose.

    The rotation and then the noise are drawn with the translation integrated out, and the
    translation last. The noise's variance is at most `largest_variance`. A chain with fewer than
    two pairs has no proper conditional distribution, so it keeps its pose.
    """
    count = np.maximum(pairs.count, 2)
    rotation = sampling.sample(pairs.cross / last.variance[:, None, None], 1, rng)[:, 0]

    shape, rate = 1.5 * (count - 1), pairs.misfit(rotation) / 2
    allowed = gammaincc(shape, rate / largest_variance)
    variance = rate / gammainccinv(shape, np.maximum(allowed * rng.random(len(count)), 1e-300))
    variance = np.minimum(variance, largest_variance)

    error = rng.standard_normal((len(count), 3)) * np.sqrt(variance / count)[:, None]
    translation = pairs.centre_a - np.einsum("cij,cj->ci", rotation, pairs.centre_b) + error
    kept = pairs.count < 2
    rotation[kept], translation[kept], variance[kept] = vars(last[kept]).values()
    return Pose(rotation, translation, variance)
