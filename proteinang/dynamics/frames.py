"""Which observations are frames of one molecule, and which of those are one step apart."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from proteinang.alignment.aligned import AlignedFamily
from proteinang.alignment.identity import strings
from proteinang.dynamics.rows import NoClock


@dataclass(frozen=True)
class Frames:
    """`rows` of the family's observations; `follows` marks those `step_ps` after the one before."""

    rows: np.ndarray
    follows: np.ndarray
    step_ps: float
    notes: list[str]


def regular_steps(times: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, float]:
    """Which frames follow the previous one by the usual step, and that step.

    A new replica, a clock that stops or goes back at a restart, and a missing frame all break it.
    """
    gaps = np.where(members[1:] == members[:-1], np.diff(times), 0)
    if not (gaps > 0).any():
        raise NoClock(
            "No two frames are a known time apart, so there is no time clock. If these are frames "
            "of a simulation, give their spacing as `extract.timestep_ps`."
        )
    usual = np.quantile(gaps[gaps > 0], 0.5, method="lower")
    # Trajectory formats round times to 32 bits.
    slack = 0.01 * usual + 2 * np.spacing(np.abs(times).astype(np.float32).max())
    regular = np.abs(gaps - usual) <= min(slack, 0.4 * usual)
    return np.append(False, regular), float(gaps[regular].mean())


def timed_frames(family: AlignedFamily) -> Frames:
    """Replicas, and chains with one sequence, are pooled. Another sequence is another molecule."""
    sequence = pl.lit(pl.Series(strings(family.sequences))).gather("member_index")
    timed = family.observations.with_row_index("row").filter(pl.col("time_ps").is_finite())
    size = pl.len().over("sequence") * pl.col("rows").max().over("sequence")
    timed = timed.with_columns(sequence=sequence).with_columns(
        chosen=pl.col("sequence") == pl.col("sequence").get(size.arg_max(), null_on_oob=True)
    )
    frames = timed.filter("chosen")
    follows, step = regular_steps(frames["time_ps"].to_numpy(), frames["member_index"].to_numpy())

    notes, members = [], frames["member"].n_unique()
    if others := timed.filter(~pl.col("chosen"))["member"].unique(maintain_order=True).to_list():
        notes.append(
            f"Rates are those of {frames['member'][0]} and chains with its sequence. "
            f"Each other chain ({len(others)}, such as {others[0]}) needs a family of its own; "
            "name the chain after the trajectory, as in `run1.xtc:B`."
        )
    if breaks := np.count_nonzero(~follows) - members:
        notes.append(
            f"Breaks in the spacing of {step:.4g} ps, such as a restart or a missing frame: "
            f"{breaks:,}. No increment spans them."
        )
    return Frames(frames["row"].to_numpy(), follows, step, notes)
