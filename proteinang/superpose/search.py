"""From many first guesses at the pose to the few best, from which Markov chains start."""

from collections.abc import Iterable

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import cKDTree

from proteinang.geometry.rotations import kabsch, move
from proteinang.superpose.seeds import Seeds

MOST_CELLS = 3e6  # in the grid of nearest points, which then takes 12 MB
SCREENED_POINTS = 24  # around a seed: enough to reject most wrong ones, at little cost
# For each round: the poses kept, the points around each seed, and the refits. Fewer poses on more
# points keep the rounds' costs within tenfold of each other.
ROUNDS = ((1500, 32, 2), (600, 80, 3), (150, 300, 6), (30, 2000, 12))


class Nearest:
    """The point of A nearest to any place, looked up in a grid: far faster than a tree."""

    def __init__(self, points: np.ndarray, scale: float) -> None:
        self.points, self.scale = points, scale
        self.corner = points.min(axis=0) - 2 * scale
        extent = points.max(axis=0) + 2 * scale - self.corner
        self.cell = max(scale / 2.5, (extent.prod() / MOST_CELLS) ** (1 / 3))
        self.shape = (extent / self.cell).astype(int) + 1
        index = np.full(self.shape, -1, dtype=np.int32)
        index.flat[self._cells(points)] = np.arange(len(points))
        filled = distance_transform_edt(index < 0, return_distances=False, return_indices=True)
        self.index = index[tuple(filled)].ravel()

    def _cells(self, places: np.ndarray) -> np.ndarray:
        cells = ((places - self.corner) / self.cell).astype(np.intp)
        return np.ravel_multi_index(tuple(np.moveaxis(cells, -1, 0)), self.shape, mode="clip")

    def __call__(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest points, and a closeness that falls from 1 to ¼ at a distance of `scale`."""
        nearest = self.points.take(self.index.take(self._cells(places)), axis=0)
        gaps = nearest - places
        return nearest, 1 / (1 + np.einsum("...d,...d->...", gaps, gaps) / self.scale**2) ** 2


def best_poses(
    a: np.ndarray, b: np.ndarray, seeds: Iterable[Seeds], scale: float, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Distinct poses that bring many points of `b` (n, 3) within about `scale` of `a` (m, 3).

    Each seed is refitted on ever more of the points around it, since a small piece places far
    points badly. Returns up to `most` rotations (k, 3, 3) and translations (k, 3), the best first.
    """
    nearest, tree = Nearest(a, scale), cKDTree(b)
    screened = []
    for centre, rotation, translation in seeds:
        sound = ~np.isnan(translation[:, 0])
        rotation, translation = rotation[sound], translation[sound]
        around = b[tree.query(b[centre], min(SCREENED_POINTS, len(b)))[1]]
        score = nearest(move(around, rotation, translation))[1].sum(axis=1)
        kept = np.argsort(-score)[: ROUNDS[0][0] // 20]
        screened.append(
            (np.full(len(kept), centre), rotation[kept], translation[kept], score[kept])
        )
    centres, rotation, translation, score = map(np.concatenate, zip(*screened, strict=True))

    for poses, points, refits in ROUNDS:
        kept = _best_distinct(b, rotation, translation, score, scale, poses)
        centres, rotation, translation = centres[kept], rotation[kept], translation[kept]
        unique, inverse = np.unique(centres, return_inverse=True)
        around = b[tree.query(b[unique], min(points, len(b)))[1][inverse]]
        for _ in range(refits):
            partners, closeness = nearest(move(around, rotation, translation))
            rotation, translation = kabsch(partners, around, closeness)
        score = nearest(move(around, rotation, translation))[1].sum(axis=1)
    kept = _best_distinct(b, rotation, translation, score, scale, most)
    return rotation[kept], translation[kept]


def pose_coordinates(b: np.ndarray, rotation: np.ndarray, translation: np.ndarray) -> np.ndarray:
    """Each pose as a vector (..., 12), so that a tree can find poses that are alike.

    The distance between two vectors is the RMSD between the points `b` under their two poses.
    """
    variances, axes = np.linalg.eigh(np.cov(b.T, bias=True))
    turned = rotation @ (axes * np.sqrt(np.abs(variances)))
    centre = rotation @ b.mean(axis=0) + translation
    return np.concatenate([turned.reshape(*centre.shape[:-1], 9), centre], axis=-1)


def _best_distinct(
    b: np.ndarray,
    rotation: np.ndarray,
    translation: np.ndarray,
    score: np.ndarray,
    scale: float,
    most: int,
) -> np.ndarray:
    """The best poses that have no better one nearby."""
    order = np.argsort(-score)[: 4 * most]
    tree = cKDTree(pose_coordinates(b, rotation[order], translation[order]))
    worse = tree.query_pairs(scale / 2, output_type="ndarray")[:, 1]
    return np.delete(order, worse)[:most]
