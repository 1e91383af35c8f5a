"""The MvM's joint posterior under a Wishart prior for Γ = diag κ − Λ.

It is sampled in the coordinates μ, log L_jj and L_jk/L_kk, where Γ = LLᵀ.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from proteinang.errors import UserError
from proteinang.stats import result
from proteinang.stats.angles import Seed, checked_count, checked_sample, checked_symmetric, wrap
from proteinang.stats.annealing import anneal
from proteinang.stats.bayes.mean import OnTorus, as_general, whole_rows
from proteinang.stats.bayes.regions import angle_interval
from proteinang.stats.linalg import diagonal, pairs, with_diagonal
from proteinang.stats.mixture.components import amplitudes, harmonics
from proteinang.stats.mixture.fitting import fit_fixed
from proteinang.stats.normal import Normal
from proteinang.stats.uncertainty import tails
from proteinang.stats.von_mises.normalizer import log_normalizer
from proteinang.stats.von_mises.propagation import propagate
from proteinang.stats.von_mises.system import keep_unimodal

MOST_ANGLES = 10  # which give 65 parameters; with more, the draws mix too slowly
FEWEST_DRAWS = 1000  # enough to estimate the covariance of those parameters
INEXACT = "normaliser inexact"


@dataclass(frozen=True)
class PosteriorDraws:
    """Draws of the parameters of a `MultivariateVonMises`, and "ok" or why they are doubtful."""

    mu: np.ndarray  # (draws, p)
    kappa: np.ndarray  # (draws, p)
    lam: np.ndarray  # (draws, p, p)
    status: str

    def interval(self, name: str, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Equal-tailed credible limits for "mu", "kappa" or "lam"."""
        if name == "mu":
            return angle_interval(self.mu, level)
        lower, upper = np.quantile(getattr(self, name), tails(level), axis=0)
        return lower, upper


def split(x: np.ndarray, p: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """μ, κ and Λ from the sampler's coordinates."""
    root = np.tile(np.eye(p), (len(x), 1, 1))
    columns, rows = pairs(p)
    root[:, rows, columns] = x[:, 2 * p :]
    root *= np.exp(x[:, None, p : 2 * p].clip(-30, 15))
    precision = root @ root.mT
    return x[:, :p], diagonal(precision), with_diagonal(-precision, 0)


def normal_limit(
    mu: np.ndarray,
    dof: float,
    scale: np.ndarray,
    mean_variance: np.ndarray,
    rng: np.random.Generator,
) -> Normal:
    """A normal fitted, in the sampler's coordinates, to a Wishart (by Bartlett's factor)."""
    p, n = len(mu), 4 * FEWEST_DRAWS
    chis = np.sqrt(rng.chisquare(dof + 1 - np.arange(p), (n, p)))
    root = np.linalg.cholesky(scale) @ with_diagonal(np.tril(rng.normal(size=(n, p, p))), chis)
    below = (root / diagonal(root)[:, None])[:, *pairs(p)[::-1]]
    x = np.hstack([Normal(mu, mean_variance).sample(n, rng), np.log(diagonal(root)), below])
    return Normal(x.mean(axis=0), np.cov(x.T))


def wishart_posterior(
    theta: ArrayLike,
    dof: float,
    scale: ArrayLike,
    mean_prior: OnTorus | None = None,
    weights: ArrayLike | None = None,
    n_draws: int = 2000,
    rng: Seed = 0,
) -> PosteriorDraws:
    """Draw μ, κ and Λ from their joint posterior, by the exact likelihood.

    Parameters
    ----------
    theta : (n, p) in radians, for up to 10 angles. A row must have all its angles, or none.
    dof, scale : Γ = diag κ − Λ is Wishart with `dof` > p − 1 and the matrix `scale` (p, p), so its
        prior mean is their product.
    mean_prior : the independent prior of μ, a von Mises model; by default uniform.
    weights : (n,), which count as numbers of observations.
    n_draws, rng : how many draws to return, and a NumPy generator or a seed.

    Returns
    -------
    `PosteriorDraws`.
    """
    p = checked_sample(theta)[0].shape[1]
    if p > MOST_ANGLES:
        raise UserError(f"the Wishart posterior takes up to {MOST_ANGLES} angles, not {p}")
    scale = checked_symmetric(scale, "scale", p)
    if not p - 1 < dof < np.inf or np.linalg.eigvalsh(scale)[0] <= 0:
        raise UserError(f"a Wishart needs dof above {p - 1} and a positive definite scale")
    before = None if mean_prior is None else as_general(mean_prior, "mean_prior", p)
    points, mass = whole_rows(theta, p, weights)
    n, sums, inverse_scale = mass.sum(), mass @ harmonics(np.exp(1j * points)), np.linalg.inv(scale)
    rng = np.random.default_rng(rng)

    _, (mu,), (kappa,), (lam,) = fit_fixed(points, 1, mass).to_components()[0]
    kappa, lam = keep_unimodal(kappa, lam, limit=0.9999, floor=0.3)
    start_scale = np.linalg.inv(inverse_scale + n * np.linalg.inv(with_diagonal(-lam, kappa)))
    mean_variance = np.linalg.inv(n * (dof + n) * start_scale + 2 * np.eye(p))
    start = normal_limit(mu, dof + n, start_scale, mean_variance, rng)

    def nearest(x: np.ndarray) -> np.ndarray:
        return np.hstack([mu + wrap(x[:, :p] - mu), x[:, p:]])

    def log_posterior(x: np.ndarray) -> np.ndarray:
        mu, kappa, lam = split(x, p)
        exponent = (amplitudes(kappa, lam) * sums * harmonics(np.exp(-1j * mu))).real.sum(axis=1)
        # |Γ|^((dof − p − 1)/2) times the Jacobian, Π L_jj^(2p + 2 − 2j) for j from 1.
        powers = x[:, p : 2 * p] @ (dof + p - 1 - 2 * np.arange(p))
        trace = (with_diagonal(-lam, kappa) * inverse_scale).sum(axis=(1, 2))
        prior = powers - trace / 2 + (0 if before is None else before.logpdf(mu))
        log_z, error = _normaliser(kappa, lam)
        return np.where(np.isfinite(error), prior + exponent - n * log_z, -np.inf)

    draws = start.sample(max(checked_count(n_draws), FEWEST_DRAWS), rng)
    found = anneal(draws, lambda x: start.logpdf(nearest(x)), log_posterior, p, rng)
    mus, kappas, lams = split(found.draws[:n_draws], p)
    # Only the variation of n × the normaliser's error across the posterior can move it.
    exact = n * _normaliser(*split(found.draws, p)[1:])[1].std() < 0.5
    status = (result.OK if exact else INEXACT) if found.mixed else result.NOT_CONVERGED
    return PosteriorDraws(wrap(mus), kappas.copy(), lams, status)


def _normaliser(kappa: np.ndarray, lam: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """log Z and a bound on its error, by methods quick enough for every draw."""
    if kappa.shape[1] <= 2:
        return log_normalizer(kappa, lam), np.zeros(len(kappa))
    found = propagate(kappa, lam, 0 * kappa, 1e-3)
    return found.log_z, found.error
