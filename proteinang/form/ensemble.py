"""A family's backbones on one grid of observations and positions, superposed on their core."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from proteinang.alignment.aligned import AlignedFamily
from proteinang.form.backbones import Backbones
from proteinang.form.registration import (
    Registration,
    gather,
    register,
    residue_grid,
    with_coordinates,
)
from proteinang.geometry.rotations import move


@dataclass(frozen=True)
class Ensemble:
    """The observations of a family that have coordinates.

    Attributes
    ----------
    family
        The family, with only those observations. They carry their members' whole weight.
    backbones
        Their residues, a row each.
    grid
        (observations, positions): rows of `backbones`, or −1 where a residue is absent or
        unreliable.
    """

    family: AlignedFamily
    backbones: Backbones
    grid: np.ndarray

    @staticmethod
    def of(family: AlignedFamily) -> "Ensemble":
        """Read the coordinates of `family`, which may have been thinned."""
        family, backbones = with_coordinates(family, Backbones(family.backbone(), family.polymer))
        return Ensemble(family, backbones, residue_grid(family, backbones))

    @cached_property
    def places(self) -> np.ndarray:
        """Cα or C4′ atoms as deposited, (observations, positions, 3) in Å; NaN where absent."""
        return gather(self.backbones.centres, self.grid)

    @cached_property
    def registration(self) -> Registration:
        """The motions that bring each observation onto the family's steady core."""
        weights = self.family.observations["weight"].to_numpy()
        return register(self.backbones.centres, self.grid, weights, None)

    @cached_property
    def superposed(self) -> np.ndarray:
        """`places` after superposition; NaN for an observation that lacks the core."""
        return move(self.places, self.registration.rotation, self.registration.translation)

    def superposed_residues(self, chosen: Sequence[int] | np.ndarray) -> pl.DataFrame:
        """Every residue of the `chosen` rows of `family.observations`, after superposition.

        The columns are those of `AlignedFamily.backbone`. `backbone` holds x, y, z in Å of N, CA,
        C, O, CB (or P, O5′, C5′, C4′, C3′, O3′). Observations that lack the core are left out.
        """
        rotation, translation = self.registration.rotation, self.registration.translation
        owner = self.backbones.observation
        wanted = np.isin(owner, chosen) & ~np.isnan(translation[owner, 0])
        rows, owner = self.backbones.rows.filter(wanted), owner[wanted]
        atoms = rows["backbone"].to_numpy().reshape(-1, 6, 3)
        moved = move(atoms, rotation[owner], translation[owner])
        return rows.with_columns(backbone=pl.Series(moved.reshape(-1, 18)))
