"""Paths of the wrapped-normal diffusion.

A step of its transition density draws a winding, then moves as the Ornstein–Uhlenbeck process.
The draw seldom changes the winding. So a stretch of steps is run at once as a linear filter, and
kept up to the first change: the same law as stepping, without a Python loop over steps.
"""

import numpy as np
import scipy

from proteinang.stats.diffusion.motions import Motions
from proteinang.stats.wrapped_normal.windings import windings

UNWRAPPED_VARIANCE = 0.2  # below it the far side of the circle has under 1e-10 of the mass
STEPS_PER_RELAXATION = 50  # the transition density is exact only for short steps
MOST_SUBSTEPS = 200  # frames over four relaxation times apart are nearly independent anyway
VALUES_AT_ONCE = 1 << 15  # a longer stretch is mostly wasted when a winding changes


def default_substeps(cov: np.ndarray, relaxations_per_step: float) -> int:
    if cov.diagonal().max() < UNWRAPPED_VARIANCE:
        return 1
    return int(min(np.ceil(relaxations_per_step * STEPS_PER_RELAXATION), MOST_SUBSTEPS))


def draw_windings(offsets: np.ndarray, cov: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    terms = windings(offsets.reshape(-1, len(cov)), cov)
    starts, shares = terms.starts, terms.posterior()[1]
    # Each point's shares sum to 1, so point i owns the stretch from i to i + 1 of their sum.
    chosen = np.searchsorted(np.cumsum(shares), np.arange(len(starts)) + rng.random(len(starts)))
    chosen = np.clip(chosen, starts, np.append(starts[1:], len(shares)) - 1)
    return terms.unwrapped[chosen].reshape(offsets.shape)


def linear_stretch(
    state: np.ndarray, motions: Motions, step: float, length: int, rng: np.random.Generator
) -> np.ndarray:
    decays = np.exp(-step * motions.values)
    kicks = rng.standard_normal((len(decays), len(state), length))
    kicks *= np.sqrt(-np.expm1(-2 * step * motions.values))[:, None, None]
    kicks[..., 0] += (decays * (state @ motions.vectors)).T
    if length > 1:
        for motion, decay in enumerate(decays):
            kicks[motion] = scipy.signal.lfilter([1], [1, -decay], kicks[motion])
    return np.tensordot(kicks.T, motions.shapes.T, 1)


def simulate_offsets(
    starts: np.ndarray,
    motions: Motions,
    step: float,
    n_steps: int,
    substeps: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """θ − μ, not wrapped, of paths from `starts` (m, p), after every `substeps` short steps."""
    cov = motions.shapes @ motions.shapes.T
    saved = np.empty((n_steps + 1, *starts.shape))
    saved[0] = state = draw_windings(starts, cov, rng)
    longest = max(VALUES_AT_ONCE // starts.size, 1)
    done, length = 0, longest
    while done < n_steps * substeps:
        stretch = linear_stretch(state, motions, step, min(length, n_steps * substeps - done), rng)
        drawn = draw_windings(stretch, cov, rng)
        changes = np.flatnonzero(np.abs(drawn - stretch).ravel() > np.pi)
        kept = changes[0] // starts.size + 1 if len(changes) else len(stretch)
        frames = np.arange(done // substeps + 1, (done + kept) // substeps + 1)
        saved[frames] = stretch[frames * substeps - done - 1]
        state, done = drawn[kept - 1], done + kept
        length = min(length // 2 + kept, longest)
    return saved
