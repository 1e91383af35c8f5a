"""Fitted densities, as the contours that the report draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from proteinang.stats.mixture.model import VonMisesMixture

MASSES = np.array([0.5, 0.9])
POOLED_MASSES = np.array([0.5, 0.9, 0.99])
# Fine enough that a contour holds its mass to within 2.5%, and looks smooth.
DIRECTIONS, RADII, GRID = 16, 48, 90


def parameters(
    table: pl.DataFrame, angles: Sequence[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """μ, κ and Λ of a table of models of two angles."""
    coupling = table[f"lambda_{angles[0]}_{angles[1]}"].to_numpy()[:, None, None]
    return (
        np.radians(table.select(f"mu_{angle}" for angle in angles).to_numpy()),
        table.select(f"kappa_{angle}" for angle in angles).to_numpy(),
        coupling * (1 - np.eye(2)),
    )


def enclosing_levels(log_density: np.ndarray, area: Any, masses: np.ndarray) -> np.ndarray:
    """(..., masses): the log densities above which cells (..., n) hold each mass."""
    order = np.argsort(-log_density, axis=-1)
    mass = np.cumsum(np.take_along_axis(np.exp(log_density) * area, order, -1), axis=-1)
    last = np.sum(mass[..., None, :] < masses[:, None] * mass[..., None, -1:], axis=-1)
    return np.take_along_axis(log_density, np.take_along_axis(order, last, -1), -1)


def mode_outlines(kappa: np.ndarray, lam: np.ndarray) -> np.ndarray:
    """(modes, masses, directions, 2): offsets from each mean to its contours, in radians.

    Rays are stretched by the normal approximation, so that narrow modes are as smooth as wide ones.
    The density is symmetric about its mean, so they cover half a turn, which is then mirrored.
    """
    turn = np.linspace(0, np.pi, DIRECTIONS, endpoint=False)
    root = np.linalg.cholesky(np.linalg.inv((kappa[:, None] + 0.5) * np.eye(2) - lam))
    rays = np.einsum("mjk,dk->mdj", root, np.c_[np.cos(turn), np.sin(turn)])
    reach = np.minimum(6, np.pi / np.abs(rays).max(axis=-1))
    rays *= reach[..., None]
    steps = (np.arange(RADII) + 0.5) / RADII
    # The log density less its peak. With cos x − 1 as −2 sin²(x/2), fast 32-bit sines are enough.
    x, y = (rays.T[..., None] * steps).astype(np.float32).swapaxes(1, 2).reshape(2, len(kappa), -1)
    height = lam[:, 0, 1:] * np.sin(x) * np.sin(y)
    height -= 2 * (kappa[:, :1] * np.sin(x / 2) ** 2 + kappa[:, 1:] * np.sin(y / 2) ** 2)
    area = (reach[..., None] ** 2 * steps).reshape(height.shape)
    levels = enclosing_levels(height, area, MASSES)[..., None, None]
    height = height.reshape(-1, 1, DIRECTIONS, RADII)
    drop = np.maximum(height[..., :-1] - height[..., 1:], 1e-12)
    crossed = np.clip((height[..., :-1] - levels) / drop, 0, 1).sum(axis=-1)
    half = rays[:, None] * ((crossed + 0.5) / RADII)[..., None]
    return np.concatenate([half, -half], axis=2)


def outlines_by_row(modes: pl.DataFrame, angles: Sequence[str]) -> np.ndarray:
    """(modes, masses, directions × 2) in degrees; NaN where an angle was not observed."""
    _, kappa, lam = parameters(modes, angles)
    known = np.isfinite(kappa).all(axis=1) & np.isfinite(lam).all(axis=(1, 2))
    outlines = np.full((modes.height, len(MASSES), 2 * DIRECTIONS, 2), np.nan)
    if known.any():
        outlines[known] = np.degrees(mode_outlines(kappa[known], lam[known]))
    return outlines.reshape(modes.height, len(MASSES), 4 * DIRECTIONS)


def pooled_contours(pooled: pl.DataFrame, angles: Sequence[str]) -> dict[str, Any] | None:
    """The pooled mixture's log density on a grid that closes at ±180°, and its contours' levels."""
    mu, kappa, lam = parameters(pooled, angles)
    if not (len(mu) and np.isfinite(mu).all()):
        return None
    weights = pooled["population"].to_numpy()
    axis = np.linspace(-np.pi, np.pi, GRID + 1)
    points = np.stack(np.meshgrid(axis, axis), axis=-1)
    mixture = VonMisesMixture(weights / weights.sum(), mu, kappa, lam)
    height = mixture.logpdf(points.reshape(-1, 2)).reshape(GRID + 1, GRID + 1)
    levels = enclosing_levels(height[1:, 1:].ravel(), 1, POOLED_MASSES)
    return {
        "axis": np.degrees(axis).round(1).tolist(),
        "height": np.maximum(height, levels[-1] - 5).round(2).tolist(),
        "levels": levels.tolist(),
    }
