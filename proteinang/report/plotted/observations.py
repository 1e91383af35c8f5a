"""The members' own angles, scores and states, as the report draws and lists them."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from proteinang.report.plotted.packing import evenly, packed_grid
from proteinang.report.results import Results
from proteinang.store.schemas.fit import ASSIGNMENTS, MEMBER_SCORES, OUTLIERS
from proteinang.store.schemas.switches import CONFORMERS, MEMBER_MAP, NO_CONFORMER

MOST_POINTS = 1000  # in one plot; more are slow to draw and show nothing new
MOST_ANGLES, MOST_SCORES = 1_600_000, 300_000  # these keep a report under 12 MB
MOST_NAMES = 40  # of the members in one state
P_VALUES = ("p", "p_side_chain", "p_shape")
OTHER_ANGLES = {"protein": ("chi1", "chi2"), "RNA": ("eta", "theta", "pucker_phase")}


def angles(results: Results) -> dict[str, Any]:
    """The plotted observations, and their angles in degrees at every position."""
    family = results.family
    names = [*results.angle_names, *OTHER_ANGLES[family.polymer]]
    most = int(np.clip(MOST_ANGLES // (family.positions.height * len(names)), 1, MOST_POINTS))
    shown = replace(family, observations=evenly(family.observations, most))
    return {
        "angles": names,
        "members": shown.observations["member"].to_list(),
        "models": shown.observations["model"].to_list(),
        "sequences": dict(
            zip(family.members, map("".join, family.sequences.tolist()), strict=True)
        ),
        "values": packed_grid(np.degrees(shown.angles(names))),
    }


def scores(results: Results) -> dict[str, Any]:
    """Ten times −log₁₀ of each kind of p of the most unusual members; the median over models."""
    names = [name for name in P_VALUES if results[OUTLIERS][name].count()]
    positions = results.family.positions.height
    members = results[MEMBER_SCORES].select("member").head(max(1, MOST_SCORES // positions))
    medians = (
        results[OUTLIERS]
        .drop_nulls("position")
        .join(members.with_row_index(), on="member")
        .group_by("index", "position")
        .agg(pl.col(*P_VALUES).median())
    )
    values = np.full((members.height, positions, len(names)), np.nan)
    for k, name in enumerate(names):
        values[medians["index"], medians["position"] - 1, k] = -10 * medians[name].log10()
    return {"members": members["member"].to_list(), "names": names, "values": packed_grid(values)}


def members_in_states(results: Results) -> pl.DataFrame:
    """For each mode and state, its first members (rows of `results.members`), and how many."""
    share = pl.col("share")
    return (
        results[ASSIGNMENTS]
        .join(results.members.select("member").with_row_index(), on="member", maintain_order="left")
        .sort(share, descending=True, maintain_order=True)
        .group_by("position", "kind", "state", maintain_order=True)
        .agg(
            members=pl.col("index").head(MOST_NAMES), shares=share.head(MOST_NAMES), total=pl.len()
        )
        .with_columns(pl.col("shares").list.eval(pl.element().round(3)))
    )


def conformers_by_observation(results: Results) -> pl.DataFrame:
    """A row per observation on the map, with `conformer_1`, `measure_1` and so on."""
    rows = evenly(results[MEMBER_MAP], 2 * MOST_POINTS)
    for (switch,), own in results[CONFORMERS].group_by("switch", maintain_order=True):
        named = own.select(
            "member", "model", pl.col("conformer", "measure").name.suffix(f"_{switch}")
        )
        rows = rows.join(named, on=["member", "model"], how="left", maintain_order="left")
    return rows


def members_by_switches(results: Results) -> pl.DataFrame:
    """A row per member and a column per switch: `A`, or `A 80%, B 20%` over several models."""
    placed = results[CONFORMERS].drop_nulls("conformer")
    if placed.is_empty():
        return placed
    share = 100 * pl.col("len") / pl.col("len").sum()
    parts = pl.format("{} {}%", "conformer", share.round().cast(pl.Int32))
    cells = (
        placed.group_by("member", "switch", "conformer")
        .len()
        .sort("switch", "len", "conformer", descending=[False, True, False])
        .group_by("member", switch=pl.format("switch {}", "switch"), maintain_order=True)
        .agg(
            cell=pl.when(pl.len() == 1).then(pl.first("conformer")).otherwise(parts.str.join(", "))
        )
        .pivot("switch", index="member", values="cell")
    )
    rows = results.members.select("member", "group").join(
        cells, on="member", how="left", maintain_order="left"
    )
    # The rare conformers come first, since they are the ones that a reader looks for.
    keys = [pl.when(pl.col(name) != NO_CONFORMER).then(name) for name in cells.columns[1:]]
    return rows.sort(keys, descending=True, nulls_last=True, maintain_order=True)
