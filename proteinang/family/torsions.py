"""A family's residues as the fit sees them: angles, weights, units and classes."""

from dataclasses import dataclass

import numpy as np

from proteinang.alignment.aligned import AlignedFamily
from proteinang.errors import UserError
from proteinang.family.residue_kinds import KINDS, residue_kinds
from proteinang.stats.robust.sample import ColumnSample


@dataclass(frozen=True)
class Torsions(ColumnSample):
    """The residues that have a modelled angle. Their clusters are what is held out together."""

    kind: np.ndarray  # (N,), each residue's class: an index into the polymer's `KINDS`
    n_kinds: int


def family_torsions(family: AlignedFamily) -> Torsions:
    """The sample that the fit stage gives to `fit_modes` and the other estimators.

    Parameters
    ----------
    family : an aligned family, from `load_family`.

    Returns
    -------
    `Torsions`, with a row for each of the N residues that have a modelled angle: `theta` (N, p) in
    radians with NaN for a missing angle, and (N,) its `column`, `observation`, `weight`, `cluster`
    and `kind`. A family with no such residue raises `UserError`.
    """
    fold, weight, member = (
        family.observations[name].to_numpy() for name in ("fold", "weight", "member_index")
    )
    if family.is_simulation:
        # Frames forget their place within a mode sooner than they change mode, so they say more
        # about its shape than their effective number does. Errors do not rest on this.
        weight = weight / np.sqrt(weight.mean())
    sample, kinds = ColumnSample.of(family.angles(), weight, fold), KINDS[family.polymer]
    if not len(sample):
        raise UserError(
            f"{family.folder.name}: no residue has a usable {' or '.join(family.angle_names)}; "
            "backbone atoms are missing, unobserved or of low confidence"
        )
    kind = residue_kinds(family.sequences, kinds)[member[sample.observation], sample.column]
    return Torsions(**vars(sample), kind=kind, n_kinds=len(kinds))
