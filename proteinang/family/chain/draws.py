"""Chains drawn in the family's proportions: each follows one relative for a stretch, with noise."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter1d

from proteinang.family.chain.model import FamilyChain
from proteinang.family.mode_noise import correlated_noise, spreads_and_roots
from proteinang.stats.angles import wrap
from proteinang.stats.robust.model import Modes

# The noise, in spreads of the mode. Errors add up along a loop: in three families, more noise took
# its end further from real ones, those of held-out members included, and less gained little.
NOISE = 0.15
# A chain may pass to another relative only amid five residues that each have a mode this
# populous, so never within a loop that has several states. It does so at one such bond in twenty.
AGREEMENT, AGREEING_RESIDUES, CHANGE_RATE = 0.9, 5, 0.05
LARGEST_DEVIATION = 3  # in spreads; the tails of a mode should not decide a correlation
BATCH_CELLS = 1 << 17  # draws × relatives handled at once, which fit in the processor's cache


class Choices(NamedTuple):
    """What a draw may follow at each residue: m relatives, and then each mode by itself."""

    mode: np.ndarray  # (length, choices), its rank at the position; −1 for none
    chance: np.ndarray  # (length, choices); those of one mode sum to its population
    theta: np.ndarray  # (length, choices, p + 1) in radians, with ω last; NaN if missing
    company: np.ndarray  # (length, choices), how many choices are in the same mode


class FamilyDraws(NamedTuple):
    """The result of `draw_from_family`. Angles are in radians."""

    angles: np.ndarray  # (n, length, p + 1), with ω last
    modes: np.ndarray  # (n, length), from 0
    bond_angles: np.ndarray | None  # (n, length, 3) of the relative that is followed, or NaN


def draw_from_family(
    chain: FamilyChain,
    modes: Modes,
    columns: np.ndarray,
    linked: np.ndarray,
    n: int,
    rng: np.random.Generator,
) -> FamilyDraws:
    """Draw n conformations of one chain.

    `columns` (length,) are the residues' positions less 1, and each must have a mode.
    `linked` (length,) says whether a residue is bonded to the one before.
    """
    first = np.searchsorted(modes.column, columns)
    choices = _choices(chain, modes, columns, first)
    agreed = minimum_filter1d(modes.population[first], AGREEING_RESIDUES) >= AGREEMENT
    followed = follow(choices.chance, CHANGE_RATE * agreed, n, rng)

    rows = first[:, None] + choices.mode.clip(0)
    means = np.where(modes.observed, modes.mu, np.nan)[rows]
    deviation = wrap(choices.theta[..., :-1] - means)
    deviation[choices.mode < 0] = np.nan
    spread, root = spreads_and_roots(modes)
    colouring = spread[..., None] * root
    step = _neighbour_correlation(deviation, np.linalg.inv(colouring)[rows], linked)
    noise = correlated_noise(step * linked[:, None, None], n, rng)

    # A relative is moved towards its mode's centre by as much as the noise adds to the spread.
    # One that is alone in its mode, or lacks an angle, leaves the whole spread to the noise.
    size = np.where(np.isnan(deviation), 1, np.maximum(1 / choices.company, NOISE)[..., None])
    centres = means + np.sqrt(1 - size**2) * np.nan_to_num(deviation)
    omega = np.where(linked[:, None], np.nan_to_num(choices.theta[..., -1], nan=np.pi), np.nan)
    angles = np.empty((len(columns), n, choices.theta.shape[2]))
    for j, own in enumerate(followed):
        scaled = (size[j, ..., None] * colouring[rows[j]]).take(own, axis=0)
        angles[j, :, :-1] = wrap(
            centres[j].take(own, 0) + np.einsum("nij,nj->ni", scaled, noise[j])
        )
        angles[j, :, -1] = wrap(omega[j])[own]

    def of_followed(table: np.ndarray) -> np.ndarray:
        return np.stack([each.take(own, 0) for each, own in zip(table, followed, strict=True)], 1)

    bends = chain.bond_angles
    if bends is not None:
        bends = of_followed(_by_residue(bends, columns, choices.mode.shape[1]))
    return FamilyDraws(angles.swapaxes(0, 1), of_followed(choices.mode), bends)


def follow(
    chance: np.ndarray, change_rate: np.ndarray, n: int, rng: np.random.Generator
) -> np.ndarray:
    """Choices (length, n), in proportion to `chance` (length, m) at every step, that seldom change.

    A draw gives each choice an exponential waiting time, and takes the one for which chance over
    time is largest. It keeps its times from step to step, so it returns to its choice after a gap.
    At step j it takes new ones with probability `change_rate[j]`.
    """
    length, m = chance.shape
    followed, chance = np.empty((length, n), np.int16), chance.astype("f4")

    def speeds(count: int) -> np.ndarray:
        return 1 / (rng.standard_exponential((count, m), "f") + 1e-20)

    for start in range(0, n, size := BATCH_CELLS // m):
        speed = speeds(min(size, n - start))
        for j, rate in enumerate(change_rate):
            if rate:
                changing = np.flatnonzero(rng.random(len(speed)) < rate)
                speed[changing] = speeds(len(changing))
            followed[j, start : start + size] = (speed * chance[j]).argmax(axis=1)
    return followed


def _choices(chain: FamilyChain, modes: Modes, columns: np.ndarray, first: np.ndarray) -> Choices:
    known, ranks = chain.model.known, np.arange(modes.rank().max() + 1, dtype=np.int8)
    count = np.searchsorted(modes.column, columns, "right") - first
    mode = modes.assign(known.theta[:, columns], columns).mode.T
    # A mode too rare for any of the kept relatives to show it stands for itself.
    lacking = (mode[..., None] != ranks).all(axis=1) & (ranks < count[:, None])
    mode = np.hstack([mode, np.where(lacking, ranks, -1)])
    weight = np.append(known.weight, np.ones(len(ranks))) * (mode >= 0)
    rows = first[:, None] + mode.clip(0)
    total, company = (np.bincount(rows.ravel(), w.ravel())[rows] for w in (weight, weight > 0))
    theta = _by_residue(np.dstack([known.theta, chain.omega]), columns, mode.shape[1])
    return Choices(mode, modes.population[rows] * weight / total, theta, company)


def _by_residue(table: np.ndarray, columns: np.ndarray, size: int) -> np.ndarray:
    """A `table` (relatives, positions, k) as (length, size, k), with NaN for the other choices."""
    padding = (0, size - len(table)), (0, 0), (0, 0)
    return np.pad(table[:, columns], padding, constant_values=np.nan).swapaxes(0, 1)


def _neighbour_correlation(
    deviation: np.ndarray, whitening: np.ndarray, linked: np.ndarray
) -> np.ndarray:
    """(p, p) between a residue's standardised deviations and the next one's, over all bonds."""
    standard = np.vecdot(whitening, np.nan_to_num(deviation)[..., None, :])
    standard = standard.clip(-LARGEST_DEVIATION, LARGEST_DEVIATION)
    standard /= np.sqrt(np.square(standard).sum(axis=(0, 1))) + 1e-9
    return np.tensordot(standard[:-1][linked[1:]], standard[1:][linked[1:]], ((0, 1), (0, 1)))
