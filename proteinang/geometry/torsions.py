"""Torsion angles and sugar puckers, in radians."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating]


def dihedral(a: ArrayLike, b: ArrayLike, c: ArrayLike, d: ArrayLike) -> Floats:
    """The torsion a–b–c–d, with the IUPAC sign.

    Parameters
    ----------
    a, b, c, d
        Points shaped (..., 3), in any one unit of length.

    Returns
    -------
    Radians in [−π, π], shaped (...). NaN where a point is NaN or three successive points lie
    exactly on a line.

    Examples
    --------
    >>> float(np.degrees(dihedral([1, 0, 0], [0, 0, 0], [0, 0, 1], [0, 1, 1])))
    90.0
    """
    bonds = np.subtract(b, a), np.subtract(c, b), np.subtract(d, c)
    return torsion_of_bonds(*(np.moveaxis(bond, -1, 0) for bond in bonds))


def torsion_of_bonds(first: Floats, middle: Floats, last: Floats) -> Floats:
    """The torsion about `middle` of three successive bond vectors shaped (3, ...).

    atan2(|b₂| b₁·(b₂×b₃), (b₁×b₂)·(b₂×b₃)), which keeps its precision near 0 and π
    (Blondel and Karplus 1996).
    """
    near, far = _cross(first, middle), _cross(middle, last)
    sine = np.sqrt(_dot(middle, middle)) * _dot(first, far)
    cosine = _dot(near, far)
    return np.where((sine == 0) & (cosine == 0), np.nan, np.arctan2(sine, cosine))


def pseudorotation(nu: Floats) -> tuple[Floats, Floats]:
    """A five-membered ring's pucker phase and amplitude from its torsions ν₀…ν₄, shaped (5, ...).

    tan P = (ν₄ + ν₁ − ν₃ − ν₀) / (2 ν₂ (sin 36° + sin 72°)) and amplitude = ν₂ / cos P
    (Altona and Sundaralingam 1972). The hypotenuse is that amplitude without its pole at 90°.
    """
    sine = (nu[4] + nu[1] - nu[3] - nu[0]) / float(2 * np.sin(np.radians([36, 72])).sum())
    return np.arctan2(sine, nu[2]), np.hypot(sine, nu[2])


# By component, these are several times faster than np.cross and a sum over a short last axis.
def _cross(u: Floats, v: Floats) -> tuple[Floats, ...]:
    return u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]


def _dot(u: Floats | tuple[Floats, ...], v: Floats | tuple[Floats, ...]) -> Floats:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]
