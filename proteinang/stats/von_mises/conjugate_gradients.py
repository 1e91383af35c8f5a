"""Wπ = d without forming W, which has (p(p + 1)/2)² entries.

The unknown is the symmetric matrix P = diag κ − Λ, and W is a function from such matrices to
such matrices.
"""

from collections.abc import Callable

import numpy as np

from proteinang.stats.von_mises.system import with_diagonal

Operator = Callable[[np.ndarray], np.ndarray]
MAX_ITERATIONS = 500


def precision_matrix(kappa: np.ndarray, lam: np.ndarray) -> np.ndarray:
    return with_diagonal(-lam, kappa)


def from_precision(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return matrix.diagonal().copy(), with_diagonal(-matrix, 0)


def lyapunov_solver(sines: np.ndarray, square_cosines: np.ndarray) -> Operator:
    """Solves CZG + GZC = R for G = E ssᵀ and C = diag E c²: W, if c were independent of s."""
    scale = 1 / np.sqrt(square_cosines)
    values, vectors = np.linalg.eigh(sines * np.outer(scale, scale))
    values = np.maximum(values, 1e-12 * values[-1])
    vectors, sums = vectors * scale[:, None], values[:, None] + values

    def solve(right: np.ndarray) -> np.ndarray:
        solution = vectors @ (vectors.T @ right @ vectors / sums) @ vectors.T
        return (solution + solution.T) / 2

    return solve


def conjugate_gradients(
    apply: Operator, precondition: Operator, right: np.ndarray, tolerance: float
) -> tuple[np.ndarray, bool]:
    """The solution, and whether its relative error in W's norm came below `tolerance`."""
    solution, residual = np.zeros_like(right), right.copy()
    direction = precondition(residual)
    size = first = np.vdot(residual, direction)
    for _ in range(MAX_ITERATIONS):
        if size <= tolerance**2 * first:
            return solution, True
        image = apply(direction)
        curvature = np.vdot(direction, image)
        if curvature <= 0:
            break
        solution += size / curvature * direction
        residual -= size / curvature * image
        preconditioned = precondition(residual)
        size, previous = np.vdot(residual, preconditioned), size
        direction = preconditioned + size / previous * direction
    return solution, False
