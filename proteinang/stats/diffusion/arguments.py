"""Checks on what users pass to the diffusions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from proteinang.errors import UserError
from proteinang.stats.angles import as_numbers, as_points, checked_root, checked_symmetric


def as_replicas(given: Any, ndim: int) -> list:
    """A list of replicas, from such a list or from one replica. Each has `ndim` dimensions."""
    is_list = isinstance(given, list | tuple) and given and np.ndim(given[0]) == ndim
    return list(given) if is_list else [given]


def complete_points(theta: ArrayLike, p: int, name: str) -> np.ndarray:
    points = as_numbers(theta, name)
    # With one angle, [x] is one point, as [x, y] is with two.
    points = points if points.shape == (p,) else as_points(points, p, name)
    if not np.isfinite(points).all():
        raise UserError(f"{name} must be finite: a diffusion needs every angle")
    return points


def checked_diffusion_matrix(matrix: ArrayLike, p: int) -> np.ndarray:
    matrix = checked_symmetric(matrix, "diffusion_matrix", p)
    checked_root(matrix, "diffusion_matrix")
    return matrix


def checked_time(time: float, name: str) -> float:
    value = as_numbers(time, name)
    if value.size != 1 or not 0 < value.item() < np.inf:
        raise UserError(f"{name} must be one positive number, not {time!r}")
    return value.item()


def checked_steps(n_steps: int, substeps: int) -> None:
    for name, count, least in ("n_steps", n_steps, 0), ("substeps", substeps, 1):
        if not isinstance(count, int | np.integer) or count < least:
            raise UserError(f"{name} must be a whole number from {least}, not {count!r}")
