"""The conjugate posterior of the mean, when the other parameters are known."""

import numpy as np
from numpy.typing import ArrayLike

from proteinang.errors import UserError
from proteinang.stats.angles import as_points, checked_weights
from proteinang.stats.bivariate.general import GeneralVonMises, about_own_means, rotation
from proteinang.stats.bivariate.marginal import unit
from proteinang.stats.bivariate.models import FullBivariateVonMises
from proteinang.stats.von_mises.model import MultivariateVonMises

OnTorus = MultivariateVonMises | GeneralVonMises


def as_general(model: OnTorus, name: str, p: int | None = None) -> GeneralVonMises:
    if isinstance(model, MultivariateVonMises):
        model = GeneralVonMises(model.mu, model.kappa, np.kron(model.lam, [[0, 0], [0, 1]]))
    if not isinstance(model, GeneralVonMises):
        raise UserError(f"{name} must be a von Mises model, not {type(model).__name__}")
    if len(model.mu) != (p or len(model.mu)):
        raise UserError(f"{name} has {len(model.mu)} angles, where {p} are needed")
    return model


def whole_rows(theta: ArrayLike, p: int, weights: ArrayLike | None) -> tuple[np.ndarray, ...]:
    """Rows and their weights, which count as numbers of observations."""
    points = as_points(theta, p).reshape(-1, p)
    mass, missing = checked_weights(weights, len(points)), np.isnan(points)
    kept = ~missing.all(axis=1)
    if missing[kept].any():
        raise UserError("a row with only some angles has no conjugate posterior; leave it out")
    return points[kept], mass[kept]


def mean_posterior(
    theta: ArrayLike, model: OnTorus, prior: OnTorus | None = None, weights: ArrayLike | None = None
) -> GeneralVonMises:
    """The posterior of the mean μ, when the other parameters are known.

    Parameters
    ----------
    theta : (n, p) in radians. A row must have all its angles, or none.
    model : a von Mises, sine, cosine, full or multivariate model, whose own μ is ignored.
    prior : another such model, by default uniform. A posterior can be the next prior.
    weights : (n,), which count as numbers of observations.

    Returns
    -------
    A `GeneralVonMises`. For two angles it is a `FullBivariateVonMises`, even from two sine models.

    Examples
    --------
    >>> posterior = mean_posterior([1.0, 1.0, 1.0], MultivariateVonMises([0], [4]))
    >>> posterior.mu.round(6).tolist(), posterior.kappa.round(6).tolist()
    ([1.0], [12.0])
    """
    known = as_general(model, "model")
    p = len(known.mu)
    points, mass = whole_rows(theta, p, weights)
    u = unit(points).reshape(-1, 2 * p)
    # u(θ − μ) = M u(μ) for each angle, where M = [[cos θ, sin θ], [sin θ, −cos θ]].
    reflections = np.array([[[1, 0], [0, -1]], [[0, 1], [1, 0]]])
    products = ((u.T * mass) @ u).reshape(p, 2, p, 2)
    linear = np.repeat(known.kappa, 2) * (mass @ u)
    coupling = np.einsum(
        "jekf,eab,jakc,fcd->jbkd",
        *(products, reflections, known.coupling.reshape(p, 2, p, 2), reflections),
    ).reshape(2 * p, 2 * p)
    if prior is not None:
        before = as_general(prior, "prior", p)
        turn = rotation(before.mu)
        linear, coupling = linear + before.linear @ turn, coupling + turn.T @ before.coupling @ turn
    mu, kappa, coupling = about_own_means(linear, coupling)
    if p == 2:
        return FullBivariateVonMises(mu, kappa, coupling[:2, 2:])
    return GeneralVonMises(mu, kappa, (coupling + coupling.T) / 2)
