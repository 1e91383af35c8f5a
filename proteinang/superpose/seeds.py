"""First guesses at the pose, from small pieces of A and B that have the same form."""

from collections.abc import Iterator
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from proteinang.geometry.bookstein import bookstein_axes

FRAGMENT_LENGTHS = (7, 15)  # residues: a strand or two turns of a helix, and a hairpin
MOST_FRAGMENTS = 150  # of B, for each length; neighbouring fragments give the same poses
LIKE_EACH_FRAGMENT = 40  # fragments of A tried for each, since one helix is much like another
TRIANGLES = 80  # of B; only one needs a true counterpart
# A triangle joins a point to two of its nearest. A offers more, as it may hold points that B lacks.
CORNERS_IN_A, CORNERS_IN_B = 20, 11
LIKE_EACH_TRIANGLE = 6  # triangles tried per point of A, since chance likenesses grow with A


class Seeds(NamedTuple):
    """Poses that lay one piece of B, around the point `centre`, on like pieces of A."""

    centre: int
    rotation: np.ndarray
    translation: np.ndarray


def _lay(
    centre: int, axes_b: np.ndarray, piece_b: np.ndarray, axes_a: np.ndarray, pieces_a: np.ndarray
) -> Seeds:
    """The poses that turn a piece of B's axes and centre into those of each piece of A."""
    rotation = axes_a @ axes_b.T
    return Seeds(centre, rotation, pieces_a.mean(axis=1) - rotation @ piece_b.mean(axis=0))


def _fragments(points: np.ndarray, linked: np.ndarray, length: int) -> tuple[np.ndarray, ...]:
    """Indices, Bookstein axes and centred Bookstein coordinates of each unbroken fragment."""
    rows = np.arange(len(points) - length + 1)[:, None] + np.arange(length)
    rows = rows[linked[rows[:, 1:]].all(axis=1)]
    pieces = points[rows]
    axes = bookstein_axes(pieces[:, [0, -1, length // 2]])
    forms = ((pieces - pieces.mean(axis=1, keepdims=True)) @ axes).reshape(len(rows), 3 * length)
    sound = ~np.isnan(forms[:, 0])
    return rows[sound], axes[sound], forms[sound]


def _spread_over(n: int, most: int) -> np.ndarray:
    return np.linspace(0, n - 1, min(n, most)).astype(int)


def from_fragments(
    a: np.ndarray, b: np.ndarray, linked_a: np.ndarray, linked_b: np.ndarray
) -> Iterator[Seeds]:
    """Poses that lay stretches of B's chain on stretches of A's with like Bookstein coordinates.

    `a` and `b` are (m, 3) and (n, 3). `linked_a` and `linked_b` say whether each point is bonded
    to the one before.
    """
    for length in FRAGMENT_LENGTHS:
        rows_a, axes_a, forms_a = _fragments(a, linked_a, length)
        rows_b, axes_b, forms_b = _fragments(b, linked_b, length)
        for i in _spread_over(len(rows_b), MOST_FRAGMENTS) if len(rows_a) else ():
            like = np.argsort(np.square(forms_a - forms_b[i]).sum(axis=1))[:LIKE_EACH_FRAGMENT]
            yield _lay(
                rows_b[i, length // 2], axes_b[i], b[rows_b[i]], axes_a[like], a[rows_a[like]]
            )


def _triangles(points: np.ndarray, corners: int, choose: type) -> np.ndarray:
    """Indices (n, triangles, 3) of each point with two of its nearest."""
    nearest = cKDTree(points).query(points, min(corners + 1, len(points)))[1]
    return nearest[:, [(0, *two) for two in choose(range(1, nearest.shape[1]), 2)]]


def _sides(triangles: np.ndarray) -> np.ndarray:
    return np.linalg.norm(triangles - np.roll(triangles, 1, axis=-2), axis=-1)


def from_triangles(a: np.ndarray, b: np.ndarray, rng: np.random.Generator) -> Iterator[Seeds]:
    """Poses that lay triangles of `b` (n, 3) on triangles of `a` (m, 3) with like sides."""
    rows_a = _triangles(a, CORNERS_IN_A, permutations).reshape(-1, 3)
    sides_a = _sides(a[rows_a]).T.astype(np.float32, order="C")
    rows_b = _triangles(b, CORNERS_IN_B, combinations).reshape(-1, 3)
    # Wide triangles fix a rotation best, so take the widest fifth of a random sample.
    rows_b = rng.permutation(rows_b)[: 5 * TRIANGLES]
    edges = np.diff(b[rows_b], axis=1)
    areas = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1)
    heights = areas / _sides(b[rows_b]).max(axis=1).clip(1e-9)
    most = min(LIKE_EACH_TRIANGLE * len(a), len(rows_a) - 1)
    for rows in rows_b[np.argsort(-heights)[:TRIANGLES]]:
        misfit = np.square(sides_a - _sides(b[rows]).astype(np.float32)[:, None]).sum(axis=0)
        like = a[rows_a[np.argpartition(misfit, most)[:most]]]
        yield _lay(rows[0], bookstein_axes(b[rows]), b[rows], bookstein_axes(like), like)
