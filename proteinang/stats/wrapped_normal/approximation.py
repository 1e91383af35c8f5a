"""The score matching approximation (SMA) of a wrapped normal by an MvM, and its inverse."""

import numpy as np

from proteinang.errors import UserError
from proteinang.stats.von_mises.conjugate_gradients import (
    Preconditioner,
    conjugate_gradients,
    from_precision,
)
from proteinang.stats.von_mises.model import MultivariateVonMises
from proteinang.stats.von_mises.system import (
    solve_system,
    with_positive_kappa,
    wrapped_normal_system,
)
from proteinang.stats.wrapped_normal.inverse import inverse_sma_parameters
from proteinang.stats.wrapped_normal.model import WrappedNormal
from proteinang.stats.wrapped_normal.operator import SmaSystem

DENSE_ANGLES = 24  # above this, conjugate gradients cost less than forming W
TOLERANCE = 1e-9  # of the relative residual


def sma_parameters(cov: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """κ (..., p) and Λ (..., p, p) of the SMA, for covariances (..., p, p) in square radians."""
    if cov.shape[-1] <= DENSE_ANGLES:
        return solve_system(*wrapped_normal_system(cov))
    kappa, lam = np.empty(cov.shape[:-1]), np.empty(cov.shape)
    for i in np.ndindex(cov.shape[:-2]):
        system = SmaSystem(cov[i])
        precondition = Preconditioner(system.sines, system.cosines.diagonal(), system.mixed)
        matrix, converged = conjugate_gradients(system.apply, precondition, system.d, TOLERANCE)
        if not converged:
            raise UserError("the SMA did not converge: cov is both very broad and nearly singular")
        kappa[i], lam[i] = from_precision(matrix)
    return kappa, lam


def _require(model: object, kind: type) -> None:
    if not isinstance(model, kind):
        raise UserError(
            f"expected a {kind.__name__}, such as its fit's .model, not a {type(model).__name__}"
        )


def sma(wrapped_normal: WrappedNormal) -> MultivariateVonMises:
    """Mardia's score matching approximation of a wrapped normal.

    Parameters
    ----------
    wrapped_normal : a `WrappedNormal` of any number of angles.

    Returns
    -------
    The `MultivariateVonMises` with the same mean that is closest in Hyvärinen divergence.

    Examples
    --------
    >>> sma(WrappedNormal([0], [[0.6]])).kappa.round(6).tolist()
    [2.120241]
    """
    _require(wrapped_normal, WrappedNormal)
    kappa, lam = sma_parameters(wrapped_normal.cov)
    return MultivariateVonMises(*with_positive_kappa(wrapped_normal.mu, kappa, lam))


def inverse_sma(von_mises: MultivariateVonMises) -> WrappedNormal:
    """The inverse of `sma`.

    Parameters
    ----------
    von_mises : a `MultivariateVonMises`. A clearly bimodal one has no inverse: `UserError`.

    Returns
    -------
    The `WrappedNormal` whose score matching approximation is this model.

    Examples
    --------
    >>> inverse_sma(MultivariateVonMises([0, 0], [10, 10], 5)).cov[0].round(6).tolist()
    [0.13126, 0.060378]
    """
    _require(von_mises, MultivariateVonMises)
    cov, found = inverse_sma_parameters(von_mises.kappa, von_mises.lam)
    if not found:
        raise UserError(
            "found no wrapped normal with this SMA: lam is too strong for kappa. "
            "Fit a mixture, or fit WrappedNormal to the observations"
        )
    return WrappedNormal(von_mises.mu, cov)
