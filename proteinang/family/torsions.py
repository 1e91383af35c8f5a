"""A family's torsions as the fit sees them: a list of residues, and columns packed in blocks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from proteinang.stats.angles import sin_cos

BLOCK_CELLS = 1 << 15  # keeps a block's work in the processor's cache
FREE_PADDING = 1 << 12  # empty cells that cost less than starting another block
SEED_POOL = 96  # residues of a column among which modes are looked for
SEED_RADIUS = np.radians(30)  # for two angles; it grows slowly with their number


def fair_sample(count: int, most: int) -> np.ndarray:
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


@dataclass(frozen=True)
class Block:
    """Columns of similar depth, with their gaps squeezed out. Padding has the residue −1."""

    columns: np.ndarray  # (C,)
    residues: np.ndarray  # (C, n)
    sin: np.ndarray  # (C, p, n) like `cos` and `known`; 0 for a missing angle
    cos: np.ndarray
    known: np.ndarray

    @classmethod
    def of(cls, theta: np.ndarray, columns: np.ndarray, residues: np.ndarray) -> "Block":
        theta = np.where(residues[..., None] >= 0, theta[residues], np.nan)
        theta = np.ascontiguousarray(theta.mT, dtype=np.float32)
        return cls(columns, residues, *sin_cos(theta), np.isfinite(theta).astype(np.float32))

    def gather(self, values: np.ndarray) -> np.ndarray:
        """A value per residue, laid out as (C, n) with 0 for padding."""
        return np.where(self.residues >= 0, values[self.residues], 0).astype(np.float32)

    @cached_property
    def features(self) -> np.ndarray:
        return np.concatenate([self.known, self.cos, self.sin], axis=1)

    def distances(self, points: np.ndarray, rows: np.ndarray | slice, count: int) -> np.ndarray:
        """Σ(1 − cos) over shared angles, from `features` (R, 3p, m) to `count` residues."""
        signs = np.repeat(np.array([1, -1, -1], np.float32), self.sin.shape[1])[:, None]
        return (points * signs).mT @ self.features[rows, :, :count]

    @property
    def reach(self) -> float:
        return float((1 - np.cos(SEED_RADIUS)) * np.sqrt(self.sin.shape[1] / 2))

    @cached_property
    def neighbours(self) -> np.ndarray:
        """Which residues of each column's pool are within `reach` of one another."""
        pool = self.features[:, :, :SEED_POOL]
        return self.distances(pool, slice(None), SEED_POOL) < self.reach


@dataclass(frozen=True)
class Torsions:
    """Residues that have an angle. Within a column they take the units in turn, so that its
    first few are a fair sample."""

    theta: np.ndarray  # (N, p)
    column: np.ndarray  # (N,), rising
    observation: np.ndarray
    unit: np.ndarray
    weight: np.ndarray
    kind: np.ndarray  # the residue's class
    turn: np.ndarray  # its observation's place in that order
    n_columns: int

    @classmethod
    def of(
        cls, angles: np.ndarray, units: np.ndarray, weights: np.ndarray, kinds: np.ndarray
    ) -> "Torsions":
        """From `angles` (observations, columns, p) and `kinds` (observations, columns)."""
        shuffled = np.random.default_rng(0).permutation(len(units))
        by_unit = shuffled[np.argsort(units[shuffled], kind="stable")]
        within = np.arange(len(units)) - np.searchsorted(units[by_unit], units[by_unit])
        order = by_unit[np.lexsort((np.argsort(shuffled)[by_unit], within))]
        column, turn = np.nonzero(~np.isnan(angles).all(axis=2)[order].T)
        rows = order[turn]
        cells = rows, column
        return cls(
            angles[cells], column, rows, units[rows], weights[rows], kinds[cells], turn,
            angles.shape[1],
        )  # fmt: skip

    def __len__(self) -> int:
        return len(self.column)

    @cached_property
    def depth(self) -> np.ndarray:
        return np.bincount(self.column, minlength=self.n_columns)

    @cached_property
    def complete(self) -> np.ndarray:
        return ~np.isnan(self.theta).any(axis=1)

    def groups(self, most: int) -> np.ndarray:
        """Each residue's group, when the units are dealt out to at most `most` groups."""
        return (np.cumsum(np.bincount(self.unit) > 0) - 1)[self.unit] % most

    @cached_property
    def blocks(self) -> list[Block]:
        left = np.argsort(-self.depth, kind="stable")[: np.count_nonzero(self.depth)]
        blocks = []
        while len(left):
            depths = self.depth[left]
            padding = np.cumsum(depths[0] - depths)
            fits = np.count_nonzero(padding <= np.maximum(FREE_PADDING, np.cumsum(depths) / 4))
            count = max(min(int(fits), BLOCK_CELLS // depths[0]), 1)
            blocks.append(self._block(np.sort(left[:count]), depths[0]))
            left = left[count:]
        return blocks

    def _block(self, columns: np.ndarray, depth: int) -> Block:
        slots = np.arange(depth)
        first = (np.cumsum(self.depth) - self.depth)[columns, None]
        residues = np.where(slots < self.depth[columns, None], first + slots, -1)
        return Block.of(self.theta, columns, residues)
