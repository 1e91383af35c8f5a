"""Whether a match is more than two crowded objects would give by chance."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from proteinang.geometry.rotations import proper_svd
from proteinang.stats.matrix_fisher.normalizer import log_normalizer
from proteinang.superpose.matching import UNMATCHED, Chains
from proteinang.superpose.pose import Pairs
from proteinang.superpose.problem import Problem

# Rings and helices fit each other exactly even in unrelated molecules. So a fit that is closer than
# this share of `Problem.scale` adds no evidence.
LEAST_NOISE = 0.15
LOG_NOISE_RANGE = 8.0  # of the prior: from a thousandth of an ångström to a few
PLACEMENTS = 8  # B's centre may lie anywhere that lets it touch A: about so many volumes
# Molecules are not uniform points, so unrelated ones gain evidence in proportion to their size.
CHANCE_EVIDENCE, CHANCE_EVIDENCE_PER_POINT = 10.0, 0.6
HELIX_EVIDENCE = 40.0  # what a short chain gains by lying on some helix of a much longer one
CHANCE_TM_SCORE = 0.4  # unrelated chains score about 0.2 to 0.3, and those of one fold above 0.5


@dataclass(frozen=True)
class Support:
    """The evidence for a pose. It is convincing if either figure exceeds what chance gives.

    `log_evidence` is a log Bayes factor against unrelated points, which must exceed
    `evidence_needed`. `tm_score`, from 0 to 1, must exceed 0.4; it is None for unordered points.
    """

    log_evidence: float
    tm_score: float | None
    evidence_needed: float

    @property
    def strength(self) -> float:
        """The larger of the two figures, each as a multiple of what chance can give."""
        by_evidence = self.log_evidence / self.evidence_needed
        if self.tm_score is None:
            return by_evidence
        return max(by_evidence, self.tm_score / CHANCE_TM_SCORE)

    @property
    def convincing(self) -> bool:
        return self.strength > 1


def evidence_needed(problem: Problem) -> float:
    """The log Bayes factor that unrelated molecules of these sizes do not reach."""
    small, large = sorted([len(problem.a), len(problem.b)])
    helix = HELIX_EVIDENCE * (1 - small / large) if problem.linked else 0
    return CHANCE_EVIDENCE + CHANCE_EVIDENCE_PER_POINT * small + helix


def support(problem: Problem, chains: Chains) -> np.ndarray:
    """The log evidence and TM-score (chains, 2) of each chain's present state."""
    scores = []
    for partners, moved in zip(chains.partners, chains.pose.move(problem.b), strict=True):
        in_b = np.flatnonzero(partners != UNMATCHED)
        distances = np.linalg.norm(problem.a[partners[in_b]] - moved[in_b], axis=1)
        scores.append(tm_score(problem, partners[in_b], distances))
    return np.stack([log_evidence(problem, chains.pairs()), scores], axis=1)


def log_evidence(problem: Problem, pairs: Pairs) -> np.ndarray:
    """The log Bayes factor of each chain's present matching against independent uniform points.

    Other matchings could only add to it, so it is a lower bound for the whole model's. Translation
    and rotation are integrated exactly, and the noise by Laplace's method.
    """
    m, n, count = len(problem.a), len(problem.b), np.maximum(pairs.count, 3)
    u, s, vt = proper_svd(pairs.cross)
    freedom = 3 * count - 6
    misfit = pairs.misfit(u @ vt)
    variance = np.maximum(misfit / freedom, (LEAST_NOISE * problem.scale) ** 2)
    prior = (
        gammaln([count + 1, m - count + 1, n - count + 1]).sum(axis=0)
        - gammaln([m + 1, n + 1]).sum()
        - np.log((min(m, n) + 1) * PLACEMENTS * LOG_NOISE_RANGE)
    )
    s /= variance[:, None]
    likelihood = (
        (count - 1) * np.log(problem.volume / (2 * np.pi * variance) ** 1.5)
        - 1.5 * np.log(count)
        + (log_normalizer(s) - s.sum(axis=1) - misfit / (2 * variance))
        + 0.5 * np.log(np.pi / freedom)
    )
    return np.where(pairs.count >= 3, prior + likelihood, prior)


def tm_score(problem: Problem, partners: np.ndarray, distances: np.ndarray) -> float:
    """The TM-score (Zhang and Skolnick 2004) of the most pairs that keep the order of both chains.

    `partners` are those of B's matched points, in order. The score is normalised by the geometric
    mean of the lengths, so that a helix found within a large protein scores low.
    """
    closeness = 1 / (1 + (distances / problem.tm_distance) ** 2)
    ends: list[int] = []  # the lowest end of a rising run of each length, and that run's score
    scores = [0.0]
    for end, gain in zip(partners.tolist(), closeness.tolist(), strict=True):
        length = bisect_left(ends, end)
        ends[length : length + 1] = [end]
        scores[length + 1 : length + 2] = [scores[length] + gain]
    return max(scores) / problem.length
