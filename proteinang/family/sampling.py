"""Torsions drawn along the reference's chain, each residue given the one before it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from proteinang.errors import UserError
from proteinang.family.model import FamilyModel
from proteinang.stats.angles import Seed, checked_count, wrap
from proteinang.stats.linalg import diagonal, outer, symmetric_power
from proteinang.stats.robust.model import Modes
from proteinang.stats.wrapped_normal.inverse import inverse_sma_parameters

MOST_RESIDUES = 20_000_000  # over all draws; the table then takes about 2 GB
# Between neighbours; below 1, so that each keeps some noise of its own.
STRONGEST_CORRELATION = 0.98
INDEPENDENT_PAIRS = 0.5  # observations of independent modes, so no pair of modes is impossible
BALANCING_ROUNDS = 200  # at most; a few usually bring both margins within 0.01%


@dataclass(frozen=True)
class Conformations:
    """`angles` is (draws, residues, names) in radians; NaN if the family never showed the angle."""

    polymer: str
    residues: pl.DataFrame  # chain, resnum, icode, resname, position, linked
    template: np.ndarray  # (residues, 6, 3): the reference's atoms
    names: tuple[str, ...]
    angles: np.ndarray
    modes: np.ndarray  # (draws, residues), from 0

    def table(self) -> pl.DataFrame:
        """A row per draw and residue, in degrees."""
        draws, length = self.modes.shape
        degrees = np.degrees(self.angles).reshape(draws * length, -1)
        return self.residues[np.tile(np.arange(length), draws)].select(
            pl.lit("sample").alias("structure"),
            pl.Series("model", np.repeat(np.arange(1, draws + 1, dtype=np.int32), length)),
            pl.exclude("position", "linked"),
            pl.lit(self.polymer).alias("polymer"),
            "position",
            pl.Series("mode", self.modes.ravel() + 1),
            *(
                pl.Series(*column, nan_to_null=True)
                for column in zip(self.names, degrees.T, strict=True)
            ),
        )


def sample_torsions(model: FamilyModel, n: int, rng: Seed = None) -> Conformations:
    """Draw chains. Each position keeps its modes' populations, means and covariances.

    Parameters
    ----------
    model : a fitted family.
    n : the number of chains.
    rng : a NumPy generator or a seed.

    Returns
    -------
    `Conformations`, whose `angles` are (n, residues, angles) in radians.
    """
    if not model.sampling:
        raise UserError("these structures are not one family, so there is no chain to sample")
    template, modes = _modelled(model.sampling, model.modes.column), model.modes
    columns, linked = template["position"] - 1, template["linked"]
    if checked_count(n) * len(columns) > MOST_RESIDUES:
        raise UserError(
            f"{n:,} draws of {len(columns):,} residues are over the limit of {MOST_RESIDUES:,} "
            "residues; draw them in several runs with different seeds"
        )
    rng = np.random.default_rng(rng)
    first, end = (np.searchsorted(modes.column, columns, side) for side in ("left", "right"))
    populations = [modes.population[a:b] for a, b in zip(first, end, strict=True)]
    drawn = _draw_modes(populations, template["mode_pairs"], linked, n, rng)

    cov = _covariances(modes)
    spread = np.sqrt(diagonal(cov))
    root = symmetric_power(cov / outer(spread, spread), 0.5, 1e-6)
    whitening = np.linalg.inv(root[first])
    steps = np.roll(whitening, 1, axis=0) @ template["correlations"] @ whitening
    noise = _correlated_noise(steps * linked[:, None, None], n, rng)
    means, colouring = np.where(modes.observed, modes.mu, np.nan), spread[..., None] * root
    for own, rows in zip(noise, first[:, None] + drawn, strict=True):
        own[...] = wrap(means[rows] + np.einsum("nij,nj->ni", colouring[rows], own))
    angles, names = noise, model.angle_names
    if model.polymer == "protein":
        angles = np.dstack([angles, _draw_omega(template, drawn, rng)])
        names = (*names, "omega")

    kept = {
        name: template[name].tolist()
        for name in ("resnum", "icode", "resname", "position", "linked")
    }
    residues = pl.DataFrame({"chain": model.sampling["chain"], **kept}).cast({pl.Int64: pl.Int32})
    return Conformations(
        model.polymer, residues, template["backbone"], names, angles.swapaxes(0, 1), drawn.T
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


def _draw_modes(
    populations: list[np.ndarray],
    pairs: np.ndarray,
    linked: np.ndarray,
    n: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """A Markov chain (residues, n) over modes, so that neighbours switch together as observed."""
    drawn = np.zeros((len(populations), n), np.int8)
    for j, population in enumerate(populations):
        if len(population) == 1:
            continue
        chances = population / population.sum()
        if linked[j] and len(before := populations[j - 1]) > 1:
            joint = INDEPENDENT_PAIRS * outer(before / before.sum(), chances)
            seen = pairs[j, : len(before), : len(chances)]
            joint[: len(seen), : seen.shape[1]] += seen
            for _ in range(BALANCING_ROUNDS):  # until both margins are the fitted populations
                joint *= chances / joint.sum(axis=0)
                joint *= (before / before.sum() / joint.sum(axis=1))[:, None]
                if np.abs(joint.sum(axis=0) / chances - 1).max() < 1e-4:
                    break
            chances = (joint / joint.sum(axis=1, keepdims=True))[drawn[j - 1]]
        drawn[j] = (rng.random((n, 1)) > chances.cumsum(axis=-1)[..., :-1]).sum(axis=1)
    return drawn


def _covariances(modes: Modes) -> np.ndarray:
    """Each mode as a wrapped normal: by the inverse SMA, or from its curvature if that fails."""
    cov, found = inverse_sma_parameters(modes.kappa, modes.lam)
    return np.where(found[:, None, None], cov, modes.normal_covariance())


def _correlated_noise(steps: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Standard normal vectors (residues, n, p), with covariance `steps[j]` between j − 1 and j."""
    left, strength, right = np.linalg.svd(steps)
    strength = np.minimum(strength, STRONGEST_CORRELATION)[:, None, :]
    steps, fresh = left * strength @ right, right.mT * np.sqrt(1 - strength**2) @ right
    noise = rng.standard_normal((len(steps), n, steps.shape[-1])) @ fresh
    for j in range(1, len(steps)):
        noise[j] += noise[j - 1] @ steps[j]
    return noise


def _draw_omega(
    template: dict[str, np.ndarray], drawn: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Cis as often as in the drawn mode, and otherwise that mode's mean trans angle."""
    own = np.arange(len(drawn))[:, None], np.minimum(drawn, template["cis_share"].shape[1] - 1)
    is_cis = rng.random(drawn.shape) < template["cis_share"][own]
    omega = np.where(is_cis, 0, wrap(template["trans_omega"])[own])
    return np.where(template["linked"][:, None], omega, np.nan)
