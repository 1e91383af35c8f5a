"""The matrix Fisher distribution of rotations."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from proteinang.errors import UserError
from proteinang.geometry.rotations import as_rotations, proper_svd
from proteinang.stats.angles import Seed, as_numbers, checked_count, checked_weights
from proteinang.stats.matrix_fisher import fitting, normalizer, sampling
from proteinang.stats.result import IDENTICAL, OK, TOO_FEW, Fit, ShowsParameters, StandardErrors
from proteinang.stats.uncertainty import cluster_codes, cluster_covariance
from proteinang.stats.von_mises.bessel import log_i0

ESTIMATORS = {"sme": fitting.score_matching, "mle": fitting.maximum_likelihood}


class MatrixFisher(ShowsParameters):
    """Rotations X in SO(p) with density ∝ exp(tr FᵀX), for any real p × p matrix F.

    Densities are relative to the Haar measure of mass 1, so F = 0 has log density 0.

    Parameters
    ----------
    F : (p, p). Its polar factor is the mode, and its singular values are the concentrations.

    Examples
    --------
    >>> model = MatrixFisher(20 * np.eye(3))
    >>> fit = MatrixFisher.fit(model.sample(500, rng=0))
    >>> fit.status, np.allclose(fit.model.mode, np.eye(3), atol=0.05)
    ('ok', True)
    """

    def __init__(self, F: ArrayLike) -> None:
        self.F = as_numbers(F, "F").copy()
        if self.F.ndim != 2 or not 2 <= len(self.F) == self.F.shape[1]:
            raise UserError(f"F must have shape (p, p) with p ≥ 2, not {self.F.shape}")
        if not np.isfinite(self.F).all():
            raise UserError("F must be finite")

    @property
    def mode(self) -> np.ndarray:
        """A rotation of the highest density."""
        u, _, vt = proper_svd(self.F)
        return u @ vt

    def log_normalizer(self) -> float:
        """log ∫ exp(tr FᵀX)[dX], on SO(2) and SO(3)."""
        s = proper_svd(self.F)[1]
        if len(s) > 3:
            raise UserError(f"the density is known on SO(2) and SO(3), not on SO({len(s)})")
        return float(normalizer.log_normalizer(s) if len(s) == 3 else log_i0(s.sum()))

    def logpdf(self, rotations: ArrayLike) -> np.ndarray:
        """The log density (...) of rotations (..., p, p)."""
        x = as_rotations(rotations)
        if x.shape[-2:] != self.F.shape:
            raise UserError(f"rotations have shape {x.shape}, but F has shape {self.F.shape}")
        return np.einsum("...ij,ij->...", x, self.F) - self.log_normalizer()

    def sample(self, n: int, rng: Seed = None) -> np.ndarray:
        """`n` independent rotations (n, p, p). `rng` is a NumPy generator or a seed."""
        return sampling.sample(self.F, checked_count(n), np.random.default_rng(rng))

    @classmethod
    def fit(
        cls,
        rotations: ArrayLike,
        method: Literal["sme", "mle"] = "sme",
        weights: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
    ) -> "Fit[MatrixFisher]":
        """Fit F to a sample of rotations.

        Parameters
        ----------
        rotations : (n, p, p) orthogonal matrices of determinant 1.
        method : "sme" (score matching) or, on SO(3), "mle" (maximum likelihood).
        weights : (n,), not negative; by default equal.
        clusters : (n,) labels. Rows that share one may be dependent, and count once in the errors.

        Returns
        -------
        A `Fit`, with `se.F` (p, p).
        """
        x = as_rotations(rotations)
        if x.ndim != 3:
            raise UserError(f"rotations must have shape (n, p, p), not {x.shape}")
        if method not in ESTIMATORS:
            raise UserError(f"method must be 'sme' or 'mle', not {method!r}")
        if method == "mle" and x.shape[-1] != 3:
            raise UserError("method 'mle' is for SO(3); use 'sme' in other dimensions")
        weights = checked_weights(weights, len(x))
        used = weights > 0
        if not used.any():
            raise UserError("there are no rotations to fit")
        x, weights, codes = x[used], weights[used], cluster_codes(clusters, len(x))[used]
        for _ in range(2):  # Newton's way back onto SO(p): rounding would pass for spread
            x = 1.5 * x - 0.5 * x @ (x.mT.copy() @ x)

        f, influence, exists = ESTIMATORS[method](x, weights / weights.sum())
        covariance, dof = cluster_covariance(influence, None if clusters is None else codes)
        if exists and dof > 0:
            se = np.sqrt(np.abs(np.diag(covariance))).reshape(f.shape)
            return Fit(cls(f), StandardErrors(F=se), OK, dof)
        identical = len(x) > 1 and np.ptp(x, axis=0).max() ** 2 < fitting.SMALLEST_VARIANCE
        unknown = StandardErrors(F=np.full(f.shape, np.inf))
        return Fit(cls(f), unknown, IDENTICAL if identical else TOO_FEW, dof)
