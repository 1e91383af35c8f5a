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


@dataclass(frozen=True)
class Registration:
    """Per observation, NaN where it lacks what is needed. Positions count from 0 here."""

    rotation: np.ndarray  # onto the mean of the core
    translation: np.ndarray
    base: np.ndarray  # the places of the anchors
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
    gathered = values[grid]
    gathered[grid == ABSENT] = np.nan
    return gathered


def register(
    centres: np.ndarray, grid: np.ndarray, weights: np.ndarray, chosen: list[int] | None
) -> Registration:
    """Superpose on the core, and find the base points at the `chosen` positions or good ones."""
    n, none = len(grid), np.zeros(0, dtype=int)
    coverage = (grid != ABSENT).mean(axis=0)
    common = np.flatnonzero((coverage > 0) & (coverage >= 0.75 * coverage.max()))
    if len(common) < 3:
        common = np.flatnonzero(coverage > 0.5 * coverage.max())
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
