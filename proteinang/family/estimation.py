"""Regularised score matching for the groups of a block, alternating with their reassignment.

Each group is a core MvM and a broader tail with the same shape, so a stray residue does not
drag the estimate. The prior adds the SMA's system for a wrapped normal to the sample's:
(κ, λ) = [Σ(r + h/6)W + (ν + 1)W₀]⁻¹[Σ(r + h)d + νd₀] for core and tail responsibilities r and h.
The extra W₀ makes up for the fitted mean, as n − 1 does in a variance.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from proteinang.family.components import Components, rough_log_peaks
from proteinang.family.seeds import Grouping, centre
from proteinang.stats.von_mises import system

TAIL_PRECISION = 1 / 6
TAIL_SHARE, TAIL_WORTH = 0.1, 10  # a group's prior share of tail, and its worth in residues
MOST_COUPLING = 0.95
MOST_KAPPA = np.radians(0.3) ** -2  # coordinates stored to 0.001 Å support little more
PRIOR_VARIANCES = np.array([1e-6, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 1.2, 2])
UNSEEN_KAPPA = 0.01
SURPRISE = 0.5  # residues' worth of probability that each group, and each column, sets aside
TINY = 1e-12


@dataclass(frozen=True)
class Prior:
    """A wrapped normal, which each group rescales to its own breadth. Worths are in residues."""

    covariance: np.ndarray
    shape_worth: float
    breadth_worth: float
    rare_breadth: float = 1  # how many times larger the variance of a rare state is expected to be
    tail_share: float = TAIL_SHARE

    @cached_property
    def _systems(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        breadths = PRIOR_VARIANCES / system.diagonal(self.covariance).max()
        return breadths, *system.wrapped_normal_system(self.covariance * breadths[:, None, None])

    def system(self, breadth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """W₀ and d₀ for multiples of the covariance. They are nearly linear, so interpolated."""
        breadths, w, d = self._systems
        shares = np.zeros((len(breadth), len(breadths)))
        below, part = np.divmod(np.interp(breadth, breadths, np.arange(len(breadths))), 1)
        rows, below = np.arange(len(breadth)), below.astype(int)
        shares[rows, np.minimum(below + 1, len(breadths) - 1)] = part
        shares[rows, below] = 1 - part
        return np.tensordot(shares, w, 1), shares @ d


@dataclass(frozen=True)
class Estimate:
    components: Components
    count: np.ndarray  # (M,) weighted residues
    sines: np.ndarray  # (M, p, n), about the means
    grouping: Grouping


def estimate(start: Grouping, weights: np.ndarray, prior: Prior, rounds: int) -> Estimate:
    """Fit the groups under `weights` (C, n); `rounds` times, reassign residues and fit again."""
    block, rows, share, core = start.block, start.rows, start.share, start.core
    sin, cos, known = start.arrays
    depth = weights.sum(axis=1, dtype=float)[rows]
    weights = weights[rows]
    for rounds_left in range(rounds, -1, -1):
        whole, inner = share * weights, core * weights
        count = whole.sum(axis=1).astype(float)
        counts = (known @ whole[..., None])[..., 0].astype(float)
        mu, s, c = centre(sin, cos, inner)
        kappa, lam = _solve(s, c, whole, inner, counts, count / (depth + TINY), prior)
        population = (count - SURPRISE * np.minimum(count, 1)) / (depth + SURPRISE)
        components = Components(block.columns[rows], population, mu, kappa, lam, counts > TINY)
        if rounds_left:
            in_tail = np.maximum(count - inner.sum(axis=1), 0) / (1 - TAIL_PRECISION)
            tail = (in_tail + prior.tail_share * TAIL_WORTH) / (count + TAIL_WORTH)
            share, core = _reassign(components, tail, s, c, start)
    return Estimate(components, count, s, Grouping(block, rows, share, core))


def _solve(
    s: np.ndarray,
    c: np.ndarray,
    whole: np.ndarray,
    inner: np.ndarray,
    counts: np.ndarray,
    population: np.ndarray,
    prior: Prior,
) -> tuple[np.ndarray, np.ndarray]:
    w, d = system.sample_w(s.mT, c.mT, inner), system.sample_d(s.mT, c.mT, whole)
    p = s.shape[1]
    variance = system.diagonal(prior.covariance)
    # W begins with Σs², from which each group's breadth relative to the prior is estimated.
    scatter = system.diagonal(w)[:, :p] @ (1 / variance)
    expected = prior.rare_breadth ** (1 - population)
    dof = np.maximum(counts - 1, 0).sum(axis=1)
    breadth = (scatter + p * prior.breadth_worth * expected) / (dof + p * prior.breadth_worth)
    w0, d0 = prior.system(breadth)
    worth = prior.shape_worth
    kappa, lam = system.solve_system(w + (worth + 1) * w0, d + worth * d0)
    seen = counts > TINY
    ceiling = np.sqrt(MOST_KAPPA / np.maximum(kappa, MOST_KAPPA)) * seen
    kappa, lam = kappa * ceiling**2, lam * system.outer(ceiling, ceiling)
    return system.keep_unimodal(kappa, lam, MOST_COUPLING, UNSEEN_KAPPA)


def _reassign(
    components: Components, tail: np.ndarray, s: np.ndarray, c: np.ndarray, start: Grouping
) -> tuple[np.ndarray, np.ndarray]:
    """Responsibilities among each column's groups and a uniform remainder."""
    kappa, lam, population = components.kappa, components.lam, components.population
    known = start.arrays[2]
    drop = np.einsum("mjn,mjn->mn", (lam / 2).astype(np.float32) @ s, s)  # the log density's
    drop += np.einsum("mj,mjn->mn", kappa.astype(np.float32), c - known)  # fall from its peak

    def relative_to_uniform(scale: float, weight: np.ndarray) -> np.ndarray:
        peaks = rough_log_peaks(kappa, lam, scale) + np.log(2 * np.pi)
        height = np.einsum("mj,mjn->mn", peaks.astype(np.float32), known)
        height += np.float32(scale) * drop
        np.exp(np.maximum(height, -40, out=height), out=height)  # subnormal numbers are slow
        return height * weight.astype(np.float32)[:, None]

    inside = relative_to_uniform(1, population * (1 - tail))
    outside = relative_to_uniform(TAIL_PRECISION, population * tail)
    both = inside + outside
    remainder = np.maximum(1 - np.bincount(start.rows, population), 1e-6).astype(np.float32)
    total = np.repeat(remainder[:, None], both.shape[1], axis=1)
    for layer in start.layers:
        total[start.rows[layer]] += both[layer]
    scale = (1 / total)[start.rows]
    return both * scale, (inside + np.float32(TAIL_PRECISION) * outside) * scale
