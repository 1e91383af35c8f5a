"""Missing angles, by stochastic EM: draw them given the rest of their row, refit, and average.

Dropping their terms instead would mix marginal concentrations with conditional ones, and bias
κ and Λ towards 0. Draws use a fixed seed and sorted rows, so the fit is reproducible.
"""

from dataclasses import dataclass, replace

import numpy as np

from proteinang.stats.angles import rotate, sin_cos
from proteinang.stats.von_mises.fitting.likelihood import complete_score
from proteinang.stats.von_mises.fitting.sample import Estimator, Sample, split
from proteinang.stats.von_mises.fitting.sme import ScoreMatching
from proteinang.stats.von_mises.importance import conditional_draw

IMPUTED_ANGLES = 20_000  # the size that copies of the incomplete rows fill
# Of each incomplete row; a few are needed to measure the lost information.
MIN_COPIES, MAX_COPIES = 4, 64
MAX_ROUNDS = 250  # after which a fit that still drifts is called not converged


@dataclass(frozen=True)
class Imputed:
    """The complete rows, then `copies` runs of the incomplete ones, which share their weight."""

    sample: Sample
    complete: int
    copies: int

    def lost_information(self, estimator: Estimator, estimate: np.ndarray) -> np.ndarray:
        """Σw Cov(g, score | observed angles): Louis's identity for any estimating function g."""
        count = (len(self.sample.s) - self.complete) // self.copies
        runs = self.complete + count * np.arange(self.copies)[:, None]
        lost = np.zeros((len(estimate),) * 2)
        for rows in np.array_split(np.arange(count), 1 + count * self.copies // 4096):
            part = self.sample.rows((runs + rows).ravel())
            scores = complete_score(part, estimate).reshape(self.copies, len(rows), -1)
            scores = (scores - scores.mean(axis=0)).reshape(len(part.s), -1)
            lost += (estimator.equations(part, estimate).T * part.weights) @ scores
        return lost * self.copies / (self.copies - 1)


def redraw(
    sample: Sample, missing: list[np.ndarray], estimate: np.ndarray, rng: np.random.Generator
) -> Sample:
    mu, kappa, lam = split(estimate)
    s, c = sample.about(mu)
    for _ in range(2):
        for j, rows in enumerate(missing):
            delta = conditional_draw(kappa[j], s[rows] @ lam[j], rng)
            s[rows, j], c[rows, j] = sin_cos(delta)
    s, c = rotate(s, c, -mu)
    return replace(sample, s=s, c=c)


def rounds_to_settle(sample: Sample) -> int:
    """A first guess: each round multiplies EM's error by the share of information missing."""
    by_angle = sample.weights @ sample.missing
    share = min(sample.weights @ sample.missing.any(axis=1), 3 * by_angle.max())
    rate = np.clip(share / sample.total_weight, 0.2, 0.96)
    return int(np.log(1e-5) / np.log(rate))


def drifts(path: np.ndarray) -> bool:
    """Whether any parameter of `path` (rounds, k) has a trend beyond what noise explains."""
    rounds, size = path.shape
    time, change = np.arange(rounds) - (rounds - 1) / 2, path - path[0]
    explained = (time @ change) ** 2 / (time @ time)
    by_chance = 1 - (0.05 / size) ** (2 / (rounds - 2))
    return bool((explained > max(by_chance, 0.4) * rounds * change.var(axis=0) + 1e-20).any())


def estimate_with_missing(
    estimator: Estimator, sample: Sample, start: np.ndarray
) -> tuple[np.ndarray, bool, Imputed]:
    incomplete = sample.missing.any(axis=1)
    whole, partial = np.flatnonzero(~incomplete), np.flatnonzero(incomplete)
    keys = sample.weights[partial], *sample.s[partial].T, *sample.c[partial].T
    partial = partial[np.lexsort(keys)]
    dense = not isinstance(estimator, ScoreMatching) or estimator.is_dense(sample)
    wanted = IMPUTED_ANGLES // (len(partial) * sample.s.shape[1])
    copies = int(np.clip(wanted, MIN_COPIES, MAX_COPIES)) if dense else 1
    filled = sample.rows(np.concatenate([whole, np.tile(partial, copies)]))
    filled.weights[len(whole) :] /= copies
    missing = [np.flatnonzero(column) for column in filled.missing.T]

    rng, estimate, converged = np.random.default_rng(0), start, True

    def advance(rounds: int, afresh: bool = False) -> np.ndarray:
        nonlocal filled, estimate, converged
        path = np.empty((rounds, len(start)))
        for step in path:
            filled = redraw(filled, missing, estimate, rng)
            estimate, converged = estimator.estimate(filled, None if afresh else estimate)
            step[:] = estimate
        return path

    rounds = rounds_to_settle(sample)
    advance(rounds // 2)
    advance(1, afresh=True)  # one search from afar, now that the draws resemble the data
    advance(rounds // 2)
    while (unsettled := drifts(path := advance(rounds))) and rounds < MAX_ROUNDS:
        rounds *= 2
    return path.mean(axis=0), converged and not unsettled, Imputed(filled, len(whole), copies)
