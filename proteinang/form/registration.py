"""A family's residues by observation and position, and the frames that its members share."""

from dataclasses import dataclass

import numpy as np

from proteinang.alignment.aligned import AlignedFamily
from proteinang.errors import UserError
from proteinang.form.anchors import choose_anchors
from proteinang.form.backbones import Backbones
from proteinang.geometry.bookstein import bookstein_axes
from proteinang.geometry.procrustes import superpose_on_core

ABSENT = -1
# The core is sought where at least this share of the best coverage is reached, so that nearly all
# members are superposed on the same residues. Fragments that hardly overlap get the lower share.
WELL_COVERED, HALF_COVERED = 0.75, 0.5


@dataclass(frozen=True)
class Registration:
    """How each observation is brought into the family's frames. It is NaN where atoms are lacking.

    Attributes
    ----------
    rotation, translation
        (observations, 3, 3) and (observations, 3): the motion onto the mean of the core.
    base
        (observations, 3, 3): the places of the three anchors, in Å.
    core, anchors
        Positions, from 0. They are empty if the members share too few.
    """

    rotation: np.ndarray
    translation: np.ndarray
    base: np.ndarray
    core: np.ndarray
    anchors: np.ndarray


def residue_grid(family: AlignedFamily, backbones: Backbones) -> np.ndarray:
    """Rows of `backbones` as (observations, positions), for reliable residues that have a place."""
    position = backbones.rows["position"].fill_null(0).to_numpy()
    reliable = backbones.rows["unreliable"].is_null().to_numpy()
    rows = np.flatnonzero((position > 0) & reliable & ~np.isnan(backbones.centres[:, 0]))
    grid = np.full((family.observations.height, family.positions.height), ABSENT, dtype=np.int32)
    grid[backbones.observation[rows], position[rows] - 1] = rows
    return grid


def gather(values: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Lay `values` (residues, …) out on a `residue_grid`, with NaN where a residue is absent."""
    gathered = values.take(grid, axis=0)
    gathered[grid == ABSENT] = np.nan
    return gathered


def register(
    centres: np.ndarray, grid: np.ndarray, weights: np.ndarray, chosen: list[int] | None
) -> Registration:
    """Superpose the observations on their core, and find the base points of the chain frame.

    Parameters
    ----------
    centres
        (residues, 3), in Å.
    grid
        Their `residue_grid`.
    weights
        (observations,).
    chosen
        The user's three anchors as positions from 1, or None to choose steady ones.
    """
    n, none = len(grid), np.zeros(0, dtype=int)
    coverage = (grid != ABSENT).mean(axis=0)
    common = np.flatnonzero((coverage > 0) & (coverage >= WELL_COVERED * coverage.max()))
    if len(common) < 3:
        common = np.flatnonzero(coverage > HALF_COVERED * coverage.max())
    rotation, translation = np.full((n, 3, 3), np.nan), np.full((n, 3), np.nan)
    core = anchors = none
    if len(common) >= 3:
        fit = superpose_on_core(gather(centres, grid[:, common]), weights)
        rotation, translation, core = fit.rotation, fit.translation, common[fit.core]
        best = choose_anchors(fit, coverage[common])
        anchors = none if best is None else common[best]
    if chosen:
        if max(chosen) > grid.shape[1]:
            raise UserError(f"form.anchors: the alignment has only {grid.shape[1]} positions")
        anchors = np.array(chosen) - 1
    base = gather(centres, grid[:, anchors]) if len(anchors) else np.full((n, 3, 3), np.nan)
    if chosen and np.isnan(bookstein_axes(base)).all():
        raise UserError(
            f"form.anchors: positions {chosen} fix no frame, since they are collinear or no member "
            "has all three"
        )
    return Registration(rotation, translation, base, core, anchors)
