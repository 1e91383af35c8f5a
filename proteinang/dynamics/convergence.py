"""Has the simulation converged? A verdict for each group and position."""

from typing import Any

import numpy as np
import polars as pl

from proteinang.alignment.aligned import AlignedFamily
from proteinang.alignment.labels import with_residue_numbers
from proteinang.family.rotamers.states import INNER_CHI
from proteinang.family.rotamers.wells import Wells, residue_types
from proteinang.stats.convergence import convergence
from proteinang.store.schemas.convergence import (
    CANNOT_TELL,
    CONVERGED,
    CONVERGENCE,
    NOT_CONVERGED,
)

# Halves differ this much if each holds only five independent frames. It is the usual threshold.
MOST_R_HAT = 1.1
LEAST_N_EFF = 100  # which gives a population to about ±10%
CLEAR_R_HAT = 1.5  # too large for chance, even among a few dozen frames
FEWEST_FRAMES = 200  # with fewer, even independent frames might not reach `LEAST_N_EFF`
NAMED_RESIDUES = 8


def convergence_table(
    family: AlignedFamily, theta: np.ndarray | None = None, chi: np.ndarray | None = None
) -> pl.DataFrame:
    """The rows of `convergence.tsv`; none unless the family is one simulated molecule.

    Side chains have a verdict of their own, so that slow rotamers do not hide the backbone's.

    Parameters
    ----------
    theta, chi : (observations, positions, angles) the modelled angles, and χ1 and χ2, in radians.
        Both are read unless `theta` is given. Then `family.positions` may be any of the columns.
    """
    if not (family.is_simulation and family.is_one_family):
        return CONVERGENCE.empty()
    if theta is None:
        theta, chi = family.angles(), family.angles(INNER_CHI)
    folded = np.full((*theta.shape[:2], 1), np.nan, np.float32)
    if chi is not None and family.polymer == "protein":
        types = residue_types(family.sequences[:, family.positions["position"] - 1])
        folded = Wells.of(flips=True).fold(types[family.observations["member_index"]], chi)
    angles = {"": theta, "_side_chain": folded}
    groups, tables = family.observations["group"], []
    for group in groups.unique().sort():
        inside = groups.eq_missing(group)
        own = family.where(inside)
        table = family.positions.select(
            "position",
            group=pl.lit(group, pl.String),
            replicas=own.units.count,
            frames=own.observations.select(pl.struct("replica", "frame").n_unique()).item(),
        )
        for suffix, values in angles.items():
            found = convergence(values if inside.all() else values[inside], own.units, own.weights)
            n_eff = pl.Series(f"n_eff{suffix}", np.fmin.reduce(found.n_eff, axis=1)).fill_nan(None)
            r_hat = pl.Series(f"r_hat{suffix}", np.fmax.reduce(found.r_hat, axis=1)).fill_nan(None)
            table = table.with_columns(n_eff, r_hat).with_columns(_verdict(suffix))
            if not suffix:
                worst = np.nan_to_num(found.n_eff, nan=np.inf).argmin(axis=1)
                table = table.with_columns(angle=pl.Series(family.angle_names).gather(worst))
        tables.append(table.drop_nulls("n_eff"))
    table = with_residue_numbers(pl.concat(tables), family.positions)
    return table.select(list(CONVERGENCE.schema))


def _verdict(suffix: str) -> pl.Expr:
    n_eff, r_hat = pl.col(f"n_eff{suffix}"), pl.col(f"r_hat{suffix}")
    is_long = pl.col("frames") >= FEWEST_FRAMES
    return (
        pl.when(n_eff.is_null())
        .then(None)
        .when(is_long, r_hat <= MOST_R_HAT, n_eff >= LEAST_N_EFF)
        .then(pl.lit(CONVERGED))
        .when(is_long | (r_hat > CLEAR_R_HAT))
        .then(pl.lit(NOT_CONVERGED))
        .otherwise(pl.lit(CANNOT_TELL))
        .alias(f"verdict{suffix}")
    )


def describe_convergence(table: pl.DataFrame, positions: pl.DataFrame) -> dict[str, Any]:
    """For a stage's summary: `convergence` (a record per group), `methods` and `references`."""
    groups = [_describe_group(own, positions["label"]) for own in table.partition_by("group")]
    method = (
        "A position counted as converged if each of its torsions had an effective sample size of "
        f"at least {LEAST_N_EFF} and an R-hat over the halves of all replicas of at most "
        f"{MOST_R_HAT}."
    )
    return {
        "convergence": groups,
        "methods": [method] if groups else [],
        "references": ["gelman1992", "geyer1992"] if groups else [],
    }


def _describe_group(rows: pl.DataFrame, labels: pl.Series) -> dict[str, Any]:
    group, replicas, frames = rows.select("group", "replicas", "frames").row(0)
    record = {"group": group, "replicas": replicas, "frames": frames, "positions": rows.height}
    sentences = []
    for suffix, noun in ("", "positions"), ("_side_chain", "side chains"):
        slow = rows.filter(pl.col(f"verdict{suffix}") == NOT_CONVERGED)
        worst = slow.sort(f"n_eff{suffix}", "position")["position"]
        record[f"not_converged{suffix}"] = worst.to_list()
        listed = ", ".join(labels.gather(worst[:NAMED_RESIDUES] - 1))
        listed += f" and {len(worst) - NAMED_RESIDUES} more" if len(worst) > NAMED_RESIDUES else ""
        if len(worst):
            sentences.append(
                f"{len(worst)} of {rows[f'verdict{suffix}'].count()} {noun} "
                f"{'has' if len(worst) == 1 else 'have'} not converged, the least sampled first: "
                f"{listed}."
            )
    converged, unknown = (rows.filter(verdict=each).height for each in (CONVERGED, CANNOT_TELL))
    if converged == rows.height:
        sentences.insert(0, f"The backbone has converged at all {rows.height} positions.")
    if unknown:
        which = "the others have" if sentences else "the simulation has"
        sentences.append(f"{frames:,} frames are too few to tell whether {which} converged.")
    if converged and replicas == 1:
        sentences.append("One replica cannot show a state that it never reached.")
    return record | {"cannot_tell": unknown, "sentence": " ".join(sentences)}
