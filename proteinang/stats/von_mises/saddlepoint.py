"""The saddlepoint approximation to the MvM's normaliser.

As in section 4 of Mardia's paper on rotations, form and priors, the MvM is a normal law for
(c, s) conditioned on every c_j² + s_j² = 1, and the density of those squared radii has a
saddlepoint approximation. With a_j the precision of c_j and Σ = (diag a − Λ)⁻¹, its cumulant
function is, up to a constant,

    K(a) = ½Σ(a_j + κ_j²/a_j − log a_j) + ½ log det Σ.
"""

import numpy as np

from proteinang.stats.newton import Derivatives, maximise
from proteinang.stats.von_mises.bessel import log_i0


def second_order(kappa: np.ndarray, lam: np.ndarray) -> float:
    """log Z, but for a constant per angle."""

    def negated(stack: np.ndarray) -> Derivatives:
        a = stack[0]
        values, vectors = np.linalg.eigh(np.diag(a) - lam)
        if values[0] <= 0:
            return np.array([-np.inf]), 0 * stack, np.eye(len(a))[None]
        cov = (vectors / values) @ vectors.T
        value = ((a - kappa) ** 2 / a - np.log(a) - np.log(values)).sum() / 2
        gradient = (1 - (kappa / a) ** 2 - 1 / a - cov.diagonal()) / 2
        hessian = np.diag(kappa**2 / a**3 + 0.5 / a**2) + cov**2 / 2
        return np.array([-value]), -gradient[None], hessian[None]

    start = 1 + np.hypot(1, kappa)
    start += max(1 - np.linalg.eigvalsh(np.diag(start) - lam)[0], 0)
    a = maximise(negated, start[None], 1e-12, steps=500)[0]
    (value,), _, (hessian,) = negated(a[None])
    cov, inverse = np.linalg.inv(np.diag(a) - lam), np.linalg.inv(hessian)

    # The correction ρ₄/8 − ρ₁₃²/8 − ρ₂₃²/12 in the standardised cumulants. Those of the sines
    # are sums over cycles through Σ; those of the cosines lie on the diagonal.
    own3, own4 = 3 * kappa**2 / a**4 + 1 / a**3, 12 * kappa**2 / a**5 + 3 / a**4
    linked = cov * inverse
    twisted = sum(
        ((cov @ (cov[j, :, None] * inverse * cov[j])) * cov).sum(axis=1) @ inverse[j]
        for j in range(len(a))
    )
    rho4 = own4 @ inverse.diagonal() ** 2 + 2 * np.vdot(linked @ cov, cov @ linked) + twisted
    third = np.einsum("jk,kl,lj->jkl", cov, cov, cov)
    third[np.diag_indices(len(a), 3)] += own3
    traced = np.einsum("jkl,kl->j", third, inverse)
    rho23 = np.vdot(np.tensordot(inverse, inverse @ third @ inverse, axes=1), third)
    correction = (rho4 - traced @ inverse @ traced) / 8 - rho23 / 12
    return float(kappa.sum() - value - np.linalg.slogdet(hessian)[1] / 2 + correction)


def saddlepoint(kappa: np.ndarray, lam: np.ndarray) -> float:
    """log Z, with the approximation's known error at Λ = 0 taken out."""
    independent = (log_i0(kappa) + np.log(2 * np.pi)).sum()
    return float(independent + second_order(kappa, lam) - second_order(kappa, 0 * lam))
