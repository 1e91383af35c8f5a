"""The density of residues at any position, given their class. It covers what no mode does."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import chdtrc

from proteinang.family.components import rough_log_peaks
from proteinang.family.estimation import MOST_COUPLING, TAIL_PRECISION, TAIL_SHARE
from proteinang.stats.mixture.fitting import fit_fixed
from proteinang.stats.mixture.model import VonMisesMixture
from proteinang.stats.von_mises.system import keep_unimodal

UNIFORM_SHARE = 1e-3
KIND_PRIOR_WORTH = 40  # residues by which each class's weights lean towards the pooled ones
MOST_RESIDUES = 6000  # a mixture of a few dozen components learns little from more
CHUNK = 1 << 13


def fair_sample(count: int, most: int) -> np.ndarray:
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def fit_pooled(theta: np.ndarray, weights: np.ndarray, components: int | None) -> VonMisesMixture:
    """The mixture of all positions together: by default √N/4 components, from 3 to 24."""
    rows = fair_sample(len(theta), MOST_RESIDUES)
    components = components or int(np.clip(np.sqrt(len(theta)) / 4, 3, 24))
    components = min(components, -(-len(rows) // 4))
    weights = weights[rows] / weights[rows].mean()
    return fit_fixed(theta[rows], components, weights, rng=np.random.default_rng(0))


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
        kappa, lam = keep_unimodal(pooled.kappa, pooled.lam, MOST_COUPLING)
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

    def _by_class(self, theta: np.ndarray) -> np.ndarray:
        """(n, classes)."""
        blind = self._blind
        ratios = blind.responsibilities(theta) @ (self.weights / (blind.weights + 1e-300)).T
        smooth = (1 - self.uniform) * np.exp(blind.logpdf(theta))
        flat = self.uniform * (2 * np.pi) ** -np.isfinite(theta).sum(axis=1, dtype=float)
        return smooth[:, None] * ratios + flat[:, None]

    def density(self, theta: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each residue's density given its class, and regardless of it."""
        given, blind = np.empty(len(theta)), np.empty(len(theta))
        for start in range(0, len(theta), CHUNK):
            rows = slice(start, start + CHUNK)
            by_class = self._by_class(theta[rows])
            given[rows] = by_class[np.arange(len(by_class)), kinds[rows]]
            blind[rows] = by_class @ self.frequency
        return given, blind

    def classes_at(self, theta: np.ndarray) -> np.ndarray:
        """The probability of each class (n, classes) for residues with these angles."""
        joint = self._by_class(theta) * self.frequency
        return joint / joint.sum(axis=1, keepdims=True)

    def mass_below(self, log_level: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Roughly, the probability of a density below the level, for the angles `known` (p,)."""
        peaks = rough_log_peaks(self.kappa, self.lam) @ known
        weights = self._blind.weights
        peaks += np.log(weights + 1e-300)
        grid = np.linspace(peaks.max() - 60, peaks.max(), 121)
        mass = chdtrc(known.sum(), 2 * np.maximum(peaks - grid[:, None], 0)) @ weights
        return np.exp(np.interp(log_level, grid, np.log(mass)))

    def to_dict(self) -> dict[str, Any]:
        return {name: np.asarray(getattr(self, name)).tolist() for name in self.__annotations__}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Background":
        arrays = {name: np.array(stored[name], float) for name in cls.__annotations__}
        return cls(**{**arrays, "uniform": float(stored["uniform"])})  # type: ignore[arg-type]
