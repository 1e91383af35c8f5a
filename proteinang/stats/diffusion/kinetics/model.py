"""A wrapped sum of Ornstein–Uhlenbeck components: torsions that relax on several time scales."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import scipy
from numpy.typing import ArrayLike

from proteinang.errors import UserError
from proteinang.stats.angles import Seed, as_numbers, checked_symmetric, checked_vector, wrap
from proteinang.stats.diffusion.arguments import checked_steps, checked_time
from proteinang.stats.diffusion.kinetics.runs import Runs
from proteinang.stats.diffusion.process import WrappedNormalDiffusion
from proteinang.stats.diffusion.series import Series
from proteinang.stats.result import ShowsParameters
from proteinang.stats.wrapped_normal.model import WrappedNormal

if TYPE_CHECKING:
    from proteinang.stats.diffusion.kinetics.fitting import TimescaleFit


class WrappedOUSum(ShowsParameters):
    """Θ(t) = μ + Σₖ Xₖ(t) + ε(t), wrapped to the torus.

    The Xₖ are independent Ornstein–Uhlenbeck processes, and ε is drawn afresh in every frame: it
    stands for all that is faster than the frames. The stationary law is a wrapped normal.

    Parameters
    ----------
    mu : (p,)
        The mean, in radians.
    times : (K,)
        Each component's relaxation time τₖ, in any unit.
    covs : (K, p, p)
        Each component's covariance Sₖ, in square radians. It may be singular. For one angle,
        K variances will do.
    fast_cov : (p, p), optional
        The covariance of ε; none by default.

    Attributes
    ----------
    cov : (p, p)
        The stationary covariance, ΣSₖ + `fast_cov`.
    drift_matrices, diffusion_matrices : (K, p, p)
        Aₖ = I/τₖ and Σₖ = 2Sₖ/τₖ of dXₖ = −AₖXₖ dt + Σₖ^½ dW.

    Examples
    --------
    >>> model = WrappedOUSum([-1.0], times=[200, 5], covs=[0.1, 0.1], fast_cov=0.05)
    >>> model.autocorrelation([0, 10, 200]).round(2)
    array([1.  , 0.4 , 0.13])
    >>> fit = WrappedOUSum.fit(model.simulate(dt=1, n_steps=100_000, rng=0), dt=1)
    >>> low, high = fit.interval("times")
    >>> bool((low < model.times).all() and (model.times < high).all())
    True
    """

    def __init__(
        self, mu: ArrayLike, times: ArrayLike, covs: ArrayLike, fast_cov: ArrayLike | None = None
    ) -> None:
        self.mu = wrap(checked_vector(mu, "mu"))
        self.times, p = np.array(as_numbers(times, "times"), ndmin=1), len(self.mu)
        if self.times.ndim != 1 or not ((self.times > 0) & np.isfinite(self.times)).all():
            raise UserError("times must be a list of positive numbers")
        matrices = as_numbers(covs, "covs")
        if matrices.size != len(self.times) * p * p:
            raise UserError(f"covs must have shape {len(self.times), p, p}, not {matrices.shape}")
        checked = [_covariance(each, "covs", p) for each in matrices.reshape(-1, p, p)]
        self.covs = np.reshape(checked, (-1, p, p))
        self.fast_cov = _covariance(
            np.zeros((p, p)) if fast_cov is None else fast_cov, "fast_cov", p
        )
        self.cov = self.covs.sum(axis=0) + self.fast_cov
        if not self.cov.any():
            raise UserError("covs and fast_cov are all zero, so nothing moves")
        self.drift_matrices = np.eye(p) / self.times[:, None, None]
        self.diffusion_matrices = 2 * self.covs / self.times[:, None, None]

    @classmethod
    def from_diffusion(cls, diffusion: WrappedNormalDiffusion) -> "WrappedOUSum":
        """A component for each of the `diffusion`'s p motions.

        The law is the same, and so are the paths unless they reach the far side of the circle.
        """
        shapes = diffusion.motions.shapes.T
        return cls(diffusion.mu, diffusion.relaxation_times, shapes[:, :, None] * shapes[:, None])

    @property
    def stationary(self) -> WrappedNormal:
        """The law of one frame. `sma` gives its von Mises counterpart."""
        return WrappedNormal(self.mu, self.cov)

    def autocorrelation(self, lags: ArrayLike) -> np.ndarray:
        """The autocorrelation of all the angles' cosines and sines together, shaped like `lags`.

        An angle of variance s and autocovariance c adds exp(c − s) − exp(−s) to the numerator,
        and 1 − exp(−s) to the denominator. `lags` are in the unit of `times`.
        """
        lags = np.abs(as_numbers(lags, "lags"))[..., None]
        variances = self.cov.diagonal()
        kept = np.exp(-lags / self.times) @ np.einsum("kjj->kj", self.covs)
        kept += (lags == 0) * self.fast_cov.diagonal()
        return 1 - np.expm1(kept - variances).sum(axis=-1) / np.expm1(-variances).sum()

    def simulate(self, dt: float, n_steps: int, rng: Seed = None) -> np.ndarray:
        """An exact stationary path (n_steps + 1, p) in (−π, π], with frames `dt` apart.

        `rng` is a NumPy generator or a seed.
        """
        dt, rng = checked_time(dt, "dt"), np.random.default_rng(rng)
        checked_steps(n_steps, 1)
        path = np.tile(self.mu, (n_steps + 1, 1))
        kept = np.append(np.exp(-dt / self.times), 0)
        for decay, cov in zip(kept, [*self.covs, self.fast_cov], strict=True):
            kicks = rng.multivariate_normal(0 * self.mu, cov, n_steps + 1, check_valid="ignore")
            kicks[1:] *= np.sqrt(1 - decay**2)
            path += scipy.signal.lfilter([1], [1, -decay], kicks, axis=0)
        return wrap(path)

    @staticmethod
    def fit(path: ArrayLike | Sequence[ArrayLike], dt: float) -> "TimescaleFit":
        """Find the time scales of a path, with as many components as held-out blocks support.

        Parameters
        ----------
        path : (frames, p), or a list of such replicas
            Angles in radians. A frame with a NaN is missing, and no pair of frames spans it.
        dt : float
            The time between frames.

        Returns
        -------
        TimescaleFit
            The model, and the time scales with their shares and intervals.
        """
        from proteinang.stats.diffusion.kinetics.fitting import fit_timescales

        series = Series.from_paths(path)
        return fit_timescales(series.theta, Runs(series.follows), checked_time(dt, "dt"))


def _covariance(values: ArrayLike, name: str, p: int) -> np.ndarray:
    matrix = checked_symmetric(values, name, p)
    if np.linalg.eigvalsh(matrix)[0] < -1e-8 * np.abs(matrix).max():
        raise UserError(f"{name} must be positive semidefinite")
    return matrix
