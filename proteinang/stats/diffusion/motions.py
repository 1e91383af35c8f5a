"""The independent motions of a reversible linear process."""

from typing import NamedTuple

import numpy as np


class Motions(NamedTuple):
    """The solutions of Mv = value · Sv with VᵀSV = I, by rising value, over any leading axes.

    `vectors` is V, which takes angles to the motions' amplitudes; `shapes` is SV, the way back.
    """

    values: np.ndarray
    vectors: np.ndarray
    shapes: np.ndarray

    @classmethod
    def of(cls, cov: np.ndarray, matrix: np.ndarray) -> "Motions":
        root = np.linalg.cholesky(cov)
        inverse = np.linalg.inv(root)
        values, rotation = np.linalg.eigh(inverse @ matrix @ inverse.mT)
        return cls(values, inverse.mT @ rotation, root @ rotation)

    def operator(self, factors: np.ndarray) -> np.ndarray:
        """The matrix that multiplies each motion by its factor."""
        return (self.shapes * factors[..., None, :]) @ self.vectors.mT

    def covariance(self, variances: np.ndarray) -> np.ndarray:
        """The angles' covariance when the motions have these variances."""
        return (self.shapes * variances[..., None, :]) @ self.shapes.mT
