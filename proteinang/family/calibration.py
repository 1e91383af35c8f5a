"""What held-out residues teach: how heavy the tails are, and what p a typicality deserves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from proteinang.family.density import Terms
from proteinang.family.torsions import fair_sample

# Typical of crystal structures' families, and all there is for a family of one structure.
USUAL_SCALE_WEIGHTS = np.array([0.2, 0.5, 0.2, 0.07, 0.03])
USUAL_CAUTION = 0.25
CAUTIONS = 2.0 ** -np.arange(5)
USUAL_WORTH = 20  # residues
MOST_RESIDUES = 20_000
KNOTS = 100


def fit_scale_weights(by_scale: np.ndarray, rest: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """EM for the weights a that maximise Σ weights·log(by_scale·a + rest)."""
    weights = weights / weights.mean()
    found = USUAL_SCALE_WEIGHTS
    for _ in range(50):
        counts = found * (weights / (by_scale @ found + rest) @ by_scale)
        counts += USUAL_WORTH * USUAL_SCALE_WEIGHTS
        found = counts / counts.sum()
    return found


def fit_tails(terms: Sequence[Terms], weights: Sequence[np.ndarray]) -> tuple[np.ndarray, float]:
    """The scale weights and the caution that best predict these held-out residues."""
    rows = fair_sample(sum(map(len, weights)), MOST_RESIDUES)
    by_scale, rest, given, known = (
        np.concatenate([getattr(each, name) for each in terms])[rows]
        for name in ("by_scale", "rest", "given", "known")
    )
    sample = Terms(by_scale, rest, given, given, known, *np.empty((3, 0), int))
    weight = np.concatenate(weights)[rows]

    def scale_weights(each: Terms) -> np.ndarray:
        return fit_scale_weights(each.by_scale, each.rest * each.given, weight)

    first = scale_weights(sample)
    scores = [weight @ np.log(sample.with_caution(each).density(first)) for each in CAUTIONS]
    caution = float(CAUTIONS[np.argmax(scores)])
    return first if caution == 1 else scale_weights(sample.with_caution(caution)), caution


@dataclass(frozen=True)
class Calibration:
    """A rising curve from typicality to p, straight between knots on logarithmic axes."""

    typicality: np.ndarray
    p: np.ndarray

    @classmethod
    def none(cls) -> "Calibration":
        return cls(np.ones(1), np.ones(1))

    @classmethod
    def fit(cls, typicality: np.ndarray, weights: np.ndarray) -> "Calibration":
        """The k-th least typical of n residues has p = k/(n + 1), as in conformal prediction."""
        order = np.argsort(typicality, kind="stable")
        p = np.cumsum(weights[order]) / (weights.sum() + weights.mean())
        ranks = np.unique(np.geomspace(1, len(p), KNOTS).round().astype(int)) - 1
        knots, p = np.append(typicality[order[ranks]], 1), np.append(p[ranks], 1)
        rising = np.diff(knots, append=2) > 0
        return cls(knots[rising], p[rising])

    def __call__(self, typicality: np.ndarray) -> np.ndarray:
        """Below the first knot, p falls in proportion."""
        log_p = np.interp(np.log(typicality), np.log(self.typicality), np.log(self.p))
        return np.exp(np.minimum(log_p, 0)) * np.minimum(typicality / self.typicality[0], 1)

    def to_dict(self) -> dict[str, Any]:
        return {"typicality": self.typicality.tolist(), "p": self.p.tolist()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Calibration":
        return cls(np.array(stored["typicality"], float), np.array(stored["p"], float))
