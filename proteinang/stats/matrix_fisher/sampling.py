"""Draws from matrix Fisher distributions: exact on SO(2) and SO(3), by Gibbs sampling above."""

from itertools import combinations

import numpy as np
import scipy

from proteinang.geometry.rotations import proper_svd, rotate_plane
from proteinang.stats.matrix_fisher.normalizer import precisions
from proteinang.stats.sphere.bingham_draws import sample_bingham

SWEEPS = 25  # each visits every plane; the slowest moments seen settle within ten


def sample(f: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """`n` independent rotations (..., n, p, p) for each F of `f` (..., p, p)."""
    u, s, vt = proper_svd(f[..., None, :, :])
    *batch, p, _ = f.shape
    s = np.broadcast_to(s, (*batch, n, p)).reshape(-1, p)
    draws = _by_rejection(s, rng) if p == 3 and len(s) else _by_planes(s, rng)
    return u @ draws.reshape(*batch, n, p, p) @ vt


def _by_rejection(s: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    scales = np.concatenate([2 * precisions(s), np.zeros((len(s), 1))], axis=1)
    return scipy.spatial.transform.Rotation.from_quat(sample_bingham(scales, rng)).as_matrix()


def _by_planes(s: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A chain per draw, from the mode. A turn within one plane has a von Mises law."""
    n, p = s.shape
    signs = np.where(s < 0, -1.0, 1.0)[..., None]  # moved from s into x while the chains run
    x, s = signs * np.eye(p), np.abs(s)

    def von_mises(cosine: np.ndarray, sine: np.ndarray) -> np.ndarray:
        return rng.vonmises(np.arctan2(sine, cosine), np.hypot(sine, cosine))

    for i, j in list(combinations(range(p), 2)) * (SWEEPS if p > 2 else 1):
        ii, ij, ji, jj = x[:, i, i], x[:, i, j], x[:, j, i], x[:, j, j]
        turn = von_mises(s[:, i] * ii + s[:, j] * jj, s[:, j] * ij - s[:, i] * ji)
        rotate_plane(x, i, j, turn)
        # Turning both sides at once follows the ridge of modes that F has when its determinant
        # is negative and singular values tie; one-sided turns would creep along it.
        gap = (s[:, i] - s[:, j]) / 2
        turn = von_mises(gap * (ii - jj), -gap * (ij + ji)) / 2 + np.pi * rng.integers(2, size=n)
        rotate_plane(x, i, j, turn)
        rotate_plane(x.mT, i, j, turn)
    return signs * x
