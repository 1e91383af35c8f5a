"""The SMA's system as a function of P = diag κ − Λ, in three matrix products."""

from functools import cached_property

import numpy as np

from proteinang.stats.linalg import diagonal, outer, with_diagonal
from proteinang.stats.von_mises.conjugate_gradients import flushed


class SmaSystem:
    """W and d under WN(0, S), for covariances (..., p, p).

    Differences of exponentials are kept as sinh and expm1, so nothing cancels as S → 0.
    """

    def __init__(self, cov: np.ndarray) -> None:
        self.cov = cov
        self.independent = np.count_nonzero(cov) == cov.size // cov.shape[-1]
        cosines = np.exp(-diagonal(cov) / 2)
        sinh = np.sinh(cov)
        cosh = np.sqrt(1 + sinh**2)
        products = outer(cosines, cosines)
        self.sines, self.cosines = products * sinh, products * cosh  # E ssᵀ and E ccᵀ
        self.sinh2, self.cosh2 = 2 * sinh * cosh, 1 + 2 * sinh**2
        self.fourth = cosines[..., None] ** 4
        self.mixed = with_diagonal(self.fourth * cosines[..., None, :] * self.sinh2 / 2, 0)
        self.d = 2 * with_diagonal(-self.sines, cosines)

    @cached_property
    def single(self) -> "SmaSystem":
        return SmaSystem(flushed(self.cov, np.float32))

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        if matrix.dtype == np.float32 and self.cov.dtype != np.float32:
            return self.single.apply(matrix)
        kappa, off = diagonal(matrix), with_diagonal(matrix, 0)
        if self.independent:
            half = off * outer(diagonal(self.cosines), diagonal(self.sines))
        else:
            half = self.cosh2 * ((self.cosh2 * off) @ self.sines)
            half -= self.sinh2 * ((self.sinh2 * off) @ self.cosines)
            half *= self.fourth
            half += off @ self.sines
            half /= 2
            half += self.mixed * kappa[..., None]
        own = diagonal(self.sines) * kappa + np.einsum("...jk,...jk->...j", self.mixed, off)
        np.einsum("...jj->...j", half)[...] = own
        return half + half.mT

    def residual(self, matrix: np.ndarray) -> np.ndarray:
        return self.apply(matrix) - self.d
