"""Observations, and the independent units that they fall into."""

from pathlib import Path

import numpy as np
import polars as pl

from proteinang.alignment.identity import evenly_spaced
from proteinang.alignment.members import Member
from proteinang.store.schemas.align import TORSIONS

LARGEST_ENSEMBLE = 100  # a file with more models is taken for a simulation
MOST_BLOCKS = 100
TIMED_POSITIONS = 20
SLOW_QUANTILE = 0.9


def list_observations(folder: Path, members: list[Member]) -> pl.DataFrame:
    """A row per member and model of the written torsion table."""
    about = pl.DataFrame(
        [(m.name, m.candidate.structure, m.entry, m.candidate.group) for m in members],
        dict.fromkeys(["member", "structure", "entry", "group"], pl.String),
        orient="row",
    )
    return (
        pl.scan_parquet(folder / TORSIONS.file, glob=False)
        .with_row_index("first_row")
        .group_by("member", "model")
        .agg(pl.col("time_ps", "first_row").min(), rows=pl.len().cast(pl.Int64))
        .collect(engine="streaming")
        .join(about.with_row_index("member_index"), on="member")
        .sort("member_index", "model")
    )


def with_units(
    folder: Path,
    observations: pl.DataFrame,
    weights: np.ndarray,
    angles: tuple[str, ...],
    is_simulation: bool,
) -> tuple[pl.DataFrame, str, list[str]]:
    """Add `unit` and `weight`, given the members' `weights`. Returns the units' kind, and notes."""
    frame = pl.struct("structure", "model").rank("dense") - 1
    weight = pl.Series(weights)[observations["member_index"]]
    observations = observations.with_columns(weight=weight, unit=frame)
    frames, weight_column = observations["unit"].n_unique(), pl.col("weight")
    if observations["entry"].n_unique() > 1 or frames == 1:
        entry = pl.col("entry").rank("dense") - 1
        shared = weight_column / pl.len().over("member")
        return observations.with_columns(shared, unit=entry), "entry", []

    # Within one entry every model or frame counts alike, however long its replica.
    observations = observations.with_columns(weight_column / weight_column.sum().over("unit"))
    replicas = observations.group_by("structure").agg(pl.n_unique("model")).sort("structure")
    if not is_simulation and max(replicas["model"]) <= LARGEST_ENSEMBLE:
        note = (
            f"There is only one entry, so its {frames} models stand in for independent "
            "observations. Intervals describe this ensemble, not another experiment."
        )
        return observations, "model", [note]

    typical, slow = _autocorrelation_times(folder, observations, angles)
    blocks = _blocks(replicas["model"].to_list(), slow)
    count = blocks[-1] + 1
    effective = max(frames / typical, count)
    note = (
        f"There is only one entry, so blocks of time ({count}) stand in for independent "
        f"observations. A typical torsion forgets itself in {typical:.1f} frames and a slow one "
        f"in {slow:.1f}; the {frames:,} frames are worth about {effective:,.0f} independent ones."
    )
    unit = blocks[observations["unit"]]
    return observations.with_columns(weight_column * effective / frames, unit=unit), "block", [note]


def _blocks(lengths: list[int], time: float) -> np.ndarray:
    """A label per frame of replicas laid end to end. No block spans two replicas."""
    from proteinang.stats.uncertainty import BLOCK_TIMES, time_blocks

    time = max(time, sum(lengths) / (MOST_BLOCKS * BLOCK_TIMES))
    blocks = [time_blocks(length, time) for length in lengths]
    counts = [own[-1] + 1 for own in blocks]
    return np.concatenate(blocks) + np.repeat(np.cumsum(counts) - counts, lengths)


def _autocorrelation_times(
    folder: Path, observations: pl.DataFrame, angles: tuple[str, ...]
) -> tuple[float, float]:
    """Frames per independent observation, for the median torsion and for a slow one."""
    from proteinang.stats.uncertainty import angular_autocorrelation_time

    scan = pl.scan_parquet(folder / TORSIONS.file, glob=False).select("member", "position", *angles)
    present = scan.head(observations["rows"][0]).collect()["position"].drop_nulls()
    chosen = present[evenly_spaced(len(present), TIMED_POSITIONS)]
    series = scan.filter(pl.col("position").is_in(chosen.implode())).collect(engine="streaming")
    times = []
    for position in series.partition_by("position"):
        runs = [
            np.radians(own.select(angles).to_numpy()) for own in position.partition_by("member")
        ]
        each = [angular_autocorrelation_time(run) for run in runs]
        defined = [position[name].count() > 0 for name in angles]
        times += np.average(each, axis=0, weights=list(map(len, runs)))[defined].tolist()
    typical, slow = np.quantile(times or [1], [0.5, SLOW_QUANTILE])
    return float(typical), float(slow)
