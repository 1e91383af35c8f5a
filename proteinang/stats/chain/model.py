"""A normalised density over whole chains, as a product of each angle's law given those before."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from proteinang.stats.angles import Seed, wrap
from proteinang.stats.chain.angle_law import PEAK, choose
from proteinang.stats.chain.prediction import Coefficients, Memory, predict, remember
from proteinang.stats.chain.relatives import (
    MOST_RELATIVES,
    AlignedChains,
    Angle,
    Residue,
    Sequences,
    beside_relatives,
    nearest_relatives,
)

BATCH_CELLS = 1 << 21  # angles × relatives whose inputs are held at once, in about 150 MB
BATCH_CHAINS = 256  # walked together; more no longer fit in the processor's cache


class ChainScores(NamedTuple):
    """The result of `ChainModel.score`, for n chains."""

    log_density: np.ndarray  # (n, length, p) of each angle given those before it; 0 if missing
    log_height: np.ndarray  # (n, length, p) that its narrow peak would have alone; likewise
    seen: np.ndarray  # (n, length, p), false for a missing angle
    fallback_share: np.ndarray  # (n, length)

    def with_fallback(self, fallback: np.ndarray, odds: float = 1) -> np.ndarray:
        """Each residue's log density (n, length) given those before it.

        `fallback` (n, length) is its log density alone, and `odds` multiplies that law's odds.
        """
        share = with_odds(self.fallback_share, odds)
        with np.errstate(divide="ignore", invalid="ignore"):
            related = np.log1p(-share) + self.log_density.sum(axis=2)
            return np.logaddexp(related, np.log(share) + fallback)


class ChainDraws(NamedTuple):
    """The result of `ChainModel.sample`."""

    theta: np.ndarray  # (n, length, p) in radians
    relative: np.ndarray  # (n, length), a known chain drawn by its weight there; −1 for none
    heaviest: np.ndarray  # (n, length), the known chain with most weight there


@dataclass(frozen=True)
class ChainModel:
    """Predicts a chain from its aligned relatives, in time linear in its length and their number.

    With some probability a residue instead follows a fallback law that ignores its neighbours,
    and always where no relative has its angles. The caller supplies that law.

    Attributes
    ----------
    known : the relatives.
    traits : (classes, traits), numbers that describe each class of residue; at least one.
    coefficients : stacked, for each of the p angles.

    Examples
    --------
    One relative, and a chain of three residues with one angle each:

    >>> one, row = np.zeros((1, 3), int), np.arange(3)[None]
    >>> known = AlignedChains(np.ones((1, 3, 1)), one, row - 1, np.ones(1), np.zeros(1))
    >>> model = ChainModel(known, np.zeros((1, 1)), Coefficients.plain(1, 1))
    >>> new = Sequences(row, one, row > 0, np.full(1, -1))
    >>> scores = model.score(new, np.array([[[1.0], [1.0], [3.0]]]))
    >>> scores.with_fallback(-np.log(2 * np.pi)).round().tolist()
    [[2.0, 2.0, -4.0]]
    """

    known: AlignedChains
    traits: np.ndarray
    coefficients: Coefficients

    def score(self, new: Sequences, theta: np.ndarray) -> ChainScores:
        """Walk along n chains whose angles are `theta` (n, length, p), in radians.

        NaN marks a missing angle. It is passed over, so the density is over the others.
        """
        n, length, p = theta.shape
        seen, theta = np.isfinite(theta).astype("f4"), np.nan_to_num(theta).astype("f4")
        density, width = np.empty((2, n, length, p), "f4")
        share = np.empty((n, length))
        relatives = min(len(self.known.kind), MOST_RELATIVES)
        size = int(np.clip(BATCH_CELLS // max(length * p * relatives, 1), 1, BATCH_CHAINS))
        for start in range(0, n, size):
            rows = slice(start, start + size)
            chosen = nearest_relatives(self.known, new.take(rows))
            memory = Memory.empty(*chosen.shape)
            for i, residue, angles, related in self._steps(new.take(rows), chosen):
                memory = memory.entering(residue)
                for j, (coefficients, angle) in enumerate(angles):
                    predicted, at = predict(coefficients, memory, residue, angle), (rows, i, j)
                    if j == 0:
                        share[rows, i] = np.where(related, predicted.fallback_share, 1)
                    density[at], width[at] = (
                        predicted.law.density(theta[at]),
                        predicted.law.widths[:, 0],
                    )
                    memory = remember(memory, angle, predicted, theta[at], seen[at])
        log_density = np.log(density, dtype=float) * seen
        return ChainScores(log_density, np.log(PEAK / width) * seen, seen > 0, share)

    def sample(
        self, new: Sequences, fallback: np.ndarray, odds: float = 1, rng: Seed = None
    ) -> ChainDraws:
        """Draw n conformations of one chain.

        Parameters
        ----------
        new : the one chain.
        fallback : (n, length, p), independent draws from each residue's fallback law.
            An angle that is NaN here is not drawn.
        odds : as in `ChainScores.with_fallback`.
        rng : a NumPy generator or a seed.
        """
        rng = np.random.default_rng(rng)
        seen, theta = np.isfinite(fallback), np.nan_to_num(fallback).astype("f4")
        relative, heaviest = np.empty((2, *theta.shape[:2]), np.int32)
        for start in range(0, len(theta), BATCH_CHAINS):
            rows, n = slice(start, start + BATCH_CHAINS), min(BATCH_CHAINS, len(theta) - start)
            chosen = nearest_relatives(self.known, new, rng)
            memory = Memory.empty(n, chosen.shape[1])
            for i, residue, angles, related in self._steps(new, chosen):
                memory = memory.entering(residue)
                for j, (coefficients, angle) in enumerate(angles):
                    predicted, at = predict(coefficients, memory, residue, angle), (rows, i, j)
                    if j == 0:
                        share = np.where(related, predicted.fallback_share, 1)
                        alone = rng.random(n) < with_odds(share, odds)
                    theta[at] = np.where(alone, theta[at], predicted.law.sample(rng))
                    memory = remember(memory, angle, predicted, theta[at], seen[at].astype("f4"))
                relative[rows, i] = np.append(chosen, -1)[choose(predicted.weights, rng)]
                heaviest[rows, i] = chosen[0, predicted.weights.argmax(axis=1)]
        return ChainDraws(np.where(seen, wrap(theta), np.nan), relative, heaviest)

    def _steps(
        self, new: Sequences, chosen: np.ndarray
    ) -> Iterator[tuple[int, Residue, list[tuple[Coefficients, Angle]], np.ndarray]]:
        """Each residue's index and inputs, and for which chains some relative has its angles."""
        residues, angles = beside_relatives(self.known, new, chosen, self.traits)
        related = has_relative(angles)
        by_angle = list(map(Coefficients, *self.coefficients))
        for i, residue in enumerate(map(Residue, *residues)):
            own = map(Angle, *(each[i] for each in angles))
            yield i, residue, list(zip(by_angle, own, strict=True)), related[i]


def has_relative(angles: Angle) -> np.ndarray:
    """(length, n) from stacked `angles`: whether some relative has an angle of the residue."""
    return angles.known.max(axis=(1, 3)) > 0


def with_odds(share: np.ndarray, odds: float) -> np.ndarray:
    """A probability, after its odds are multiplied."""
    return odds * share / (1 - share + odds * share)
