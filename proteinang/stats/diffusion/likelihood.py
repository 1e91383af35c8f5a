"""Maximum likelihood under the approximate transition density, with its exact gradient.

Unwrapped, the sum and difference (x₁ ± x₀)/√2 of consecutive frames are independent normals with
covariances U = 2S − D/2 and V = D/2. The likelihood is theirs over that of x₀, each summed over
windings, so its gradient is the normal one averaged over the windings' posterior.
"""

import numpy as np
import scipy

from proteinang.stats.diffusion.series import Series
from proteinang.stats.wrapped_normal.windings import Windings, windings

LIMITS = (-4.0, 1.5)  # a scale may not stray further, in logarithms, from its moment estimate
DIFFERENCE = 1e-6  # the step for the Hessian, in parameters whose scale is 1
PAIRS_AT_ONCE = 1 << 14  # bounds the memory that their windings take


def _normal_scores(x: np.ndarray, weights: np.ndarray, cov: np.ndarray) -> tuple[np.ndarray, ...]:
    """The gradients of Σ weight · log N(x; 0, cov) in the mean and in the covariance."""
    inverse = np.linalg.inv(cov)
    scatter = (x.T * weights) @ x - weights.sum() * cov
    return inverse @ (weights @ x), inverse @ scatter @ inverse / 2


class Likelihood:
    """A series' likelihood, in parameters that are 0 at the given μ, S and D and of like scale."""

    def __init__(self, series: Series, mu: np.ndarray, cov: np.ndarray, step_cov: np.ndarray):
        self.theta, self.ends, self.mu = series.theta, np.flatnonzero(series.follows), mu
        sums = 2 * cov - step_cov / 2
        if np.linalg.eigvalsh(sums)[0] <= 0:
            sums = cov
        self.roots = np.linalg.cholesky(np.stack([sums, step_cov / 2]))
        self.rows, self.columns = np.tril_indices(len(mu))
        self.best, self.converged = np.zeros(len(mu) + 2 * len(self.rows)), False

    def _unpack(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """μ, and the triangular factors that take the starting roots of U and V to theirs."""
        p = len(self.mu)
        entries = parameters[p:].reshape(2, -1)
        factors = np.zeros((2, p, p))
        on_diagonal = self.rows == self.columns
        factors[:, self.rows, self.columns] = np.where(on_diagonal, np.exp(entries), entries)
        return self.mu + self.roots[0] @ parameters[:p], factors

    def _estimate(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        mu, factors = self._unpack(parameters)
        roots = self.roots @ factors
        sums, differences = roots @ roots.mT
        return mu, (sums + differences) / 2, 2 * differences

    def _piece(self, parameters: np.ndarray, ends: np.ndarray) -> np.ndarray:
        mu, cov, step_cov = self._estimate(parameters)
        lagged = cov - step_cov / 2
        decay = np.linalg.solve(cov, lagged).T
        before = windings(self.theta[ends - 1] - mu, cov)
        expected = before.unwrapped @ decay.T
        step = windings(self.theta[ends[before.point]] - mu - expected, cov - decay @ lagged)
        x0, x1 = before.unwrapped[step.point], expected[step.point] + step.unwrapped
        log_terms = before.log_normal[step.point] + step.log_normal
        log_joint, weights = Windings(before.point[step.point], x1, log_terms).posterior()
        log_before, weights_before = before.posterior()

        by_mean, by_sums = _normal_scores((x1 + x0) / np.sqrt(2), weights, cov + lagged)
        _, by_differences = _normal_scores((x1 - x0) / np.sqrt(2), weights, cov - lagged)
        by_mean_before, by_cov = _normal_scores(before.unwrapped, weights_before, cov)
        factors = self._unpack(parameters)[1]
        by_pair = np.stack([by_sums, by_differences]) - by_cov / 2
        by_factors = 2 * self.roots.mT @ by_pair @ self.roots @ factors
        by_factors *= np.where(np.eye(len(mu)), factors, 1)
        return np.concatenate(
            [
                [(log_joint - log_before).sum()],
                (np.sqrt(2) * by_mean - by_mean_before) @ self.roots[0],
                by_factors[:, self.rows, self.columns].ravel(),
            ]
        )

    def _evaluate(self, parameters: np.ndarray, ends: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the log likelihood of the increments into `ends`, and its gradient, over n."""
        total = np.zeros(1 + len(parameters))
        for first in range(0, len(ends), PAIRS_AT_ONCE):
            total -= self._piece(parameters, ends[first : first + PAIRS_AT_ONCE]) / len(self.ends)
        return total[0], total[1:]

    def maximum(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """μ, S and D."""
        bounds = np.tile((-4.0, 4.0), (len(self.best), 1))
        bounds[len(self.mu) :][np.tile(self.rows == self.columns, 2)] = LIMITS
        found = scipy.optimize.minimize(
            self._evaluate,
            self.best,
            (self.ends,),
            "L-BFGS-B",
            jac=True,
            bounds=bounds,
            options={"ftol": 1e-13, "gtol": 1e-6, "maxiter": 300},
        )
        self.best, self.converged = found.x, np.abs(found.jac).max() < 1e-4
        return self._estimate(self.best)

    def without_each(self, firsts: np.ndarray) -> tuple[np.ndarray, ...]:
        """By one Newton step, the maximum without each block of frames begun at `firsts`."""
        blocks = np.split(self.ends, np.searchsorted(self.ends, firsts[1:]))
        gradients = np.array([self._evaluate(self.best, ends)[1] for ends in blocks])
        nudged = self.best + DIFFERENCE * np.eye(len(self.best))
        hessian = np.array([self._evaluate(each, self.ends)[1] for each in nudged])
        hessian = (hessian - gradients.sum(axis=0)) / DIFFERENCE * (1 - 1 / len(blocks))
        replicates = map(self._estimate, self.best + np.linalg.solve(hessian, gradients.T).T)
        return tuple(map(np.array, zip(*replicates, strict=True)))
