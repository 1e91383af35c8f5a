"""The density of residues at any position, given their class. It covers what no mode does."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import chdtrc

from proteinang.family.components import rough_log_peaks
from proteinang.family.estimation import TAIL_PRECISION, TAIL_SHARE
from proteinang.family.torsions import fair_sample
from proteinang.stats.mixture.model import VonMisesMixture

UNIFORM_SHARE = 1e-3
KIND_PRIOR_WORTH = 40  # residues by which each class's weights lean towards the pooled ones
MOST_RESIDUES = 10_000
CHUNK = 1 << 13


@dataclass(frozen=True)
class Background:
    """A mixture whose `weights` (classes, K) depend on the class, and a uniform share."""

    frequency: np.ndarray  # (classes,)
    weights: np.ndarray
    mu: np.ndarray
    kappa: np.ndarray
    lam: np.ndarray
    uniform: float

    @classmethod
    def around(
        cls, pooled: VonMisesMixture, theta: np.ndarray, kinds: np.ndarray, n_kinds: int
    ) -> "Background":
        """Give each pooled component a tail, and each class its own weights."""
        rows = fair_sample(len(theta), MOST_RESIDUES)
        counts = np.eye(n_kinds)[kinds[rows]].T @ pooled.responsibilities(theta[rows])
        totals = counts.sum(axis=1)
        weights = counts + KIND_PRIOR_WORTH * pooled.weights
        weights /= weights.sum(axis=1, keepdims=True)
        kappa, lam = pooled.kappa, pooled.lam
        return cls(
            (totals + 1) / (totals + 1).sum(),
            np.hstack([weights * (1 - TAIL_SHARE), weights * TAIL_SHARE]),
            np.concatenate([pooled.mu, pooled.mu]),
            np.concatenate([kappa, kappa * TAIL_PRECISION]),
            np.concatenate([lam, lam * TAIL_PRECISION]),
            UNIFORM_SHARE,
        )

    @cached_property
    def _blind(self) -> VonMisesMixture:
        return VonMisesMixture(self.frequency @ self.weights, self.mu, self.kappa, self.lam)

    def density(self, theta: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each residue's density given its class, and regardless of it."""
        ratios, tilt = self.weights / (self._blind.weights + 1e-300), np.empty(len(theta))
        for start in range(0, len(theta), CHUNK):
            rows = slice(start, start + CHUNK)
            tilt[rows] = np.vecdot(self.regions(theta[rows]), ratios[kinds[rows]])
        smooth = (1 - self.uniform) * np.exp(self._blind.logpdf(theta))
        flat = self.uniform * (2 * np.pi) ** -np.isfinite(theta).sum(axis=1, dtype=float)
        return smooth * tilt + flat, smooth + flat

    def regions(self, theta: np.ndarray) -> np.ndarray:
        """The components' responsibilities (n, K) for residues of unknown class."""
        return self._blind.responsibilities(theta)

    @property
    def classes(self) -> np.ndarray:
        """The probability of each class in each component (K, classes)."""
        return self.weights.T * self.frequency / (self._blind.weights[:, None] + 1e-300)

    def mass_below(self, log_level: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Roughly, the probability of a density below the level, for the angles `known` (p,)."""
        peaks = rough_log_peaks(self.kappa, self.lam) @ known
        weights = self._blind.weights
        peaks += np.log(weights + 1e-300)
        grid = np.linspace(peaks.max() - 60, peaks.max(), 121)
        mass = chdtrc(known.sum(), 2 * np.maximum(peaks - grid[:, None], 0)) @ weights
        return np.exp(np.interp(log_level, grid, np.log(mass)))

    def to_dict(self) -> dict[str, Any]:
        return {each.name: np.asarray(getattr(self, each.name)).tolist() for each in fields(self)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Background":
        arrays = {each.name: np.array(stored[each.name], float) for each in fields(cls)}
        return cls(**{**arrays, "uniform": float(stored["uniform"])})  # type: ignore[arg-type]
