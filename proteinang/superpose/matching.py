"""Markov chains over the matching and the pose, all advanced together by whole-array moves.

Given the pose, a matching's weight is the product over its pairs of κ times the normal density of
their distance (Mardia's equation (15)). κ is not fixed: points seen in A only, in B only and in
both arrive at three unknown Poisson rates, which makes every number of pairs equally likely.
κ has a lower limit. Without one, a helix laid exactly on another would outweigh a whole fold.
"""

import numpy as np
from scipy.spatial import cKDTree

from proteinang.superpose.pose import Pairs, Pose, draw_pose
from proteinang.superpose.problem import Problem

LARGEST_NOISE = 0.8  # times the scale; with more, any point would pass for its neighbours
NEGLIGIBLE_WEIGHT = 1e-4  # a pair's odds are at most its weight, so lighter ones are left out
NEIGHBOURS = 4  # points of B that may swap partners with a given one; further ones rarely would
UNMATCHED = -1


def _earliest(groups: np.ndarray, times: np.ndarray, deadlines: np.ndarray) -> np.ndarray:
    """Mask of each group's earliest time, if before its deadline.

    With exponential times, this picks from every group in proportion to the rates.
    """
    np.minimum.at(deadlines, groups, times)
    return times == deadlines[groups]


def rematch(
    choosers: np.ndarray,
    offered: np.ndarray,
    weights: np.ndarray,
    holder: np.ndarray,
    n_choosers: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Redraw a matching over the possible pairs (chooser, offered); `holder` gives the old one.

    Each unmatched point offers itself to one chooser in proportion to their weight, and a matched
    one to its holder. Given the offers, the choosers are independent: each takes an offer in
    proportion to the offered point's total weight, or none with weight 1. This is an exact Gibbs
    step. Returns the choosers and the points that they took.
    """
    totals, held_by = np.bincount(offered, weights, len(holder)), holder[offered]
    free = np.flatnonzero(held_by == UNMATCHED)
    times = rng.standard_exponential(len(free)) / weights[free]
    fresh = free[_earliest(offered[free], times, np.full(len(holder), np.inf))]
    offers = np.concatenate([fresh, np.flatnonzero(held_by == choosers)])
    times = rng.standard_exponential(len(offers)) / totals[offered[offers]]
    taken = offers[_earliest(choosers[offers], times, rng.standard_exponential(n_choosers))]
    return choosers[taken], offered[taken]


class Chains:
    """Several Markov chains over the matching and the pose, one for each pose in `start`.

    All chains' points lie in one array: point i of chain c has the number c × points + i.
    """

    def __init__(self, problem: Problem, start: Pose, rng: np.random.Generator) -> None:
        a, b = problem.a, problem.b
        self.a, self.b, self.volume, self.pose, self.rng = a, b, problem.volume, start, rng
        self.size = len(start.variance)
        self.largest_variance = (LARGEST_NOISE * problem.scale) ** 2
        self.count = np.zeros(self.size, dtype=int)
        shared = problem.overlap * min(len(a), len(b))
        self._least_propensity = shared / ((len(a) - shared) * (len(b) - shared))
        self._propensity = np.full(self.size, self._least_propensity)  # κ over the volume
        self._partner = np.full(self.size * len(b), UNMATCHED)
        self._all_a = np.tile(a, (self.size, 1))
        self._tree = cKDTree(a)
        self._listed_at, self._listed_radius = np.zeros((self.size * len(b), 3)), 0.0
        nearest = cKDTree(b).query(b, min(NEIGHBOURS + 1, len(b)))[1][:, 1:]
        offsets = len(b) * np.arange(self.size)[:, None, None]
        self._neighbours = (nearest + offsets).reshape(-1, nearest.shape[1])

    @property
    def partners(self) -> np.ndarray:
        """For each chain and point of B, the index of its partner in A or `UNMATCHED`."""
        indices = np.where(self._partner == UNMATCHED, UNMATCHED, self._partner % len(self.a))
        return indices.reshape(self.size, -1)

    def pairs(self) -> Pairs:
        """The statistics of each chain's present pairs."""
        partner = self._partner.reshape(self.size, -1)
        return Pairs.of(self._all_a.take(partner, axis=0), self.b, partner != UNMATCHED)

    def sweep(self) -> None:
        """Advance every chain: redraw the matching, swap neighbours' partners, redraw the pose."""
        moved = self.pose.move(self.b).reshape(-1, 3)
        in_a, in_b, weights = self._possible_pairs(moved)
        for _ in range(2):
            took, taken = rematch(in_a, in_b, weights, self._partner, len(self._all_a), self.rng)
            holder = np.full(len(self._all_a), UNMATCHED)
            holder[took] = taken
            took, taken = rematch(in_b, in_a, weights, holder, len(moved), self.rng)
            self._partner.fill(UNMATCHED)
            self._partner[took] = taken
        self._trade(moved)
        pairs = self.pairs()
        self.count = pairs.count
        self.pose = draw_pose(pairs, self.pose, self.rng, self.largest_variance)

    def _possible_pairs(self, moved: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Draw κ, and list the pairs whose weight is not negligible."""
        counts = np.stack([self.count, len(self.a) - self.count, len(self.b) - self.count])
        both, only_a, only_b = self.rng.standard_gamma(counts + 1)
        proposed, variance = both / (only_a * only_b), self.pose.variance
        self._propensity = np.where(proposed > self._least_propensity, proposed, self._propensity)
        peak = np.log(self.volume * self._propensity / (2 * np.pi * variance) ** 1.5)
        floor = np.log(NEGLIGIBLE_WEIGHT)
        self._list_near(moved, np.sqrt((2 * variance * (peak - floor)).max(initial=0)))
        gaps = moved.take(self._near_b, axis=0) - self._near_points
        chain = self._near_chain
        logs = peak[chain] - np.einsum("ed,ed->e", gaps, gaps) * (0.5 / variance)[chain]
        kept = np.flatnonzero(logs > floor)
        return self._near_a[kept], self._near_b[kept], np.exp(logs[kept])

    def _list_near(self, moved: np.ndarray, reach: float) -> None:
        """Keep a list of all pairs within `reach`, with a margin so that it lasts many sweeps."""
        drift = np.sqrt(np.square(moved - self._listed_at).sum(axis=1).max())
        if reach + drift < self._listed_radius < 2 * reach:
            return
        self._listed_at, self._listed_radius = moved, 1.35 * reach
        near = cKDTree(moved).sparse_distance_matrix(
            self._tree, self._listed_radius, output_type="ndarray"
        )
        self._near_b, self._near_chain = near["i"].copy(), near["i"] // len(self.b)
        self._near_a = near["j"] + len(self.a) * self._near_chain
        self._near_points = self.a[near["j"]]

    def _trade(self, moved: np.ndarray) -> None:
        """Let disjoint couples of neighbours in B swap partners, by Metropolis's rule."""
        first = np.arange(len(moved))
        second = self._neighbours[
            first, self.rng.integers(self._neighbours.shape[1], size=len(first))
        ]
        times = np.tile(self.rng.random(len(first)), 2)
        won = _earliest(np.concatenate([first, second]), times, np.ones(len(first)))
        matched = self._partner != UNMATCHED
        couples = won.reshape(2, -1).all(axis=0) & matched & matched[second]
        first, second = first[couples], second[couples]
        one, other = self._partner[first], self._partner[second]
        loss = np.einsum(
            "ed,ed->e", self._all_a[one] - self._all_a[other], moved[first] - moved[second]
        )
        variance = self.pose.variance[first // len(self.b)]
        swap = loss < variance * self.rng.standard_exponential(len(first))
        self._partner[first[swap]], self._partner[second[swap]] = other[swap], one[swap]
