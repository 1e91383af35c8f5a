"""The divergence clock: how torsions drift and jump as sequences grow apart."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from proteinang.alignment.aligned import AlignedFamily
from proteinang.alignment.units.proteins import SAME_PROTEIN
from proteinang.dynamics.homologues import FEWEST_RESIDUES, compared_pairs, distinct_homologues
from proteinang.dynamics.rows import Findings, NoClock, bounded, matrix_rows
from proteinang.stats.diffusion.jump_fitting import JumpFit, fit_jumps
from proteinang.stats.diffusion.jumps import Basins
from proteinang.store.schemas.diffuse import DIFFUSION, DIVERGENCE

RATES = ("drift", "jump")
FEWEST_AT_POSITION = 4  # with fewer homologues, a position's rates are just the prior's


def add_homologue_rates(
    findings: Findings, family: AlignedFamily, fewest: int, most: int
) -> dict[str, Any]:
    """Returns what `score` needs to condition on a homologue."""
    if not family.is_one_family:
        raise NoClock("These members are not one family, so divergence is no clock for them.")
    members, angles = homologue_angles(family, fewest, most)
    pairs, times = compared_pairs(family.sequences[members])
    complete = np.isfinite(angles).all(axis=2)
    if (complete[pairs[:, 0]] & complete[pairs[:, 1]]).any(axis=1).sum() < len(members):
        raise NoClock("The homologues share too few residues for the divergence clock.")
    basins = Basins.fit(angles[complete])
    fit = fit_jumps(basins, angles, pairs, times)

    _add_basins(findings, basins, fit, family.angle_names)
    _add_positions(findings, fit, complete.sum(axis=0))
    summary = findings.summary["divergence"] = _summary(fit, len(members), times)
    findings.notes += _notes(summary)
    findings.methods.append(
        f"Rates of drift and of jumps per unit of −log(sequence identity) were fitted to "
        f"{len(times):,} pairs of {len(members)} homologues, with a jackknife over the homologues."
    )
    findings.references.append("garciaportugues2019")
    return {
        "basins": basins.to_dict(),
        "rates": np.exp(fit.positions.logs).tolist(),
        "range": summary["range"],
    }


def homologue_angles(family: AlignedFamily, fewest: int, most: int) -> tuple[np.ndarray, ...]:
    """The distinct homologues, and the angles of the first model of each."""
    members = distinct_homologues(family, most)
    if len(members) < fewest:
        raise NoClock(
            f"The divergence clock needs {fewest} entries of {FEWEST_RESIDUES} or more residues "
            f"that are all under {SAME_PROTEIN:.0%} identical, and this family has {len(members)}."
        )
    index = pl.col("member_index")
    first = family.observations.filter(index.is_first_distinct(), index.is_in(members.tolist()))
    return members, replace(family, observations=first).angles()


def _add_basins(findings: Findings, basins: Basins, fit: JumpFit, names: tuple[str, ...]) -> None:
    """Within basin k the process is the wrapped-normal diffusion with A = aI and Σ = 2aS_k."""
    rate = np.exp(fit.family.logs[0, 0])
    limits = np.reshape([end[0, 0] for end in fit.family.interval()], (2, 1, 1, 1))
    identity = np.broadcast_to(np.eye(len(names)), basins.cov.shape)
    matrices = {"cov": basins.cov}
    for name, unit in ("drift", identity), ("diffusion", 2 * basins.cov):
        low, high = np.sort(limits * unit, axis=0)
        matrices |= bounded(name, rate * unit, (low, high))
    labels = {"component": np.arange(len(basins.mu)) + 1, "population": basins.weights}
    rows = matrix_rows(names, basins.mu, matrices, labels)
    findings.add(DIFFUSION, rows | {"status": "fitted", "method": "inverse SMA"})


def _add_positions(findings: Findings, fit: JumpFit, counts: np.ndarray) -> None:
    known = np.where(counts >= FEWEST_AT_POSITION, 1, np.nan)[:, None]
    rates, usual = np.exp(fit.positions.logs) * known, np.exp(fit.family.logs[0])
    low, high = (end * known for end in fit.positions.interval())
    verdicts = np.array([None, "faster", "slower"])[(low > usual) + 2 * (high < usual)]
    rows: dict[str, Any] = {"position": np.arange(len(counts)) + 1, "n": counts}
    for j, name in enumerate(RATES):
        rows |= bounded(name, rates[:, j], (low[:, j], high[:, j]))
        rows[f"{name}_verdict"] = verdicts[:, j]
    findings.add(DIVERGENCE, rows)


def _summary(fit: JumpFit, homologues: int, times: np.ndarray) -> dict[str, Any]:
    rates = np.concatenate([np.exp(fit.family.logs), *fit.family.interval()]).T.tolist()
    gain = [fit.gain, fit.gain - fit.gain_margin, fit.gain + fit.gain_margin]
    return {
        "homologues": homologues,
        "pairs": len(times),
        "range": [float(times.min()), float(times.max())],
        **{
            name: dict(zip(("value", "low", "high"), values, strict=True))
            for name, values in zip((*RATES, "gain"), (*rates, gain), strict=True)
        },
        "held_out": fit.held_out,
    }


def _notes(summary: dict[str, Any]) -> list[str]:
    closest, farthest = np.exp(-np.array(summary["range"]))
    gain = summary["gain"]
    meaning = (
        "That is no clear gain: the rates say how much homologues differ, not that they differ "
        "more as sequences diverge."
    )
    return [
        f"The clock is sequence divergence, −log(identity), over {summary['pairs']:,} pairs of "
        f"{summary['homologues']} distinct homologues. The rates hold between {farthest:.0%} and "
        f"{closest:.0%} identity only. Intervals allow for pairs that share a member, but not for "
        "the family's tree or for the choice of basins, against whose widths drift is measured.",
        f"Knowing the divergence changes held-out prediction by {gain['value']:+.3f} nats per "
        f"residue ({gain['low']:+.3f} to {gain['high']:+.3f})."
        + (f" {meaning}" if gain["low"] <= 0 else ""),
    ]
