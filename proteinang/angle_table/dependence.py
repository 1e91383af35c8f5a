"""Which rows of a table are not independent, as far as its columns tell."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from proteinang.stats.uncertainty import MIN_BLOCKS, independent_units

ENTRY_COLUMNS = ("entry", "structure", "pdb_id", "pdb", "pdbid")
RESIDUE_COLUMNS = ("resnum", "icode", "resname")
COPY_COLUMNS = ("model", "chain", "molecule")
CLOCKS = ("time_ps", "frame", "model")
LABELS = (*ENTRY_COLUMNS, *RESIDUE_COLUMNS, *COPY_COLUMNS, *CLOCKS)
MOSTLY = 0.9  # the share of rows that must have distinct keys; alternate locations repeat a few
MOST_NMR_MODELS = 100  # a structure with more is taken for a trajectory


@dataclass(frozen=True)
class Dependence:
    unit: str  # what counts as independent, in the plural
    clusters: np.ndarray | None = None
    weights: np.ndarray | float = 1.0
    too_short: bool = False
    columns: tuple[str, ...] = ()  # those that decided all this


def codes(table: pl.DataFrame, columns: list[str]) -> np.ndarray:
    """A number from 0 for each combination of values, whatever the order of the rows."""
    if not columns:
        return np.zeros(len(table), dtype=int)
    key = pl.concat_str(pl.col(columns).cast(pl.String).fill_null(""), separator="\t")
    return table.select(key.rank("dense") - 1).to_series().to_numpy().astype(int)


def present(table: pl.DataFrame, *columns: str) -> list[str]:
    return [name for name in columns if name in table and table[name].count()]


def find_dependence(table: pl.DataFrame, theta: np.ndarray) -> Dependence:
    """Structures are independent; within one, residues are; in a trajectory, blocks of time."""
    entry, residue = present(table, *ENTRY_COLUMNS)[:1], present(table, *RESIDUE_COLUMNS)
    entries = codes(table, entry)
    for clock in present(table, *CLOCKS):
        times = table[clock].cast(pl.Float64, strict=False).to_numpy()
        if np.isfinite(times).all() and (clock != "model" or len(set(times)) > MOST_NMR_MODELS):
            place = present(table, "chain", "molecule") + residue
            replica = present(table, "structure") or entry
            if blocks := blocks_of_time(theta, codes(table, replica), times, codes(table, place)):
                return replace(blocks, columns=(clock, *replica, *place))
    by_entry = None
    if entries.any():
        by_entry = Dependence(f"values of {entry[0]}", entries, columns=tuple(entry))
    # If rows share all these keys, some other column tells molecules apart, and equal residue
    # numbers mean nothing.
    keys = present(table, *ENTRY_COLUMNS, *COPY_COLUMNS) + residue
    if "resnum" not in residue or table.n_unique(keys) < MOSTLY * len(table):
        return by_entry or Dependence("rows")
    copies = codes(table, entry + residue)
    weights = 1 / np.bincount(copies)[copies]
    return replace(
        by_entry or Dependence("residues", copies), weights=weights, columns=(*entry, *residue)
    )


def blocks_of_time(
    theta: np.ndarray, replicas: np.ndarray, times: np.ndarray, place: np.ndarray
) -> Dependence | None:
    """None unless the frames hold the same residues, as those of one system do."""
    moments, moment = np.unique(times, return_inverse=True)
    frames, frame = np.unique(replicas * len(moments) + moment, return_inverse=True)
    if len(frames) * (place.max() + 1) > 2 * len(theta):
        return None
    series = np.full((len(frames), place.max() + 1, theta.shape[1]), np.nan)
    series[frame, place] = theta
    units = independent_units(series.reshape(len(frames), -1), frames // len(moments), True)
    if units.max() + 1 < MIN_BLOCKS:
        return Dependence("fifths of the run", frame * MIN_BLOCKS // len(frames), too_short=True)
    return Dependence("blocks of time", units[frame])
