"""The windings that matter in WN(δ; 0, S) = Σ_k N(δ + 2πk; 0, S), for one covariance S.

A box of windings has 3^p terms or more, and still misses some under strong correlation. So we
walk through the angles in turn, each given those before it, and extend only the partial sums
that can still matter (Fincke and Pohst's enumeration of lattice points in an ellipsoid).
"""

from typing import NamedTuple

import numpy as np

from proteinang.errors import UserError
from proteinang.stats.angles import TURN, wrap

SLACK = 50.0  # in squared Mahalanobis distance: terms below 1e-11 of the largest are dropped
EXHAUSTIVE_ANGLES = 12  # above this, a partial sum far behind its rivals is dropped too
TERMS_AT_ONCE = 1 << 22  # which bounds the memory
MAX_TERMS = 1 << 21  # for one point


class Windings(NamedTuple):
    """Terms in order of their point; every point has at least one."""

    point: np.ndarray  # (T,) the row of delta
    unwrapped: np.ndarray  # (T, p) δ + 2πk
    log_normal: np.ndarray  # (T,) log N(δ + 2πk; 0, S)

    @property
    def starts(self) -> np.ndarray:
        return first_of_each(self.point)

    def posterior(self) -> tuple[np.ndarray, np.ndarray]:
        """Each point's log density, and each term's share of it."""
        starts = self.starts
        peak = np.maximum.reduceat(self.log_normal, starts)
        mass = np.exp(self.log_normal - peak[self.point])
        total = np.add.reduceat(mass, starts)
        return peak + np.log(total), mass / total[self.point]


def first_of_each(point: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(point, prepend=-1))


def enumerate_terms(
    delta: np.ndarray, root: np.ndarray, bound: np.ndarray, behind: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points, whitened windings and their squared lengths, up to each point's `bound`.

    A partial sum is dropped once it is more than `behind` worse than its point's best.
    """
    n, p = delta.shape
    point, white, distance = np.arange(n), np.zeros((n, p)), np.zeros(n)
    for j in range(p):
        residual = wrap(delta[point, j] - white[:, :j] @ root[j, :j])
        nearest = np.minimum.reduceat(distance + (residual / root[j, j]) ** 2, first_of_each(point))
        limit = np.minimum(bound, nearest + behind)[point]
        reach = root[j, j] * np.sqrt(np.maximum(limit - distance, 0))
        lowest = np.ceil((-reach - residual) / TURN)
        counts = (np.floor((reach - residual) / TURN) - lowest + 1).astype(int)
        if n > 1 and counts.sum() * p > TERMS_AT_ONCE:
            half = n // 2
            first = enumerate_terms(delta[:half], root, bound[:half], behind)
            point, *rest = enumerate_terms(delta[half:], root, bound[half:], behind)
            point, white, distance = map(
                np.concatenate, zip(first, (point + half, *rest), strict=True)
            )
            break
        if counts.sum() > MAX_TERMS:
            raise UserError(f"cov is too broad: a density needs over {MAX_TERMS:,} windings")
        parent = np.repeat(np.arange(len(point)), counts)
        turns = lowest[parent] + np.arange(len(parent)) - (np.cumsum(counts) - counts)[parent]
        point, white = point[parent], white[parent]
        white[:, j] = (residual[parent] + TURN * turns) / root[j, j]
        distance = distance[parent] + white[:, j] ** 2
    return point, white, distance


def windings(delta: np.ndarray, cov: np.ndarray) -> Windings:
    """The terms of each row of `delta` (n, p), which is θ − μ and has no NaN."""
    delta, root = wrap(delta), np.linalg.cholesky(cov)
    n, p = delta.shape
    constant = -np.log(root.diagonal()).sum() - p / 2 * np.log(TURN)
    white = delta @ np.linalg.inv(root).T
    distance = np.einsum("nj,nj->n", white, white)
    # Any other winding moves some angle to 2π − |δ| or beyond.
    rival = ((TURN - np.abs(delta.T)) ** 2 / cov.diagonal()[:, None]).min(axis=0)
    alone = rival > distance + SLACK
    if alone.all():
        return Windings(np.arange(n), delta, constant - distance / 2)
    shared = np.flatnonzero(~alone)
    bound = np.full(len(shared), np.inf)
    if p <= EXHAUSTIVE_ANGLES:
        point, _, quick = enumerate_terms(delta[shared], root, bound, 4.0)
        bound = np.minimum(np.minimum.reduceat(quick, first_of_each(point)), distance[shared])
    behind = np.inf if p <= EXHAUSTIVE_ANGLES else SLACK
    point, white, found = enumerate_terms(delta[shared], root, bound + SLACK, behind)
    point = np.concatenate([np.flatnonzero(alone), shared[point]])
    order = np.argsort(point, kind="stable")
    unwrapped = np.concatenate([delta[alone], white @ root.T])[order]
    return Windings(
        point[order], unwrapped, constant - np.concatenate([distance[alone], found])[order] / 2
    )


def chunks(delta: np.ndarray, cov: np.ndarray) -> list[np.ndarray]:
    """`delta` in pieces whose windings fit in memory."""
    per_point = windings(delta[:1], cov).unwrapped.size
    return np.array_split(
        delta, min(1 + 4 * len(delta) * per_point // TERMS_AT_ONCE, len(delta) or 1)
    )


def log_density(delta: np.ndarray, cov: np.ndarray) -> np.ndarray:
    """log WN(δ; 0, S) for each row of `delta` (n, p)."""
    if cov.diagonal().min() > TURN and np.linalg.eigvalsh(cov)[0] > TURN:
        # So broad that the Fourier series, by equation (16), is the shorter one.
        dual = windings(np.zeros((1, len(cov))), TURN**2 * np.linalg.inv(cov))
        sizes = np.exp(dual.log_normal - dual.log_normal.max())
        pieces = np.array_split(delta, 1 + len(delta) * len(sizes) // TERMS_AT_ONCE)
        series = [np.cos(piece @ dual.unwrapped.T / TURN) @ sizes for piece in pieces]
        return np.log(np.concatenate(series)) - len(cov) * np.log(TURN)
    return np.concatenate([windings(piece, cov).posterior()[0] for piece in chunks(delta, cov)])


def unwrapped_mean(delta: np.ndarray, cov: np.ndarray) -> np.ndarray:
    """Σ_k w_k (δ + 2πk). The score of the wrapped normal is −S⁻¹ times this."""
    means = []
    for piece in chunks(delta, cov):
        terms = windings(piece, cov)
        means.append(np.add.reduceat(terms.posterior()[1][:, None] * terms.unwrapped, terms.starts))
    return np.concatenate(means)
