"""Newton's method for a stack of starting points, safe where the objective is not concave."""

from collections.abc import Callable

import numpy as np

Derivatives = tuple[np.ndarray, np.ndarray, np.ndarray]  # value, gradient, minus the Hessian
SHORTEST = 1e-4


def ascent_steps(gradient: np.ndarray, information: np.ndarray) -> np.ndarray:
    scale = 1 / np.sqrt(np.abs(np.diagonal(information, axis1=1, axis2=2)) + 1e-30)
    values, vectors = np.linalg.eigh(information * scale[:, :, None] * scale[:, None, :])
    along = np.einsum("bjk,bj->bk", vectors, gradient * scale) / np.maximum(np.abs(values), 1e-12)
    return scale * np.einsum("bjk,bk->bj", vectors, along)


def maximise(
    derivatives: Callable[[np.ndarray], Derivatives],
    starts: np.ndarray,
    tolerance: float,
    steps: int = 100,
) -> tuple[np.ndarray, bool]:
    """The best point reached from `starts` (B, k), and whether it is a maximum.

    A climb ends when a full step would gain under `tolerance`. The value −∞ forbids a point.
    """
    points = starts.copy()
    values, gradients, information = derivatives(points)
    lengths = np.where(np.isfinite(values), 1.0, 0.0)
    converged = np.zeros(len(points), dtype=bool)
    for _ in range(steps):
        active = np.flatnonzero(~converged & (lengths > SHORTEST))
        moves = ascent_steps(gradients[active], information[active])
        done = (moves * gradients[active]).sum(axis=1) < 2 * tolerance
        points[active[done]] += moves[done]
        converged[active[done]] = True
        active, moves = active[~done], moves[~done]
        if not len(active):
            break
        trials = points[active] + lengths[active, None] * moves
        found = derivatives(trials)
        better = found[0] > values[active]
        for kept, new in zip(
            (points, values, gradients, information), (trials, *found), strict=True
        ):
            kept[active[better]] = new[better]
        lengths[active] = np.where(better, np.minimum(3 * lengths[active], 1), lengths[active] / 4)
    best = np.argmax(values + 2 * tolerance * converged)
    return points[best], bool(converged[best])
