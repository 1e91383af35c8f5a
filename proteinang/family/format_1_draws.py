"""Draws from a `model.json` of format 1, which has no chain model. They are as they were then.

Modes follow a Markov chain, and a residue's deviations are correlated with those of the one before.
"""

import numpy as np

from proteinang.family.mode_noise import correlated_noise, spreads_and_roots
from proteinang.stats.angles import wrap
from proteinang.stats.linalg import outer
from proteinang.stats.robust.model import Modes

INDEPENDENT_PAIRS = 0.5  # observations of independent modes, so no pair of modes is impossible
BALANCING_ROUNDS = 200  # at most; a few usually bring both margins within 0.01%


def draw_format_1(
    modes: Modes, template: dict[str, np.ndarray], n: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Angles (n, residues, p) in radians, then ω for a protein; and the modes (n, residues)."""
    columns, linked = template["position"] - 1, template["linked"]
    first, end = (np.searchsorted(modes.column, columns, side) for side in ("left", "right"))
    populations = [modes.population[a:b] for a, b in zip(first, end, strict=True)]
    drawn = _draw_modes(populations, template["mode_pairs"], linked, n, rng)

    spread, root = spreads_and_roots(modes)
    whitening = np.linalg.inv(root[first])
    steps = np.roll(whitening, 1, axis=0) @ template["correlations"] @ whitening
    noise = correlated_noise(steps * linked[:, None, None], n, rng)
    means, colouring = np.where(modes.observed, modes.mu, np.nan), spread[..., None] * root
    for own, rows in zip(noise, first[:, None] + drawn, strict=True):
        own[...] = wrap(means[rows] + np.einsum("nij,nj->ni", colouring[rows], own))
    if "cis_share" in template:
        noise = np.dstack([noise, _draw_omega(template, drawn, rng)])
    return noise.swapaxes(0, 1), drawn.T


def _draw_modes(
    populations: list[np.ndarray],
    pairs: np.ndarray,
    linked: np.ndarray,
    n: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """A Markov chain (residues, n) over modes, so that neighbours switch together as observed."""
    drawn = np.zeros((len(populations), n), np.int8)
    for j, population in enumerate(populations):
        if len(population) == 1:
            continue
        chances = population / population.sum()
        if linked[j] and len(before := populations[j - 1]) > 1:
            joint = INDEPENDENT_PAIRS * outer(before / before.sum(), chances)
            seen = pairs[j, : len(before), : len(chances)]
            joint[: len(seen), : seen.shape[1]] += seen
            for _ in range(BALANCING_ROUNDS):  # until both margins are the fitted populations
                joint *= chances / joint.sum(axis=0)
                joint *= (before / before.sum() / joint.sum(axis=1))[:, None]
                if np.abs(joint.sum(axis=0) / chances - 1).max() < 1e-4:
                    break
            chances = (joint / joint.sum(axis=1, keepdims=True))[drawn[j - 1]]
        drawn[j] = (rng.random((n, 1)) > chances.cumsum(axis=-1)[..., :-1]).sum(axis=1)
    return drawn


def _draw_omega(
    template: dict[str, np.ndarray], drawn: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Cis as often as in the drawn mode, and otherwise that mode's mean trans angle."""
    own = np.arange(len(drawn))[:, None], np.minimum(drawn, template["cis_share"].shape[1] - 1)
    is_cis = rng.random(drawn.shape) < template["cis_share"][own]
    omega = np.where(is_cis, 0, wrap(template["trans_omega"])[own])
    return np.where(template["linked"][:, None], omega, np.nan)
