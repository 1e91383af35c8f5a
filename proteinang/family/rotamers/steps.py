"""A side chain as a series of steps outwards: each χ angle, given the wells of those before it."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from proteinang.family.rotamers.wells import SIDE_CHAINS, WELLS, Wells

# Flips are ignored even in a simulation, so that a crystal can be scored against it.
FOLDING = Wells.of(flips=False)

# A node is a residue type and the wells of the angles so far. Its three wells lead to its children.
_NODES = [
    (residue, *path)
    for residue, (_, torsions) in enumerate(SIDE_CHAINS.values())
    for k in range(len(torsions))
    for path in product(range(WELLS), repeat=k)
]
_NUMBER = {node: number for number, node in enumerate(_NODES)}
N_NODES = len(_NODES)
RESIDUE, DEPTH = np.array([(node[0], len(node) - 1) for node in _NODES]).T
ROOT = np.flatnonzero(DEPTH == 0)
CHILD = np.array([[_NUMBER.get((*node, well), -1) for well in range(WELLS)] for node in _NODES])
CENTRES = FOLDING.centres[RESIDUE, DEPTH]


@dataclass(frozen=True)
class Steps:
    """S angles that are to be predicted or learnt from. Every array is (S,).

    Attributes
    ----------
    side_chain : whose each is.
    column, mode : the residue's position and backbone mode, from 0; −1 for none.
    node : the residue type and the wells of the angles before; −1 beyond the last angle.
    lever : the sine of the angle before, about its well's centre; 0 for χ1.
    """

    side_chain: np.ndarray
    column: np.ndarray
    mode: np.ndarray
    node: np.ndarray
    lever: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Steps":
        return Steps(*(each[rows] for each in vars(self).values()))

    @staticmethod
    def first(residue: np.ndarray, column: np.ndarray, mode: np.ndarray) -> "Steps":
        """χ1 of each side chain."""
        n, node = len(residue), np.append(ROOT, -1)[residue]
        return Steps(np.arange(n), column.astype(int), mode, node, np.zeros(n, np.float32))

    def after(self, angle: np.ndarray) -> tuple["Steps", np.ndarray]:
        """The next steps, if these came out as the folded `angle`; and the wells of these."""
        well = FOLDING.nearest(RESIDUE[self.node], DEPTH[self.node], angle)[0]
        node, lever = CHILD[self.node, well], np.sin(angle - CENTRES[self.node, well])
        return Steps(self.side_chain, self.column, self.mode, node, lever), well

    @property
    def site(self) -> np.ndarray:
        """A number for each pair of a column and a node; negative without a column."""
        return self.column * N_NODES + self.node


def observed_steps(
    residue: np.ndarray, column: np.ndarray, mode: np.ndarray, chi: np.ndarray
) -> tuple[Steps, np.ndarray, np.ndarray]:
    """The steps of n side chains with `chi` (n, k) in radians; their folded angles and wells."""
    folded, steps, parts = FOLDING.fold(residue, chi), Steps.first(residue, column, mode), []
    for angles in folded.T:
        steps = steps[np.isfinite(angles[steps.side_chain])]
        angle = angles[steps.side_chain]
        following, well = steps.after(angle)
        parts.append([*vars(steps).values(), angle, well])
        steps = following
    *fields, angle, well = map(np.concatenate, zip(*parts, strict=True))
    return Steps(*fields), angle, well
