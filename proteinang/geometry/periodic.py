"""Molecules split by a periodic box."""

import numpy as np
from numpy.typing import NDArray

# In Å. Atoms listed one after another in a polymer are never further apart than this.
LONGEST_STEP = 10.0
# No simulation has a box this thin; programs write 0 or 1 when there is none.
THINNEST_BOX = 8.0


def box_vectors(lengths: NDArray, angles: NDArray) -> NDArray:
    """Edges as rows, (frames, 3, 3), from a, b, c and α, β, γ in degrees; a lies along x."""
    cos_alpha, cos_beta, cos_gamma = np.cos(np.radians(angles)).T
    edges = np.zeros((len(lengths), 3, 3))
    with np.errstate(all="ignore"):  # an impossible cell gives NaN, which counts as no box
        sin_gamma = np.sqrt(1 - cos_gamma**2)
        lean = (cos_alpha - cos_beta * cos_gamma) / sin_gamma
        edges[:, 0, 0] = 1
        edges[:, 1, 0], edges[:, 1, 1] = cos_gamma, sin_gamma
        edges[:, 2, 0], edges[:, 2, 1] = cos_beta, lean
        edges[:, 2, 2] = np.sqrt(1 - cos_beta**2 - lean**2)
        return edges * lengths[:, :, None]


def make_whole(xyz: NDArray, boxes: NDArray) -> NDArray[np.bool_]:
    """Rejoin chains in place, and return which steps from atom to atom remain too long.

    `xyz` is (3, atoms, frames), with atoms in their order along each chain; `boxes` is
    (frames, 3, 3). Only a step that is too long to be real is replaced by its nearest image, so a
    whole molecule is left alone even if it was rotated out of line with its box.
    """
    steps = xyz[:, 1:] - xyz[:, :-1]
    squares = np.einsum("ijk,ijk->jk", steps, steps)
    too_long = squares > LONGEST_STEP**2
    atom, frame = np.nonzero(squares > (THINNEST_BOX - 2) ** 2)
    if not len(atom):
        return too_long
    inverses, heights = _inverses_and_heights(boxes)
    # A step under half the box's least height is its own nearest image.
    wraps = (heights[frame] >= THINNEST_BOX) & (squares[atom, frame] > (heights[frame] / 2) ** 2)
    atom, frame = atom[wraps], frame[wraps]
    step = steps[:, atom, frame].T
    cells = np.einsum("ni,nij->nj", step, inverses[frame]).round()
    shift = np.einsum("ni,nij->nj", cells, boxes[frame])
    joins = np.square(step - shift).sum(axis=1) < np.minimum(LONGEST_STEP**2, squares[atom, frame])
    if joins.any():
        shifts = np.zeros_like(steps)
        shifts[:, atom[joins], frame[joins]] = shift[joins].T
        xyz[:, 1:] -= np.cumsum(shifts, axis=1)
        too_long[atom[joins], frame[joins]] = False
    return too_long


def _inverses_and_heights(boxes: NDArray) -> tuple[NDArray, NDArray]:
    """The least distance between opposite faces is NaN or 0 where there is no box."""
    with np.errstate(all="ignore"):
        normals = np.cross(boxes[:, [1, 2, 0]], boxes[:, [2, 0, 1]])
        reciprocal = normals / np.einsum("ni,ni->n", boxes[:, 0], normals[:, 0])[:, None, None]
        heights = np.einsum("nij,nij->ni", reciprocal, reciprocal).max(axis=1) ** -0.5
    return reciprocal.transpose(0, 2, 1), heights
