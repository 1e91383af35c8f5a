"""The Langevin diffusion whose stationary law is a multivariate von Mises distribution."""

import numpy as np
from numpy.typing import ArrayLike

from proteinang.stats.angles import Seed, wrap
from proteinang.stats.diffusion.arguments import (
    checked_diffusion_matrix,
    checked_steps,
    checked_time,
    complete_points,
)
from proteinang.stats.diffusion.process import WrappedNormalDiffusion
from proteinang.stats.result import ShowsParameters
from proteinang.stats.von_mises.model import MultivariateVonMises
from proteinang.stats.wrapped_normal.approximation import inverse_sma

STEPS_PER_RELAXATION = 5  # Heun's scheme then errs by about 1% in the stiffest motion's variance


class VonMisesDiffusion(ShowsParameters):
    """The Langevin diffusion dΘ = ½Σ ∇log f(Θ) dt + Σ^½ dW.

    Parameters
    ----------
    stationary : MultivariateVonMises
        The stationary law f, of p angles.
    diffusion_matrix : (p, p)
        Σ, in square radians per unit of time.

    Examples
    --------
    >>> model = VonMisesDiffusion(MultivariateVonMises([0.0], [4.0]), diffusion_matrix=0.5)
    >>> model.drift([np.pi / 2]).round(3)
    array([-1.])
    """

    def __init__(self, stationary: MultivariateVonMises, diffusion_matrix: ArrayLike) -> None:
        self.stationary = stationary
        self.diffusion_matrix = checked_diffusion_matrix(diffusion_matrix, len(stationary.mu))

    def drift(self, theta: ArrayLike) -> np.ndarray:
        """½Σ(c∘Λs − κ∘s) at `theta` (..., p), in radians per unit of time."""
        points = complete_points(theta, len(self.diffusion_matrix), "theta")
        return self._score(points - self.stationary.mu) @ self.diffusion_matrix / 2

    def _score(self, offsets: np.ndarray) -> np.ndarray:
        sin = np.sin(offsets)
        return np.cos(offsets) * (sin @ self.stationary.lam) - self.stationary.kappa * sin

    def simulate(
        self,
        theta0: ArrayLike,
        dt: float,
        n_steps: int,
        rng: Seed = None,
        substeps: int | None = None,
    ) -> np.ndarray:
        """A path (n_steps + 1, p) in (−π, π] from `theta0` (p,), with frames `dt` apart.

        Starts (m, p) give m paths, (n_steps + 1, m, p). Each step is cut into `substeps` of the
        stochastic Heun scheme, by default enough. `rng` is a NumPy generator or a seed.
        """
        law, rng = self.stationary, np.random.default_rng(rng)
        starts, dt = complete_points(theta0, len(law.mu), "theta0"), checked_time(dt, "dt")
        root = np.linalg.cholesky(self.diffusion_matrix)
        if substeps is None:
            # No curvature of log f exceeds this diagonal; the 1 keeps kicks short of its period.
            curvature = law.kappa + np.abs(law.lam).sum(axis=1) + 1
            fastest = np.linalg.eigvalsh((root.T * curvature) @ root)[-1] / 2
            substeps = int(np.ceil(dt * fastest * STEPS_PER_RELAXATION))
        checked_steps(n_steps, substeps)
        half_pull = self.diffusion_matrix * dt / substeps / 4
        kick = root.T * np.sqrt(dt / substeps)
        path, offsets = np.empty((n_steps + 1, *starts.shape)), starts - law.mu
        path[0] = starts
        for frame in range(1, n_steps + 1):
            for _ in range(substeps):
                half_step = self._score(offsets) @ half_pull
                offsets = offsets + half_step + rng.standard_normal(starts.shape) @ kick
                offsets += self._score(offsets + half_step) @ half_pull
            path[frame] = offsets + law.mu
        return wrap(path)

    def to_wrapped_normal(self) -> WrappedNormalDiffusion:
        """The wrapped-normal diffusion with the same Σ, whose law has this one's as its SMA."""
        law = inverse_sma(self.stationary)
        return WrappedNormalDiffusion.from_stationary(law, self.diffusion_matrix)
