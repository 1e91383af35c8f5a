"""Aligning each of several superposed chains to the others, by nearness as well as by letters."""

import numpy as np

from proteinang.alignment.profile import best_columns
from proteinang.alignment.scoring import scoring_for
from proteinang.geometry.procrustes import SMALLEST_CORE, superpose_on_core
from proteinang.geometry.rotations import move

COMMON = 0.15  # the share of chains from which a column attracts residues
REACH = {"protein": 2.0, "RNA": 3.0}  # Å; about half the step between residues
# For coinciding, in the units of the substitution scores. With much more, a helix that has slid by
# a turn would be shifted although its sequence is conserved.
REWARD = {"protein": 12, "RNA": 24}


def realign_in_space(
    columns: list[np.ndarray], codes: list[np.ndarray], traces: list[np.ndarray], polymer: str
) -> list[np.ndarray]:
    """Each residue's best column among the common ones, or −1. `traces` are NaN where unknown."""
    n, scoring = len(columns), scoring_for(polymer)
    counts = np.bincount(np.concatenate(columns))
    common = np.flatnonzero(counts >= COMMON * n)
    index_of = np.full(len(counts), -1)
    index_of[common] = range(len(common))
    held = [index_of[own] for own in columns]

    def by_column(values: np.ndarray, chain: int, absent: float) -> np.ndarray:
        laid = np.full((len(common) + 1, values.shape[1]), absent, float)
        laid[held[chain]] = values
        return laid[:-1]

    grid = np.array([by_column(trace, i, np.nan) for i, trace in enumerate(traces)])
    shared = np.isfinite(grid[..., 0]).mean(axis=0) > 0.5
    if shared.sum() < SMALLEST_CORE:
        return columns
    fit = superpose_on_core(grid[:, shared], np.ones(n))
    traces = list(map(move, traces, fit.rotation, fit.translation))
    substitutions = np.pad(scoring.matrix, (0, 1))  # an unknown letter scores 0

    def tally(chain: int) -> np.ndarray:
        return by_column(
            np.hstack([_moments(traces[chain]), substitutions[codes[chain]]]), chain, 0
        )

    totals = sum(map(tally, range(1, n)), tally(0))
    for chain in range(n):
        totals -= tally(chain)
        moments, by_letter = np.split(totals / (n - 1), [5], axis=1)
        scores = _nearness(moments, _moments(traces[chain]), REACH[polymer])
        scores *= REWARD[polymer]
        scores += by_letter.take(codes[chain], axis=1)
        held[chain] = best_columns(scores, scoring)
        totals += tally(chain)
    return [np.append(common, -1)[own] for own in held]


def _moments(trace: np.ndarray) -> np.ndarray:
    """1, x, y, z and the squared length of each place; zeros where it is unknown."""
    places = np.nan_to_num(trace)
    return np.column_stack([np.isfinite(trace[:, 0]), places, np.vecdot(places, places)])


def _nearness(columns: np.ndarray, residues: np.ndarray, reach: float) -> np.ndarray:
    """(columns, residues), from moments: occupancy ÷ (1 + mean squared distance ÷ reach²)."""
    occupancy = np.maximum(columns[:, :1], 1e-9)
    means = np.hstack([np.ones_like(occupancy), columns[:, 1:] / occupancy])
    factors = residues[:, [4, 1, 2, 3, 0]] * [1, -2, -2, -2, 1] / reach**2
    factors[:, 0] += np.where(residues[:, 0], 1, 1e9)
    inverse = (means / occupancy) @ factors.T
    return np.reciprocal(inverse, out=inverse)
