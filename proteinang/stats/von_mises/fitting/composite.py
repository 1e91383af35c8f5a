"""Composite likelihood: the product over angles of each one's density given all the others.

That is von Mises with natural parameters (κ_j, b_j), b = Λs, so no normaliser is needed.
"""

from functools import partial

import numpy as np

from proteinang.stats.linalg import pairs, parameter_index
from proteinang.stats.newton import Derivatives, maximise
from proteinang.stats.von_mises.bessel import log_i0, mean_square_sine
from proteinang.stats.von_mises.fitting.sample import Sample, split
from proteinang.stats.von_mises.fitting.sme import ScoreMatching
from proteinang.stats.von_mises.system import pack


class Conditionals:
    """Each row's conditionals at one estimate. Arrays are (p, n)."""

    def __init__(self, sample: Sample, estimate: np.ndarray) -> None:
        mu, kappa, self.lam = split(estimate)
        self.s, self.c = (part.T for part in sample.about(mu))
        self.kappa, self.pull = kappa[:, None], self.lam @ self.s
        self.radius = np.sqrt(self.kappa**2 + self.pull**2) + 1e-100
        self.spread = mean_square_sine(self.radius)
        self.cosine_residual = self.c - self.spread * self.kappa
        self.sine_residual = self.s - self.spread * self.pull
        self.exponent = self.kappa * self.c + self.pull * self.s
        self.mean_score = self.kappa * self.s - self.pull * self.c
        self.mean_score -= self.c * (self.lam @ self.sine_residual)

    def value(self, weights: np.ndarray) -> float:
        return (self.exponent - log_i0(self.radius)).sum(axis=0) @ weights

    def scores(self) -> np.ndarray:
        j, k = pairs(len(self.s))
        couplings = self.sine_residual[j] * self.s[k] + self.sine_residual[k] * self.s[j]
        return np.concatenate([self.mean_score, self.cosine_residual, couplings]).T

    def gradient(self, weights: np.ndarray) -> np.ndarray:
        half = (self.sine_residual * weights) @ self.s.T
        natural = pack(self.cosine_residual @ weights, half + half.T)
        return np.concatenate([self.mean_score @ weights, natural])

    def information(self, weights: np.ndarray) -> np.ndarray:
        p = len(self.s)
        # The covariance of (cos, sin) is A/r across the mean direction and A′ along it.
        along = 1 - self.spread - (self.spread * self.radius) ** 2
        along = np.where(self.radius < 1e4, along, 0.5 / (1 + self.radius**2))
        excess = (along - self.spread) / self.radius**2
        information = np.zeros((p * (p + 3) // 2,) * 2)
        for j, index in enumerate(parameter_index(p)):
            # Locally the parameters are μ, then row j of Λ + diag κ. `slopes` is ∇b_j.
            slopes = np.concatenate([-self.lam[j, :, None] * self.c, self.s])
            slopes[p + j] = 0
            kappa, pull, residual = self.kappa[j], self.pull[j], self.sine_residual[j] * weights
            half = (slopes * (weights * (self.spread[j] + excess[j] * pull**2) / 2)) @ slopes.T
            half[p + j] += slopes @ (weights * excess[j] * kappa * pull)
            half[p + j, p + j] += weights @ (self.spread[j] + excess[j] * kappa**2) / 2
            half[j] += slopes @ (weights * self.c[j])
            half[j, p + j] -= weights @ self.s[j]
            half[j, j] += weights @ self.exponent[j] / 2
            others = np.flatnonzero(np.arange(p) != j)
            half[others, others] += (self.lam[j] * (self.s @ residual))[others] / 2
            half[others, p + others] += (self.c @ residual)[others]
            at = np.concatenate([np.arange(p), p + index])
            information[np.ix_(at, at)] += half + half.T
        return information


def composite_likelihood(sample: Sample, estimates: np.ndarray) -> Derivatives:
    conditionals, weights = Conditionals(sample, estimates[0]), sample.weights / sample.total_weight
    value = np.array([conditionals.value(weights)])
    return value, conditionals.gradient(weights)[None], conditionals.information(weights)[None]


class CompositeLikelihood:
    def estimate(self, sample: Sample, start: np.ndarray | None) -> tuple[np.ndarray, bool]:
        start = ScoreMatching().estimate(sample, None)[0] if start is None else start
        return maximise(partial(composite_likelihood, sample), start[None], 1e-7)

    def equations(self, sample: Sample, estimate: np.ndarray) -> np.ndarray:
        return Conditionals(sample, estimate).scores()

    def information(self, sample: Sample, estimate: np.ndarray) -> np.ndarray:
        return Conditionals(sample, estimate).information(sample.weights)
