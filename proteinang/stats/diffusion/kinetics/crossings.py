"""Jumps between states, counted from core to core (Buchete and Hummer 2008).

A frame belongs to the state whose core was visited last. So hovering on a border is no jump, and
neither is an excursion that turns back.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, gammaincinv, logit

from proteinang.errors import UserError
from proteinang.stats.angles import as_numbers
from proteinang.stats.diffusion.arguments import as_replicas, checked_time
from proteinang.stats.diffusion.kinetics.runs import Runs, block_errors
from proteinang.stats.diffusion.kinetics.spectrum import (
    CANNOT_TELL,
    FASTER_THAN_FRAMES,
    RELAXATIONS_TO_FIX_A_TIME,
    compare_lags,
)
from proteinang.stats.uncertainty import Interval, t_quantile

MOST_STATES = 200  # counts are kept for every pair of states in every block
MOST_EXCHANGE = 0.9  # of P(i→j) + P(j→i) per frame; at 1, two states keep no memory at all
SHORTEST_CHECKED_LAG = 4  # frames


@dataclass(frozen=True)
class Jumps:
    """What `count_jumps` finds among K states. Times are in the unit of `dt`.

    Attributes
    ----------
    crossings : (K, K)
        Jumps from the row's state to the column's.
    rates : Interval of (K, K)
        Jumps per time in the row's state. With none seen, `high` is the bound.
    lifetimes : Interval of (K,)
        For a state never left, only `low` is finite.
    populations : Interval of (K,)
        Shares of the frames.
    relaxation, relaxation_at_lag, lag : float
        The slowest relaxation time of the states, seen over one frame and over `lag`.
    lag_check : str
        "passed" if those two agree, as they do for jumps without memory. Otherwise "depends on
        the lag" (many crossings are soon undone), "faster than the frames" or "cannot tell".
    """

    crossings: np.ndarray
    rates: Interval
    lifetimes: Interval
    populations: Interval
    relaxation: float
    relaxation_at_lag: float
    lag: float
    lag_check: str


def count_jumps(cores: ArrayLike | Sequence[ArrayLike], dt: float) -> Jumps:
    """Count the jumps between labelled cores, and turn them into rates.

    Parameters
    ----------
    cores : (frames,) of int, or a list of such replicas
        The state, from 0, whose core each frame is in; −1 for a frame in no core.
    dt : float
        The time between frames, in any unit.

    Returns
    -------
    Jumps
        The crossings, rates, lifetimes and populations, and a check against the lag.

    Examples
    --------
    >>> count_jumps([0, 0, -1, 0, -1, 1, 1, -1, 1, 0], dt=1).crossings
    array([[0, 1],
           [1, 0]])
    """
    replicas = [as_numbers(each, "cores") for each in as_replicas(cores, ndim=1)]
    if any(each.ndim != 1 or not np.isin(each, range(-1, MOST_STATES)).all() for each in replicas):
        raise UserError(f"cores must hold a whole number from -1 to {MOST_STATES - 1} per frame")
    labels = np.concatenate(replicas).astype(int)
    if not (labels >= 0).any():
        raise UserError("no frame lies in a core")
    runs = Runs(np.concatenate([np.arange(len(each)) > 0 for each in replicas]))
    return jumps_between_cores(labels, labels.max() + 1, runs, checked_time(dt, "dt"))


def jumps_between_cores(cores: np.ndarray, size: int, runs: Runs, dt: float) -> Jumps:
    """`count_jumps` for labels (n,) of `size` states, in frames that lie in `runs`."""
    n = len(cores)
    states = cores[np.maximum.accumulate(np.arange(n) * ((cores >= 0) | ~runs.follows))]
    steps = _transitions(states, size, runs, 1)
    jumps, exposure = steps * (1 - np.eye(size, dtype=int)), steps.sum(axis=2)

    with np.errstate(divide="ignore", invalid="ignore"):
        seen = np.array(_poisson_rates(jumps, exposure[..., None]))
        exchange = np.nan_to_num(seen[0]) + np.nan_to_num(seen[0].T)
        rates = _with_unseen_returns(seen, exchange) / dt
        # The exchange that a state's exits meet, on average.
        usual = np.nan_to_num(np.nansum(seen[0] * exchange, axis=1) / np.nansum(seen[0], axis=1))
        exits = _with_unseen_returns(np.array(_poisson_rates(jumps.sum(axis=2), exposure)), usual)
        lifetimes = dt / exits[[0, 2, 1]]
    rates[:, np.eye(size, dtype=bool)] = np.nan

    time = _slowest_time(steps.sum(axis=0))
    lag, later, verdict = np.nan, np.nan, CANNOT_TELL
    if not time < n / 4:  # one crossing or none gives no time
        time = np.nan
    else:
        lag = int(min(max(time, SHORTEST_CHECKED_LAG), runs.lags[-1]))
        later = lag * _slowest_time(_transitions(states, size, runs, lag).sum(axis=0))
        verdict = compare_lags(time, later, n) if lag >= SHORTEST_CHECKED_LAG else CANNOT_TELL
        if np.exp(-1 / time) < 1 - MOST_EXCHANGE:
            time, later, verdict = np.nan, np.nan, FASTER_THAN_FRAMES
    settled = runs.blocks_are_runs or RELAXATIONS_TO_FIX_A_TIME * np.fmax(time, later) * 2 < n
    populations = _populations(exposure, settled or verdict == FASTER_THAN_FRAMES)
    timing = time * dt, later * dt, lag * dt, verdict
    return Jumps(jumps.sum(axis=0), Interval(*rates), Interval(*lifetimes), populations, *timing)


def _transitions(states: np.ndarray, size: int, runs: Runs, lag: int) -> np.ndarray:
    """(blocks, K, K): pairs of frames `lag` apart, by their states."""
    cells = (runs.blocks[:-lag] * size + states[:-lag]) * size + states[lag:]
    counted = (runs.remaining[:-lag] >= lag) & (states[:-lag] >= 0)
    blocks = runs.blocks[-1] + 1
    return np.bincount(cells[counted], minlength=blocks * size**2).reshape(blocks, size, size)


def _poisson_rates(events: np.ndarray, exposure: np.ndarray) -> Interval:
    """Events per frame, from both per block.

    The limits are Jeffreys' for a Poisson count. Where the blocks scatter more than such counts
    do, the count is scaled down by that overdispersion.
    """
    count, frames = events.sum(axis=0), exposure.sum(axis=0)
    frames = np.where(frames > 0, frames, np.nan)
    residuals = np.nan_to_num(events - count / frames * exposure)
    errors, dof = block_errors(residuals.reshape(len(events), -1))
    scatter = (errors * t_quantile(dof) / t_quantile(np.inf)).reshape(count.shape)
    dispersion = np.clip(scatter**2 / np.maximum(count, 1), 1, np.maximum(count, 1))
    low, high = (dispersion * gammaincinv(count / dispersion + 0.5, q) for q in (0.025, 0.975))
    # With no event, a mean of −log 0.05 is the largest that leaves that a 5% chance.
    low, high = np.where(count, low, 0), np.where(count, high, -np.log(0.05))
    return Interval(count / frames, low / frames, high / frames)


def _with_unseen_returns(seen: np.ndarray, exchange: np.ndarray) -> np.ndarray:
    """Rates and their limits (3, ...), allowing for jumps that are undone between two frames.

    Two states that exchange at the total rate k are seen to do so at 1 − exp(−k) per frame.
    """
    scaled = np.clip(np.nan_to_num(exchange * seen / seen[0], posinf=0), 1e-12, None)
    capped = np.minimum(scaled, MOST_EXCHANGE)
    rates = -seen * np.log1p(-capped) / capped
    rates[2] = np.where(scaled[0] > MOST_EXCHANGE, np.inf, rates[2])
    return rates


def _slowest_time(counts: np.ndarray) -> float:
    """In lags, for the reversible chain with these counts; NaN if its states are not connected."""
    flux = counts + counts.T
    visited = flux.any(axis=1)
    flux = flux[np.ix_(visited, visited)]
    scale = 1 / np.sqrt(flux.sum(axis=1))
    values = np.linalg.eigvalsh(flux * scale * scale[:, None])
    if len(values) < 2 or values[-2] > 1 - 1e-12:
        return np.nan
    return float(-1 / np.log(max(values[-2], 1e-12)))


def _populations(exposure: np.ndarray, blocks_are_independent: bool) -> Interval:
    """From the frames (blocks, K) in each state. The limits are symmetric in log odds."""
    sizes, total = exposure.sum(axis=1, keepdims=True), max(exposure.sum(), 1)
    shares = exposure.sum(axis=0) / total
    errors, dof = block_errors((exposure - shares * sizes) / total)
    known = np.where(blocks_are_independent & (shares > 0) & (shares < 1), shares, np.nan)
    margin = t_quantile(dof) * errors / (known * (1 - known))
    return Interval(shares, expit(logit(known) - margin), expit(logit(known) + margin))
