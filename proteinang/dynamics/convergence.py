"""Has the simulation converged? A verdict for each group and position."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from proteinang.alignment.aligned import AlignedFamily
from proteinang.alignment.labels import with_residue_numbers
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
    family: AlignedFamily, theta: np.ndarray | None = None, names: Sequence[str] | None = None
) -> pl.DataFrame:
    """The rows of `convergence.tsv`; none unless the family is one simulated molecule.

    Parameters
    ----------
    theta : (observations, positions, angles) in radians, by default the modelled angles. Double an
        angle whose period is 180°.
    names : those angles' names.
    """
    if not (family.is_simulation and family.is_one_family):
        return CONVERGENCE.empty()
    theta = family.angles(names) if theta is None else theta
    labels, groups, tables = (
        pl.Series(names or family.angle_names),
        family.observations["group"],
        [],
    )
    for group in groups.unique().sort():
        inside = groups.eq_missing(group)
        own = family.where(inside)
        found = convergence(theta if inside.all() else theta[inside], own.units, own.weights)
        columns = {
            "position": family.positions["position"],
            "n_eff": np.fmin.reduce(found.n_eff, axis=1),
            "r_hat": np.fmax.reduce(found.r_hat, axis=1),
            "angle": labels.gather(np.nan_to_num(found.n_eff, nan=np.inf).argmin(axis=1)),
        }
        tables.append(
            pl.DataFrame(columns).with_columns(
                group=pl.lit(group, pl.String),
                replicas=own.units.count,
                frames=own.observations.select(pl.struct("replica", "frame").n_unique()).item(),
            )
        )
    r_hat, is_long = pl.col("r_hat"), pl.col("frames") >= FEWEST_FRAMES
    verdict = (
        pl.when(is_long, r_hat <= MOST_R_HAT, pl.col("n_eff") >= LEAST_N_EFF)
        .then(pl.lit(CONVERGED))
        .when(is_long | (r_hat > CLEAR_R_HAT))
        .then(pl.lit(NOT_CONVERGED))
        .otherwise(pl.lit(CANNOT_TELL))
    )
    table = pl.concat(tables).drop_nans("n_eff").with_columns(verdict=verdict)
    return with_residue_numbers(table, family.positions).select(list(CONVERGENCE.schema))


def describe_convergence(table: pl.DataFrame, positions: pl.DataFrame) -> dict[str, Any]:
    """For a stage's summary: `convergence` (a record per group), `methods` and `references`."""
    groups = []
    names = positions["label" if "label" in positions else "resnum"].cast(pl.String)
    for own in table.partition_by("group"):
        group, replicas, frames = own.select("group", "replicas", "frames").row(0)
        worst = own.filter(verdict=NOT_CONVERGED).sort("n_eff", "position")["position"]
        unknown = own.filter(verdict=CANNOT_TELL).height
        listed = ", ".join(names.gather(worst[:NAMED_RESIDUES] - 1).drop_nulls())
        listed += f" and {len(worst) - NAMED_RESIDUES} more" if len(worst) > NAMED_RESIDUES else ""
        sentences = []
        if len(worst):
            verb = "has" if len(worst) == 1 else "have"
            sentences.append(
                f"{len(worst)} of {own.height} positions {verb} not converged, the least sampled "
                f"first: {listed}."
            )
        if unknown:
            which = "the others have" if len(worst) else "the simulation has"
            sentences.append(f"{frames:,} frames are too few to tell whether {which} converged.")
        elif not len(worst):
            sentences.append(f"All {own.height} positions have converged.")
        if replicas == 1 and len(worst) + unknown < own.height:
            sentences.append("One replica cannot show a state that it never reached.")
        record = {"group": group, "replicas": replicas, "frames": frames, "positions": own.height}
        record |= {"not_converged": worst.to_list(), "cannot_tell": unknown}
        groups.append(record | {"sentence": " ".join(sentences)})
    method = (
        f"A position counted as converged if each of its torsions had an effective sample size of "
        f"at least {LEAST_N_EFF} and an R-hat over the halves of all replicas of at most "
        f"{MOST_R_HAT}."
    )
    return {
        "convergence": groups,
        "methods": [method] if groups else [],
        "references": ["gelman1992", "geyer1992"] if groups else [],
    }
