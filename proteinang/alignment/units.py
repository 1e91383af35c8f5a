"""Observations, and the independent units that they fall into."""

from pathlib import Path

import numpy as np
import polars as pl

from proteinang.alignment.identity import evenly_spaced
from proteinang.alignment.members import Member
from proteinang.store.schemas.align import TORSIONS

LARGEST_ENSEMBLE = 100  # a file with more models is taken for a simulation
MOST_BLOCKS = 100
TIMED_ANGLES = 48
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
        .group_by("member", "model")
        .agg(pl.col("time_ps").min(), rows=pl.len().cast(pl.Int64))
        .collect(engine="streaming")
        .join(about.with_row_index("member_index"), on="member")
        .sort("member_index", "model")
        .with_columns(first_row=pl.col("rows").cum_sum() - pl.col("rows"))
    )


def with_units(
    folder: Path,
    observations: pl.DataFrame,
    weights: np.ndarray,
    angles: tuple[str, ...],
    is_simulation: bool,
) -> tuple[pl.DataFrame, str, list[str]]:
    """Add `unit` and `weight`, given the members' `weights`. Also returns the units' kind, and notes."""
    weight = pl.lit(pl.Series(weights)).gather("member_index") / pl.len().over("member")
    frame = pl.struct("structure", "model").rank("dense") - 1
    observations = observations.with_columns(weight=weight, unit=frame)
    frames = observations["unit"].n_unique()
    if observations["entry"].n_unique() > 1 or frames == 1:
        return observations.with_columns(unit=pl.col("entry").rank("dense") - 1), "entry", []

    # Within one entry every model or frame counts alike, however long its replica.
    share = observations.select(pl.col("weight") * pl.len().over("member")).to_series()
    observations = observations.with_columns(share).with_columns(
        pl.col("weight") / pl.sum("weight").over("unit")
    )
    lengths = (
        observations.group_by("structure")
        .agg(pl.col("model").n_unique())
        .sort("structure")["model"]
        .to_list()
    )
    if not is_simulation and max(lengths) <= LARGEST_ENSEMBLE:
        return (
            observations,
            "model",
            [
                f"There is only one entry, so its {frames} models stand in for independent "
                "observations. Intervals describe this ensemble, not another experiment."
            ],
        )

    from proteinang.stats.uncertainty import time_blocks

    typical, slow = _autocorrelation_times(folder, observations, angles)
    blocks: list[np.ndarray] = []
    for length in lengths:
        own = time_blocks(length, slow)
        own //= -(-(own[-1] + 1) // max(MOST_BLOCKS * length // frames, 1))
        blocks.append(own + (blocks[-1][-1] + 1 if blocks else 0))
    count = blocks[-1][-1] + 1
    effective = max(frames / typical, count)
    observations = observations.with_columns(
        pl.col("weight") * effective / frames, unit=np.concatenate(blocks)[observations["unit"]]
    )
    return (
        observations,
        "block",
        [
            f"There is only one entry, so {count} block(s) of time stand in for independent "
            f"observations. A typical torsion forgets itself in {typical:.3g} frame(s) and a slow one in "
            f"{slow:.3g}; the {frames:,} frames are worth about {effective:,.0f} independent ones."
        ],
    )


def _autocorrelation_times(
    folder: Path, observations: pl.DataFrame, angles: tuple[str, ...]
) -> tuple[float, float]:
    """Frames per independent observation, for the median torsion and for a slow one."""
    from proteinang.stats.uncertainty import angular_autocorrelation_time

    scan = pl.scan_parquet(folder / TORSIONS.file, glob=False)
    present = (
        scan.head(observations["rows"][0]).select("position").collect().to_series().drop_nulls()
    )
    chosen = present[evenly_spaced(len(present), max(TIMED_ANGLES // len(angles), 12))]
    series = (
        scan.filter(pl.col("position").is_in(chosen.implode()))
        .select("member", "position", *angles)
        .collect(engine="streaming")
    )
    timed = []
    for own in series.partition_by("member", "position"):
        theta = np.radians(own.select(angles).to_numpy())
        defined = ~np.isnan(theta).all(axis=0)
        for name, time in zip(
            np.compress(defined, angles),
            angular_autocorrelation_time(theta[:, defined]),
            strict=True,
        ):
            timed.append((own["position"][0], name, time * len(theta), len(theta)))
    table = pl.DataFrame(timed, ["position", "angle", "total", "frames"], orient="row")
    times = table.group_by("position", "angle").agg(pl.sum("total") / pl.sum("frames"))["total"]
    typical, slow = np.quantile(times, [0.5, SLOW_QUANTILE]) if len(times) else (1, 1)
    return float(typical), float(slow)
