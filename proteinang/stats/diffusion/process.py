"""The wrapped-normal diffusion of García-Portugués et al. (2019)."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from proteinang.errors import UserError
from proteinang.stats.angles import Seed, as_numbers, wrap
from proteinang.stats.diffusion.arguments import (
    checked_diffusion_matrix,
    checked_steps,
    checked_time,
    complete_points,
)
from proteinang.stats.diffusion.motions import Motions
from proteinang.stats.diffusion.series import Series
from proteinang.stats.diffusion.simulation import default_substeps, simulate_offsets
from proteinang.stats.result import ShowsParameters
from proteinang.stats.wrapped_normal.approximation import sma
from proteinang.stats.wrapped_normal.model import WrappedNormal
from proteinang.stats.wrapped_normal.windings import Windings, log_density, unwrapped_mean, windings

if TYPE_CHECKING:
    from proteinang.stats.diffusion.fitting import DiffusionFit
    from proteinang.stats.diffusion.langevin import VonMisesDiffusion

ASYMMETRY_ALLOWED = 1e-4  # in correlation; matrices copied from a table are rounded
POINTS_AT_ONCE = 1 << 14  # bounds the memory that their windings take


class WrappedNormalDiffusion(ShowsParameters):
    """dΘ = b(Θ) dt + Σ^½ dW, whose stationary law is WN(μ, S) with S = ½A⁻¹Σ.

    Near μ this is the Ornstein–Uhlenbeck process with b = A(μ − θ). For torsions that relax on
    more than p time scales, see `WrappedOUSum`.

    Parameters
    ----------
    mu : (p,)
        The stationary mean, in radians.
    drift_matrix : (p, p)
        A, per unit of time. A⁻¹Σ must be symmetric and positive definite.
    diffusion_matrix : (p, p)
        Σ, in square radians per unit of time.

    Attributes
    ----------
    stationary : WrappedNormal
        The stationary law, whose covariance S is also `cov`.
    relaxation_times : (p,)
        The reciprocals of A's eigenvalues, slowest first.

    Examples
    --------
    >>> model = WrappedNormalDiffusion([0.0], drift_matrix=0.1, diffusion_matrix=0.04)
    >>> model.cov.round(3), model.relaxation_times.round(3)
    (array([[0.2]]), array([10.]))
    >>> WrappedNormalDiffusion.fit(model.simulate(model.mu, 1, 5000, rng=0), dt=1).status
    'ok'
    """

    def __init__(self, mu: ArrayLike, drift_matrix: ArrayLike, diffusion_matrix: ArrayLike) -> None:
        self.diffusion_matrix = checked_diffusion_matrix(diffusion_matrix, np.size(mu))
        self.drift_matrix = np.array(as_numbers(drift_matrix, "drift_matrix"), ndmin=2)
        self.stationary = WrappedNormal(mu, self._stationary_covariance())
        self.mu, self.cov = self.stationary.mu, self.stationary.cov
        self.motions = Motions.of(self.cov, self.diffusion_matrix / 2)
        self.relaxation_times = 1 / self.motions.values

    @classmethod
    def from_stationary(
        cls, stationary: WrappedNormal, diffusion_matrix: ArrayLike
    ) -> "WrappedNormalDiffusion":
        """The diffusion with this `stationary` law and `diffusion_matrix` Σ (p, p): A = ½ΣS⁻¹."""
        diffusion = checked_diffusion_matrix(diffusion_matrix, len(stationary.mu))
        return cls(stationary.mu, np.linalg.solve(stationary.cov, diffusion).T / 2, diffusion)

    def _stationary_covariance(self) -> np.ndarray:
        drift, diffusion = self.drift_matrix, self.diffusion_matrix
        if drift.shape != diffusion.shape or not np.isfinite(drift).all():
            raise UserError(f"drift_matrix must be finite and have shape {diffusion.shape}")
        if np.linalg.eigvals(drift).real.min() <= 0:
            raise UserError("drift_matrix must have positive eigenvalues, or nothing settles")
        cov = np.linalg.solve(drift, diffusion) / 2
        scale = np.sqrt(np.abs(np.outer(cov.diagonal(), cov.diagonal())))
        if (np.abs(cov - cov.T) > ASYMMETRY_ALLOWED * scale).any():
            raise UserError(
                "inverse(drift_matrix) @ diffusion_matrix must be symmetric, being twice the "
                "stationary covariance; from_stationary builds a valid pair"
            )
        return (cov + cov.T) / 2

    def drift(self, theta: ArrayLike) -> np.ndarray:
        """b(θ) = A Σ_k w_k(θ)(μ − θ − 2πk) at `theta` (..., p), in radians per unit of time."""
        points = complete_points(theta, len(self.mu), "theta")
        offsets = unwrapped_mean(points.reshape(-1, len(self.mu)) - self.mu, self.cov)
        return -(offsets @ self.drift_matrix.T).reshape(points.shape)

    def transition_logpdf(self, theta: ArrayLike, theta0: ArrayLike, t: float) -> np.ndarray:
        """The log density (...) of `theta` (..., p) a time `t` after `theta0`, which is broadcast.

        It is the approximation Σ_k w_k(θ₀) WN(θ; μ + e^(−tA)(θ₀ − μ + 2πk), S − e^(−tA)Se^(−tAᵀ)),
        which is exact as t → 0, as t → ∞ and as S → 0.
        """
        p = len(self.mu)
        ends, starts = complete_points(theta, p, "theta"), complete_points(theta0, p, "theta0")
        try:
            pairs = np.stack(np.broadcast_arrays(starts, ends)) - self.mu
        except ValueError:
            raise UserError(f"theta {ends.shape} and theta0 {starts.shape} do not match") from None
        exponents = checked_time(t, "t") * self.motions.values
        decay = self.motions.operator(np.exp(-exponents))
        noise = self.motions.covariance(-np.expm1(-2 * exponents))
        flat = pairs.reshape(2, -1, p)
        result = np.empty(flat.shape[1])
        for first in range(0, len(result), POINTS_AT_ONCE):
            rows = slice(first, first + POINTS_AT_ONCE)
            point, start, log_start = lifts = windings(flat[0, rows], self.cov)
            log_step = log_density(flat[1, rows][point] - start @ decay.T, noise)
            joint = Windings(point, start, log_start + log_step)
            result[rows] = joint.posterior()[0] - lifts.posterior()[0]
        return result.reshape(pairs.shape[1:-1])[()]

    def simulate(
        self,
        theta0: ArrayLike,
        dt: float,
        n_steps: int,
        rng: Seed = None,
        substeps: int | None = None,
    ) -> np.ndarray:
        """A path (n_steps + 1, p) in (−π, π] from `theta0` (p,), with frames `dt` apart.

        Starts (m, p) give m paths, (n_steps + 1, m, p). Each step is cut into `substeps` draws
        from the transition density, by default enough to follow the diffusion itself.
        `rng` is a NumPy generator or a seed.
        """
        starts, dt = complete_points(theta0, len(self.mu), "theta0"), checked_time(dt, "dt")
        if substeps is None:
            substeps = default_substeps(self.cov, dt / self.relaxation_times[-1])
        checked_steps(n_steps, substeps)
        offsets = simulate_offsets(
            starts.reshape(-1, len(self.mu)) - self.mu,
            self.motions,
            dt / substeps,
            n_steps,
            substeps,
            np.random.default_rng(rng),
        )
        offsets += self.mu
        offsets[0] = starts.reshape(offsets.shape[1:])
        return wrap(offsets).reshape(n_steps + 1, *starts.shape)

    def to_von_mises(self) -> "VonMisesDiffusion":
        """The Langevin diffusion with the same Σ, whose stationary law is the SMA of this one's."""
        from proteinang.stats.diffusion.langevin import VonMisesDiffusion

        return VonMisesDiffusion(sma(self.stationary), self.diffusion_matrix)

    @staticmethod
    def fit(
        path: ArrayLike | Sequence[ArrayLike],
        dt: float,
        method: Literal["moments", "mle"] = "moments",
    ) -> "DiffusionFit":
        """Fit one diffusion to a path, and check that one is enough.

        Parameters
        ----------
        path : (frames, p), or a list of such replicas
            Angles in radians. A frame with a NaN is missing, and no increment spans it.
        dt : float
            The time between frames.
        method : "moments" or "mle"
            Maximum likelihood is hardly more accurate, and about 100 times slower.

        Returns
        -------
        DiffusionFit
            Its rates describe the process only if its status is "ok".
        """
        from proteinang.stats.diffusion.fitting import fit_series

        if method not in ("moments", "mle"):
            raise UserError(f"method must be 'moments' or 'mle', not {method!r}")
        return fit_series(Series.from_paths(path), checked_time(dt, "dt"), method)
