"""Bookstein-type coordinates of form: position and orientation removed, size and hand kept.

In d dimensions, d base points fix a right-handed frame: the first is the origin, the second lies
on the positive first axis, the third in the plane of the first two axes on the positive side of
the second, and so on.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from proteinang.errors import UserError

# A base point nearer than this to the span of those before it, relative to the base's size,
# leaves the frame to rounding error.
SMALLEST_RELATIVE_HEIGHT = 1e-7


def bookstein_axes(base: np.ndarray) -> np.ndarray:
    """Rotations (..., d, d) whose columns are the axes fixed by base points (..., d, d).

    The axes are NaN where a base point is missing or the base is degenerate.
    """
    edges = base[..., 1:, :] - base[..., :1, :]
    size = np.sqrt(np.einsum("...ij,...ij->...", edges, edges))
    axes: list[np.ndarray] = []
    for edge in np.moveaxis(edges, -2, 0):
        for axis in axes:
            edge = edge - np.einsum("...i,...i->...", edge, axis)[..., None] * axis
        height = np.sqrt(np.einsum("...i,...i->...", edge, edge))
        height = np.where(height > SMALLEST_RELATIVE_HEIGHT * size, height, np.nan)
        axes.append(edge / height[..., None])
    frame = np.stack([*axes, _last_axis(axes)], axis=-1)
    frame[np.isnan(height)] = np.nan
    return frame


def _last_axis(axes: list[np.ndarray]) -> np.ndarray:
    """The cross product of d − 1 vectors in d dimensions, by cofactors."""
    if len(axes) == 2:
        return np.cross(axes[0], axes[1])
    rows = np.nan_to_num(np.stack(axes, axis=-2))
    d = rows.shape[-1]
    cofactors = [(-1) ** (d - 1 + j) * np.linalg.det(np.delete(rows, j, -1)) for j in range(d)]
    return np.stack(cofactors, axis=-1)


def bookstein_coordinates(points: ArrayLike, base: Sequence[int] | None = None) -> np.ndarray:
    """Register configurations (..., n, d) on the d points indexed by `base` (default: the first).

    The result has the shape and the unit of `points`. It is unchanged by rotation and translation;
    a reflection changes the sign of the last coordinate. A configuration with a missing (NaN) base
    point gives NaN, and base points that fix no frame raise `UserError`.

    >>> bookstein_coordinates([[1, 1], [1, 3], [0, 1]]).round(6) + 0
    array([[0., 0.],
           [2., 0.],
           [0., 1.]])
    """
    points = np.asarray(points, dtype=float)
    if points.ndim < 2 or not 2 <= points.shape[-1] <= points.shape[-2]:
        raise UserError(f"points must have shape (..., n, d) with n ≥ d ≥ 2, not {points.shape}")
    n, d = points.shape[-2:]
    base = list(range(d) if base is None else base)
    if len(base) != d or not all(-n <= index < n for index in base):
        raise UserError(f"base must index {d} of the {n} points, not {base}")
    corners = points[..., base, :]
    axes = bookstein_axes(corners)
    degenerate = np.isnan(axes[..., 0, 0]) & ~np.isnan(corners).any(axis=(-2, -1))
    if degenerate.any():
        fault = {2: "coincide", 3: "are collinear"}.get(d, f"span under {d - 1} dimensions")
        where = f" in configuration {np.argwhere(degenerate)[0].tolist()}" * (points.ndim > 2)
        raise UserError(f"base points {base} {fault}{where}, so they fix no frame; choose others")
    return (points - corners[..., :1, :]) @ axes
