"""Bond, angle and torsion (BAT) coordinates along a chain of atoms, and the way back.

Atom i is placed by its distance from atom i−1, the angle (i−2, i−1, i) and the torsion
(i−3, i−2, i−1, i). Along N, CA, C the torsions that place N(j+1), CA(j+1) and C(j+1) are
therefore ψ(j), ω(j+1) and φ(j+1). Angles are in radians.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from proteinang.errors import UserError
from proteinang.geometry.bookstein import bookstein_axes
from proteinang.geometry.torsions import torsion_of_bonds

PIECE = 16384  # atoms; their intermediate arrays fit the processor's cache


class Bat(NamedTuple):
    """Arrays (..., n). The first 1, 2 and 3 atoms of a chain have no bond, angle and torsion."""

    bond: np.ndarray
    angle: np.ndarray
    torsion: np.ndarray


def bat_coordinates(atoms: ArrayLike, bonded: np.ndarray | None = None) -> Bat:
    """The bond length, bond angle and torsion that place each atom of a chain.

    Parameters
    ----------
    atoms
        Chains shaped (..., n, 3), with NaN for a missing atom.
    bonded
        Shaped (..., n). Where it is false, an atom is not bonded to the one before it and
        starts a chain afresh. By default all are bonded.

    Returns
    -------
    Arrays shaped (..., n): lengths in the unit of `atoms`, and angles in radians. They are NaN
    where they would use a missing atom or cross a break.

    Examples
    --------
    >>> bat = bat_coordinates([[2, 0, 0], [0, 0, 0], [0, 0, 1], [0, 1, 1]])
    >>> bat.bond.tolist(), np.degrees(bat.torsion).tolist()
    ([nan, 2.0, 1.0, 1.0], [nan, nan, nan, 90.0])
    """
    atoms = np.asarray(atoms)
    if atoms.ndim < 2 or atoms.shape[-1] != 3:
        raise UserError(f"atoms must have shape (..., n, 3), not {atoms.shape}")
    starts = np.zeros(atoms.shape[:-1], dtype=bool)
    if bonded is not None:
        starts |= ~np.asarray(bonded, dtype=bool)
    starts[..., :1] = True
    # All chains are walked as one, in pieces that fit the processor's cache.
    flat, flat_starts = atoms.reshape(-1, 3), starts.ravel()
    bat = np.full((3, len(flat)), np.nan)
    for first in range(0, len(flat), PIECE):
        piece = slice(first, first + PIECE + 3)
        _walk(flat[piece], flat_starts[piece], *bat[:, piece])
    return Bat(*bat.reshape(3, *atoms.shape[:-1]))


def _walk(
    atoms: np.ndarray, starts: np.ndarray, bond: np.ndarray, angle: np.ndarray, torsion: np.ndarray
) -> None:
    steps = np.diff(atoms.T.astype(float, order="C"))
    steps[:, starts[1:]] = np.nan
    bond[1:] = np.sqrt(np.einsum("in,in->n", steps, steps))
    with np.errstate(invalid="ignore"):  # atoms that coincide have no angle
        cosine = np.einsum("in,in->n", steps[:, :-1], steps[:, 1:]) / -(bond[1:-1] * bond[2:])
    angle[2:] = np.arccos(cosine.clip(-1, 1))
    torsion[3:] = torsion_of_bonds(steps[:, :-2], steps[:, 1:-1], steps[:, 2:])


def atoms_from_bat(
    bond: ArrayLike, angle: ArrayLike, torsion: ArrayLike, start: ArrayLike | None = None
) -> np.ndarray:
    """Rebuild unbroken chains from their BAT coordinates.

    Parameters
    ----------
    bond, angle, torsion
        Lengths and radians that broadcast to (..., n). Values that the first
        three atoms lack are ignored; any other NaN makes that atom and all later ones NaN.
    start
        The places of the first three atoms, shaped (..., 3, 3). Without it, the chain comes
        out in the Bookstein frame of those atoms.

    Returns
    -------
    Coordinates shaped (..., n, 3), in the unit of `bond`.

    Examples
    --------
    >>> atoms = np.array([[2, 0, 0], [0, 0, 0], [0, 0, 1], [0, 1, 1]])
    >>> np.allclose(atoms_from_bat(*bat_coordinates(atoms), start=atoms[:3]), atoms)
    True
    """
    bond, angle, torsion = (np.array(a, float) for a in np.broadcast_arrays(bond, angle, torsion))
    bond[..., :1], angle[..., :2], torsion[..., :3] = 0, np.pi, 0
    # Each step twists about the last bond (x), bends about z, and moves along the new bond.
    ca, sa, ct, st = np.cos(angle), np.sin(angle), np.cos(torsion), np.sin(torsion)
    steps = np.zeros((*bond.shape, 4, 4))
    steps[..., :3, 0] = np.stack([-ca, sa * ct, sa * st], axis=-1)
    steps[..., :3, 1] = np.stack([-sa, -ca * ct, -ca * st], axis=-1)
    steps[..., 1, 2], steps[..., 2, 2], steps[..., 3, 3] = -st, ct, 1
    steps[..., :3, 3] = bond[..., None] * steps[..., :3, 0]
    _accumulate(steps)
    atoms = steps[..., :3, 3].copy()
    if start is None:
        return atoms
    start = np.asarray(start, dtype=float)
    return atoms @ bookstein_axes(start).mT + start[..., :1, :]


def _accumulate(motions: np.ndarray) -> None:
    """Replace matrices (..., n, 4, 4) by their running products, in log n whole-array steps."""
    n = motions.shape[-3]
    if n > 1:
        odd, even = motions[..., 1::2, :, :], motions[..., 2::2, :, :]
        odd[...] = motions[..., : n - 1 : 2, :, :] @ odd
        _accumulate(odd)
        even[...] = motions[..., 1 : n - 1 : 2, :, :] @ even
