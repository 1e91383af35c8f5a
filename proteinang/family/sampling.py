"""Torsions drawn along the reference's chain, from the whole family or for its own sequence."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from proteinang.errors import UserError
from proteinang.family.chain.draws import draw_from_family
from proteinang.family.chain.model import FamilyChain
from proteinang.family.density.draws import draw_residue
from proteinang.family.format_1_draws import draw_format_1
from proteinang.family.model import FamilyModel
from proteinang.family.residue_kinds import residue_kinds
from proteinang.family.rotamers.wells import CHI
from proteinang.stats.angles import Seed, checked_count, wrap
from proteinang.stats.chain.relatives import Sequences

MOST_RESIDUES = 20_000_000  # over all draws, which bounds the memory


@dataclass(frozen=True)
class Conformations:
    """`angles` is (draws, residues, names) in radians; NaN if the family never showed the angle."""

    polymer: str
    residues: pl.DataFrame  # chain, resnum, icode, resname, position, linked
    template: np.ndarray  # (residues, 6, 3): the reference's atoms
    names: tuple[str, ...]
    angles: np.ndarray
    modes: np.ndarray  # (draws, residues), from 0; −1 for a residue in no mode
    # (draws, residues, 3) in radians, that place N, CA and C; the reference's where None or NaN
    bond_angles: np.ndarray | None = None

    def table(self) -> pl.DataFrame:
        """A row per draw and residue, in degrees."""
        draws, length = self.modes.shape
        degrees = np.degrees(self.angles).reshape(-1, len(self.names))
        return self.residues[np.tile(np.arange(length), draws)].select(
            pl.lit("sample").alias("structure"),
            pl.Series("model", np.repeat(np.arange(1, draws + 1, dtype=np.int32), length)),
            pl.exclude("position", "linked"),
            pl.lit(self.polymer).alias("polymer"),
            "position",
            pl.Series("mode", self.modes.ravel() + 1).replace(0, None),
            *(
                pl.Series(*column, nan_to_null=True)
                for column in zip(self.names, degrees.T, strict=True)
            ),
        )


def sample_torsions(
    model: FamilyModel, n: int, rng: Seed = None, *, own_sequence: bool = False
) -> Conformations:
    """Draw conformations of the reference's chain: its backbone and, for a protein, ω and χ.

    Parameters
    ----------
    model : a fitted family.
    n : the number of chains.
    rng : a NumPy generator or a seed.
    own_sequence : draw from the chain model's density for the reference's sequence, which favours
        its close relatives and is slower. Otherwise modes come in the family's proportions.

    Returns
    -------
    `Conformations`, whose `angles` are (n, residues, angles) in radians.
    """
    if not model.sampling:
        raise UserError("these structures are not one family, so there is no chain to sample")
    template = _modelled(model.sampling, model.modes.column)
    columns = template["position"] - 1
    if checked_count(n) * len(columns) > MOST_RESIDUES:
        raise UserError(
            f"{n:,} draws of {len(columns):,} residues are over the limit of {MOST_RESIDUES:,} "
            "residues; draw them in several runs with different seeds"
        )
    rng = np.random.default_rng(rng)
    names, bends = model.angle_names, None
    if not model.chain:
        if own_sequence:
            raise UserError("this model is too old to draw for one sequence; fit the family again")
        angles, modes = draw_format_1(model.modes, template, n, rng)
    elif own_sequence:
        angles = _draw_for_sequence(model, model.chain, _sequence(model, template), n, rng)
        modes = model.modes.assign(angles[..., : len(names)], columns).mode
    else:
        linked = template["linked"]
        angles, modes, bends = draw_from_family(model.chain, model.modes, columns, linked, n, rng)
        angles = angles[..., : len(names) + (model.polymer == "protein")]
    if model.polymer == "protein":
        chi = np.full((modes.size, len(CHI)), np.nan)
        if model.side_chains:
            codes = np.tile(template["code"], n)
            chi = model.side_chains.sample(codes, np.tile(columns, n), modes.ravel(), rng)
        angles = np.dstack([angles, chi.reshape(*modes.shape, len(CHI))])
        names = (*names, "omega", *CHI)

    kept = {
        name: template[name].tolist()
        for name in ("resnum", "icode", "resname", "position", "linked")
    }
    residues = pl.DataFrame({"chain": model.sampling["chain"], **kept}).cast({pl.Int64: pl.Int32})
    return Conformations(model.polymer, residues, template["backbone"], names, angles, modes, bends)


def _draw_for_sequence(
    model: FamilyModel, chain: FamilyChain, new: Sequences, n: int, rng: np.random.Generator
) -> np.ndarray:
    """Angles (n, length, p) in radians for the one chain `new`, and then ω for a protein."""
    residues = zip(new.column[0], new.kind[0], strict=True)
    alone = [draw_residue(model.density, model.tuning, *each, n, rng) for each in residues]
    drawn = chain.model.sample(new, np.stack(alone, axis=1), chain.fallback_odds, rng)
    if model.polymer != "protein":
        return drawn.theta
    # A peptide is cis as often as among the relatives that the residue follows. Its exact ω is the
    # heaviest one's if that agrees: a different relative's at every bond would only add noise.
    any_one, heaviest = (
        np.nan_to_num(np.where(each >= 0, chain.omega[each, new.column], np.nan), nan=np.pi)
        for each in (drawn.relative, drawn.heaviest)
    )
    omega = np.where(np.cos(any_one - heaviest) > 0, heaviest, any_one)
    return np.dstack([drawn.theta, np.where(new.linked, wrap(omega), np.nan)])


def _sequence(model: FamilyModel, template: dict[str, np.ndarray]) -> Sequences:
    kinds = residue_kinds(template["code"][None], model.residue_kinds)
    return Sequences(
        template["position"][None] - 1, kinds, template["linked"][None], np.full(1, -1)
    )


def _modelled(stored: dict[str, Any], columns: np.ndarray) -> dict[str, np.ndarray]:
    """The template as arrays, without the residues at which nothing was observed."""
    template = {name: np.array(values) for name, values in stored.items() if name != "chain"}
    template["backbone"] = np.array(stored["backbone"], float).reshape(-1, 6, 3)
    kept = np.isin(template["position"] - 1, columns)
    if not kept.any():
        raise UserError("no residue of the reference has a model; choose another reference")
    template["linked"] &= np.append(False, kept[:-1])
    return {name: values[kept] for name, values in template.items()}
