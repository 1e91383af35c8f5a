"""Draws from the MvM: exact for one and two angles, by Markov chains above."""

import numpy as np

from proteinang.stats.angles import wrap
from proteinang.stats.von_mises.bessel import log_i0
from proteinang.stats.von_mises.importance import Target, conditional_draw
from proteinang.stats.von_mises.quadrature import marginal_window

ROUNDS = 8


def marginal_exponent(t: np.ndarray, k1: np.ndarray, k2: np.ndarray, lam: np.ndarray) -> np.ndarray:
    return k1 * np.cos(t) + log_i0(np.hypot(k2, lam * np.sin(t)))


def sample_bivariate(
    kappa: np.ndarray, lam: np.ndarray, n: int, rng: np.random.Generator
) -> np.ndarray:
    k1, k2, l = kappa[0], kappa[1], lam[0, 1]
    start, stop = marginal_window(k1, k2, l)
    edges = np.r_[0, np.linspace(start, stop, 256), np.pi]
    f = marginal_exponent(edges, k1, k2, l)
    top = np.maximum(f[1:], f[:-1]) + 0.01
    mass = np.diff(edges) * np.exp(top - top.max())
    first = np.empty(0)
    while len(first) < n:
        cell = rng.choice(len(mass), n + 16, p=mass / mass.sum())
        t = rng.uniform(edges[cell], edges[cell + 1])
        keep = -rng.exponential(size=len(t)) < marginal_exponent(t, k1, k2, l) - top[cell]
        first = np.r_[first, t[keep]]
    first = first[:n] * rng.choice([-1, 1], n)
    return np.stack([first, conditional_draw(k2, l * np.sin(first), rng)], axis=-1)


def gibbs_sweep(theta: np.ndarray, target: Target, rng: np.random.Generator) -> np.ndarray:
    """Redraw each angle of the chains `theta` (n, p) from its von Mises conditional."""
    theta = theta.T.copy()
    sines = np.sin(theta)
    for j, kappa in enumerate(target.kappa):
        theta[j] = conditional_draw(kappa, target.field[j] + target.lam[j] @ sines, rng)
        sines[j] = np.sin(theta[j])
    return theta.T


def sample_chains(target: Target, n: int, rng: np.random.Generator) -> np.ndarray:
    """The ends of n independent chains.

    Gibbs sweeps alone crawl along strong correlations and never cross between modes, so each
    follows a Metropolis jump to a fresh draw from the importance proposal.
    """
    proposal = target.proposal(rng)
    theta = proposal.sample(n, rng)
    for _ in range(ROUNDS):
        fresh = proposal.sample(n, rng)
        old, new = (target.log_weights(np.sin(x), np.cos(x), proposal) for x in (theta, fresh))
        jump = -rng.exponential(size=n) < new - old
        theta = gibbs_sweep(np.where(jump[:, None], fresh, theta), target, rng)
    return theta


def sample(
    mu: np.ndarray, kappa: np.ndarray, lam: np.ndarray, n: int, rng: np.random.Generator
) -> np.ndarray:
    """Independent draws (..., n, p) in (−π, π]."""
    p = mu.shape[-1]
    batch = np.broadcast_shapes(mu.shape[:-1], kappa.shape[:-1], lam.shape[:-2])
    kappa = np.broadcast_to(kappa, (*batch, p)).reshape(-1, p)
    lam = np.broadcast_to(lam, (*batch, p, p)).reshape(-1, p, p)
    if not lam.any():
        delta = rng.vonmises(0, kappa[:, None], (len(kappa), n, p))
    elif p == 2:
        delta = np.array([sample_bivariate(k, c, n, rng) for k, c in zip(kappa, lam, strict=True)])
    else:
        targets = (Target(k, c, np.zeros(p)) for k, c in zip(kappa, lam, strict=True))
        delta = np.array([sample_chains(target, n, rng) for target in targets])
    return wrap(delta.reshape(*batch, n, p) + mu[..., None, :])
