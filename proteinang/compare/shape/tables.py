"""The tables of contrasts in space, and what the summary says of them."""

from dataclasses import replace

import numpy as np
import polars as pl

from proteinang.alignment.aligned import AlignedFamily
from proteinang.alignment.labels import with_residue_numbers
from proteinang.compare.pairs import Pair
from proteinang.compare.shape.distances import LEAST_VARIANCE, Distances, best_first, distance_rows
from proteinang.compare.shape.parts import part_rows
from proteinang.compare.shape.shifts import Frames, shift_rows
from proteinang.form.ensemble import Ensemble
from proteinang.geometry.rigid_parts import rigid_parts
from proteinang.store.schemas.shape import GROUPS, RESIDUE_SHIFTS, RIGID_PARTS, SHAPE_CONTRASTS
from proteinang.switches.description import Names
from proteinang.switches.features import CONTACT

MOST_RESIDUES = 500_000  # frames × positions; further frames hardly change a replica's mean form
FEWEST_FRAMES = 1000  # however long the chain
TOLERANCE = 1.0  # Å; two determinations of one domain agree about this well


def shape_tables(
    family: AlignedFamily, pairs: list[Pair]
) -> tuple[dict[str, pl.DataFrame], list[str]]:
    """The rows of the tables in `store.schemas.shape` by file, and sentences for the methods."""
    if not pairs:
        return {}, []
    numbered = replace(family, observations=family.observations.with_row_index("row"))
    ensemble = Ensemble.of(numbered, max(MOST_RESIDUES // family.positions.height, FEWEST_FRAMES))
    pairs = [kept for pair in pairs if (kept := _among(ensemble.family, pair))]
    return ensemble_tables(ensemble, pairs)


def ensemble_tables(
    ensemble: Ensemble, pairs: list[Pair]
) -> tuple[dict[str, pl.DataFrame], list[str]]:
    """Like `shape_tables`, for pairs whose rows are those of the ensemble."""
    family = ensemble.family
    measured = Distances.of(ensemble.places, family.polymer)
    if not pairs or not measured.ends.size:
        return {}, []

    positions, frames = family.positions, Frames(ensemble)
    doubtful = positions["doubtful"].to_numpy()
    contrasts, shifts, parts = [], [], []
    for pair in pairs:
        rows, own_parts = _with_parts(shift_rows(frames, pair), frames, pair)
        names = {name: pl.lit(getattr(pair, name)) for name in GROUPS}
        shifts.append(rows.with_columns(**names))
        parts.append(own_parts.with_columns(**names))
        shift = np.full(len(doubtful), np.nan)
        shift[rows["position"].to_numpy() - 1] = rows["shift"].to_numpy()
        contrasts.append(distance_rows(measured, pair, shift, doubtful))

    best = with_residue_numbers(best_first(contrasts), positions)
    tables = [
        (SHAPE_CONTRASTS, with_residue_numbers(best, positions, on="partner")),
        (RESIDUE_SHIFTS, with_residue_numbers(pl.concat(shifts), positions, ["doubtful"])),
        (RIGID_PARTS, pl.concat(parts)),
    ]
    methods = [
        f"In space, groups were compared in {measured.ends.shape[1]:,} distances between "
        f"{'Cα' if family.polymer == 'protein' else 'C4′'} atoms (those within "
        f"{CONTACT[family.polymer]:g} Å, and those between evenly spaced residues) of "
        f"{len(ensemble.grid):,} {'frames' if family.is_simulation else 'structures or models'}, "
        f"with {LEAST_VARIANCE} Å² added to each variance.",
        f"Shifts and turns were measured after superposition on {len(ensemble.registration.core)} "
        f"core positions. Rigid parts keep their mean form within {TOLERANCE:g} Å.",
    ]
    return {table.file: rows.select(list(table.schema)) for table, rows in tables}, methods


def _among(family: AlignedFamily, pair: Pair) -> Pair | None:
    """The pair among some of the observations, whose `row` is their number among all."""
    row, in_first = family.observations["row"].to_numpy(), pair.groups.in_first
    first, second = (np.isin(row, pair.rows[side]) for side in (in_first, ~in_first))
    if not first.any() or not second.any():
        return None
    return replace(pair, comparison=family.comparison(first, second))


def _with_parts(
    shifts: pl.DataFrame, frames: Frames, pair: Pair
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows of `shift_rows` with their `part`, and the rows of the parts."""
    positions = frames.ensemble.family.positions
    columns = shifts["position"].to_numpy() - 1
    sure = ~positions["doubtful"].to_numpy()[columns]
    means = np.stack([shifts.select(f"^[xyz]_{side}$").to_numpy() for side in (1, 2)])
    error = 2 * np.nan_to_num(shifts["error"].to_numpy())
    part = np.full(len(columns), -1)
    part[sure] = rigid_parts(means[0, sure], means[1, sure], TOLERANCE, error[sure])
    rows, names = (
        part_rows(frames.places[np.ix_(pair.rows, columns)], means, part, pair),
        Names(positions),
    )
    for number, row in enumerate(rows):
        row["residues"] = names.residues(columns[part == number])
    shifts = shifts.with_columns(part=pl.Series(part + 1).replace(0, None))
    return shifts, pl.DataFrame(rows, RIGID_PARTS.schema)
