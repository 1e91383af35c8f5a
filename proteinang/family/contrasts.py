"""What differs between groups of members, position by position."""

from itertools import combinations

import numpy as np
import polars as pl

from proteinang.family.discovery import SIGNIFICANT, q_values
from proteinang.family.permutation import Cells, permutation_test
from proteinang.stats.angles import sin_cos
from proteinang.stats.uncertainty import cluster_sums
from proteinang.store.schemas.comparisons import CONTRASTS

MOST_PAIRED_GROUPS = 6
MOST_GROUPS = 20
OTHERS = "(others)"


def contrast_table(
    theta: np.ndarray, names: list[str], observations: pl.DataFrame, positions: pl.DataFrame
) -> tuple[pl.DataFrame, list[str]]:
    """Contrasts of angles (observations, positions, names) between groups, and notes.

    `observations` has the columns group, unit and weight, and `positions` has position, resnum
    and icode.
    """
    group = observations["group"]
    sizes = observations.drop_nulls("group").group_by("group").agg(pl.col("unit").n_unique())
    groups = sorted(sizes.sort("unit", "group", descending=[True, False])["group"][:MOST_GROUPS])
    if len(groups) < 2:
        alone = [f"There is only one group, '{name}', so nothing is contrasted." for name in groups]
        return CONTRASTS.empty(), alone
    notes, pairs = [], list(combinations(groups, 2))
    if len(groups) > MOST_PAIRED_GROUPS:
        pairs = [(name, OTHERS) for name in groups]
        notes.append(f"Each of the {len(groups)} largest groups is contrasted with all the others.")

    tables = []
    for first, second in pairs:
        used = group.is_not_null() & (group.is_in([first, second]) | (second == OTHERS))
        cells = _group_cells(theta[used.to_numpy()], observations.filter(used), first)
        test = permutation_test(cells)
        floor = test.floor * len(pairs)
        tables.append(
            positions.select("position", "resnum", "icode")
            .with_columns(
                group_1=pl.lit(first),
                group_2=pl.lit(second),
                p=test.p,
                **_differences(cells, names),
            )
            .with_columns(least_q=min(test.p_any * len(pairs), 1.0), powerless=floor >= SIGNIFICANT)
            .filter(pl.col("p").is_not_nan(), pl.col("distance").is_not_nan())
        )
        if floor >= SIGNIFICANT:
            notes.append(
                f"'{first}' and '{second}' have too few independent units ({cells.is_first.sum()} "
                f"and {(~cells.is_first).sum()}) for any difference to be significant, so their "
                "positions are ranked by its size alone."
            )
    table = pl.concat(tables)
    table = table.with_columns(
        q=np.maximum(q_values(table["p"].to_numpy()), table["least_q"].to_numpy())
    )
    support = pl.when("powerless").then(2).otherwise("q")
    table = table.sort(support, -pl.col("distance"), maintain_order=True)
    return table.select(list(CONTRASTS.schema)), notes


def _group_cells(theta: np.ndarray, observations: pl.DataFrame, first: str) -> Cells:
    """Average the observations of each unit within each group."""
    unit, weights = observations["unit"].to_numpy(), observations["weight"].to_numpy()
    is_first = (observations["group"] == first).to_numpy()
    keys, cell = np.unique(2 * unit + is_first, return_inverse=True)
    sin, cos = sin_cos(theta.mT)
    seen = weights[:, None, None] * ~np.isnan(theta.mT)
    weight = cluster_sums(seen, cell)
    mean = cluster_sums(seen * (cos + 1j * sin), cell) / np.where(weight > 0, weight, 1)
    return Cells(keys // 2, keys % 2 == 1, weight, mean)


def _differences(cells: Cells, names: list[str]) -> dict[str, np.ndarray]:
    sides = [cells.is_first, ~cells.is_first]
    first, second = ((cells.weight[side] * cells.mean[side]).sum(axis=0) for side in sides)
    shared = (first != 0) & (second != 0)
    apart = np.abs(np.angle(second * first.conj(), deg=True)) * shared
    largest = np.where(shared, apart, -1).argmax(axis=0)
    at_largest = largest, np.arange(len(largest))
    return {
        "distance": np.where(shared.any(axis=0), np.linalg.norm(apart, axis=0), np.nan),
        "angle": np.array(names)[largest],
        "mean_1": np.angle(first[at_largest], deg=True),
        "mean_2": np.angle(second[at_largest], deg=True),
        "units_1": cells.units_seen(sides[0]),
        "units_2": cells.units_seen(sides[1]),
    }
