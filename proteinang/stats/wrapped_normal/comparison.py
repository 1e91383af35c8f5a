"""The SMA beside the two older ways to approximate a wrapped normal by an MvM."""

from dataclasses import dataclass

import numpy as np

from proteinang.stats.newton import Derivatives, maximise
from proteinang.stats.von_mises.conjugate_gradients import from_precision
from proteinang.stats.von_mises.fitting import cumulants
from proteinang.stats.von_mises.fitting.fit import MAX_ANGLES
from proteinang.stats.von_mises.model import MultivariateVonMises
from proteinang.stats.von_mises.system import (
    keep_unimodal,
    pack,
    unpack,
    with_positive_kappa,
    wrapped_normal_moments,
)
from proteinang.stats.wrapped_normal.approximation import sma_parameters
from proteinang.stats.wrapped_normal.error import hyvarinen_divergence, kl_divergence
from proteinang.stats.wrapped_normal.model import WrappedNormal

MONTE_CARLO_ROUNDS = 12  # at most; each set of draws allows a short move only
DRAWS = 60_000  # which give each moment to about 0.003


@dataclass(frozen=True)
class Approximation:
    """A von Mises model, and its Hyvärinen and Kullback–Leibler divergences from the truth."""

    model: MultivariateVonMises
    hyvarinen: float
    kl: float  # E log(WN/MvM) under the wrapped normal, in nats


def match_moments(cov: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The κ and Λ with the wrapped normal's E cos and E sin sinᵀ, which minimise KL."""
    target = pack(*wrapped_normal_moments(cov))
    draws, rng = None, np.random.default_rng(0)

    def cross_entropy(natural: np.ndarray) -> Derivatives:
        log_z, mean, covariance = (draws or cumulants.deterministic)(natural)
        return natural @ target - log_z, target - mean, covariance

    start = pack(*keep_unimodal(*sma_parameters(cov), limit=0.999))
    natural, converged = maximise(cross_entropy, start[None], 1e-11 if len(cov) <= 2 else 1e-7)
    for _ in range(MONTE_CARLO_ROUNDS):
        if converged:
            break
        draws = cumulants.Reweighted.drawn(natural, rng, DRAWS)
        natural, converged = maximise(cross_entropy, natural[None], 1e-6, steps=8)
    return unpack(natural) if converged else None


def compare_approximations(wrapped_normal: WrappedNormal) -> dict[str, Approximation]:
    """The "sma", "moments" and "high_concentration" approximations, each with its errors.

    The last takes diag κ − Λ = S⁻¹. Moment matching is left out where it cannot be solved, as
    for more angles than maximum likelihood takes.

    Parameters
    ----------
    wrapped_normal : the `WrappedNormal` to approximate.

    Returns
    -------
    An `Approximation` under each of those names.

    Examples
    --------
    >>> found = compare_approximations(WrappedNormal([0], [[0.6]]))
    >>> found["moments"].kl < found["sma"].kl < found["high_concentration"].kl
    True
    """
    cov = wrapped_normal.cov
    inverse = np.linalg.inv(cov)
    candidates = {
        "sma": sma_parameters(cov),
        "moments": match_moments(cov) if len(cov) <= MAX_ANGLES["mle"] else None,
        "high_concentration": from_precision((inverse + inverse.T) / 2),
    }
    return {
        name: Approximation(
            MultivariateVonMises(*with_positive_kappa(wrapped_normal.mu, *parameters)),
            float(hyvarinen_divergence(cov, *parameters)),
            float(kl_divergence(cov, *parameters)),
        )
        for name, parameters in candidates.items()
        if parameters is not None
    }
