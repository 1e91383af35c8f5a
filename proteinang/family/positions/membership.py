"""`states.tsv` and `assignments.parquet`: how common each state is, and who is in it."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from proteinang.alignment.aligned import AlignedFamily
from proteinang.family.positions.states import States
from proteinang.stats.populations import Populations, populations
from proteinang.store.schemas.fit import NUMBERS, POSITION


def keys_of(family: AlignedFamily, columns: np.ndarray) -> pl.DataFrame:
    """The position, residue number and label of each of `columns`, which count from 0."""
    return family.positions.select(*POSITION).gather(columns)


def population_columns(
    found: Populations, columns: np.ndarray, codes: np.ndarray
) -> dict[str, np.ndarray]:
    """The population of each pair of a column and a state, with its error and interval."""
    names = "population", "se_population", "population_low", "population_high"
    values = found.share, found.se, found.low, found.high
    return {name: each[columns, codes] for name, each in zip(names, values, strict=True)}


def state_table(family: AlignedFamily, kinds: Sequence[States]) -> pl.DataFrame:
    """A row per state that occurs at a position. Codes beyond the family's own are ignored."""
    tables = []
    for kind, names, all_codes in kinds:
        state = all_codes[: family.observations.height]
        cells = (np.arange(state.shape[1]) * len(names) + state)[state >= 0]
        keys, counts = np.unique(cells, return_counts=True)
        columns, codes = np.divmod(keys, len(names))
        shares = populations(state, len(names), family.units, family.weights)
        found = {
            "kind": pl.repeat(kind, len(keys), eager=True),
            "state": pl.Series(names).gather(codes),
            "n": counts,
            **population_columns(shares, columns, codes),
        }
        tables.append(keys_of(family, columns).hstack(pl.DataFrame(found, nan_to_null=True)))
    return pl.concat(tables).sort("position", "kind", pl.col("population").neg(), "state")


def assignment_table(family: AlignedFamily, kinds: Sequence[States]) -> pl.DataFrame:
    """The share of each member's models or frames that is in each state of each position."""
    member, n_members = family.observations["member_index"].to_numpy(), len(family.members)
    tables = []
    for kind, names, state in kinds:
        cells = (np.arange(state.shape[1]) * n_members + member[:, None])[state >= 0]
        keys, counts = np.unique(cells * len(names) + state[state >= 0], return_counts=True)
        cell, codes = np.divmod(keys, len(names))
        found = {
            "kind": pl.repeat(kind, len(keys), eager=True),
            "state": pl.Series(names).gather(codes),
            "member": pl.Series(family.members).gather(cell % n_members),
            "share": counts / np.bincount(cells)[cell],
        }
        tables.append(
            family.positions.select(*NUMBERS).gather(cell // n_members).hstack(pl.DataFrame(found))
        )
    return pl.concat(tables)
