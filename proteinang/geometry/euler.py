"""Euler angles and their Haar densities, after Khatri and Mardia (1977).

On SO(p), H = H(p) … H(2) with H(j) = H[j−1,j] … H[1,j], where H[i,j] turns axis i towards axis j
by θ[i,j]. The angles are listed as θ12, θ13, θ23, θ14, …; those with j = i + 1 lie in [−π, π] and
the others in [−π/2, π/2].

The standard angles of three dimensions are (α, β, γ): turn the axes about z by β, about the new y
by α, and about the new z by γ, with α in [0, π] and β, γ in [0, 2π].

At gimbal lock only a sum or difference of angles is fixed, and the first one found is set to 0.
"""

from math import isqrt, lgamma

import numpy as np
from numpy.typing import ArrayLike

from proteinang.errors import UserError
from proteinang.geometry.rotations import as_rotations, rotate_plane

LOCKED = 1e-14  # a sine and cosine that are both smaller are rounding error, and fix no angle


def _planes(p: int) -> list[tuple[int, int]]:
    return [(i, j) for j in range(p) for i in range(j)]


def _dimension(angles: np.ndarray) -> int:
    count = angles.shape[-1] if angles.ndim else 0
    p = (1 + isqrt(1 + 8 * count)) // 2
    if p < 2 or p * (p - 1) // 2 != count:
        raise UserError(f"SO(p) has p(p − 1)/2 Euler angles (1, 3, 6, 10, …), not {count}")
    return p


def _standard(angles: ArrayLike) -> np.ndarray:
    angles = np.asarray(angles, dtype=float)
    if _dimension(angles) != 3:
        raise UserError(f"the standard Euler angles are three, not {angles.shape[-1]}")
    return np.moveaxis(angles, -1, 0)


def _azimuth(sine: np.ndarray, cosine: np.ndarray) -> np.ndarray:
    return np.where(np.hypot(sine, cosine) > LOCKED, np.arctan2(sine, cosine), 0.0)


def rotation_from_euler(angles: ArrayLike) -> np.ndarray:
    """Rotations (..., p, p) from Euler `angles` (..., p(p − 1)/2) in radians.

    >>> euler_angles(rotation_from_euler([0.1, 0.2, 0.3])).round(6).tolist()
    [0.1, 0.2, 0.3]
    """
    angles = np.asarray(angles, dtype=float)
    p = _dimension(angles)
    rotations = np.tile(np.eye(p), (*angles.shape[:-1], 1, 1))
    for index, (i, j) in enumerate(_planes(p)):
        rotate_plane(rotations, i, j, angles[..., index])
    return rotations


def euler_angles(rotations: ArrayLike) -> np.ndarray:
    """The Euler angles (..., p(p − 1)/2) in radians of `rotations` (..., p, p)."""
    # Undoing one plane at a time lets later angles absorb the error of one near gimbal lock.
    rest, angles = as_rotations(rotations).copy(), []
    for i, j in reversed(_planes(rest.shape[-1])):
        cosine = rest[..., j, j] if j == i + 1 else np.abs(rest[..., j, j])
        angles.append(_azimuth(-rest[..., i, j], cosine))
        rotate_plane(rest, i, j, -angles[-1])
    return np.stack(angles[::-1], axis=-1)


def haar_density(angles: ArrayLike) -> np.ndarray:
    """The density (...) of a uniform rotation's Euler `angles` (..., p(p − 1)/2), in radians.

    It is Π cos^(j−i−1) θ[i,j] divided by the volume of SO(p).
    """
    angles = np.asarray(angles, dtype=float)
    p = _dimension(angles)
    powers = np.array([j - i - 1 for i, j in _planes(p)])
    log_volume = sum(np.log(2) + j / 2 * np.log(np.pi) - lgamma(j / 2) for j in range(2, p + 1))
    return np.prod(np.abs(np.cos(angles)) ** powers, axis=-1) * np.exp(-log_volume)


def rotation_from_standard_euler(angles: ArrayLike) -> np.ndarray:
    """Rotations (..., 3, 3) from the `angles` α, β, γ (..., 3) in radians."""
    alpha, beta, gamma = _standard(angles)
    rotations = np.tile(np.eye(3), (*alpha.shape, 1, 1))
    rotate_plane(rotations, 1, 0, beta)
    rotate_plane(rotations, 0, 2, alpha)
    rotate_plane(rotations, 1, 0, gamma)
    return rotations


def standard_euler_angles(rotations: ArrayLike) -> np.ndarray:
    """The angles α, β, γ (..., 3) in radians of `rotations` (..., 3, 3)."""
    rest = as_rotations(rotations).copy()
    if rest.shape[-1] != 3:
        raise UserError("the standard Euler angles are for rotations in three dimensions")
    gamma = _azimuth(rest[..., 1, 2], -rest[..., 0, 2])
    rotate_plane(rest, 1, 0, -gamma)
    alpha = np.arctan2(np.abs(rest[..., 0, 2]), rest[..., 2, 2])
    beta = np.arctan2(-rest[..., 1, 0], rest[..., 1, 1])
    return np.stack([alpha, beta % (2 * np.pi), gamma % (2 * np.pi)], axis=-1)


def standard_haar_density(angles: ArrayLike) -> np.ndarray:
    """The density (...) of a uniform rotation's `angles` α, β, γ (..., 3): sin α / 8π²."""
    return np.abs(np.sin(_standard(angles)[0])) / (8 * np.pi**2)
