"""The measurements among which switches are sought: distances between residues, and torsions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from proteinang.family.rotamers.states import INNER_CHI
from proteinang.geometry.distances import distances, neighbour_pairs
from proteinang.stats.clusters.gaps import cut_circle

DISTANCE = "distance"
NO_PARTNER = -1
# What two determinations of one structure differ by, in Å and in radians.
DISTANCE_ERROR, TORSION_ERROR = 0.3, np.radians(8)
# The least change that a structural biologist would call one. Rotamers, sugar puckers and
# peptide flips all change a torsion by 55° or more.
LEAST_SHIFT, LEAST_TURN = 1.5, np.radians(45)
# In Å. Residues of helices or strands that pack together come this near.
CONTACT = {"protein": 14.0, "RNA": 20.0}
# Torsions describe residues that are nearer than this along the chain.
LEAST_SEPARATION = 4
# All distances among this many residues are added, since a hinge moves far parts the most.
LANDMARKS = 30
LEAST_COVERAGE = 1 / 3  # what fewer observations have is an insertion, not a part of the family
# In Å. Backbone bonds are 1.3 to 1.6; atoms further apart than this are on two sides of a break.
SHORTEST_BOND, LONGEST_BOND = 1.0, 2.5
WIDEST_ANGLE = np.radians(145)  # five standard deviations past any backbone angle in a simulation
STRAY_ANGLES = 0.02  # of the observations; a few badly built models spoil no column


@dataclass(frozen=True)
class Measures:
    """What is measured. Each attribute has shape (measures,), and columns count from 0.

    Attributes
    ----------
    name
        `distance`, or the name of a torsion.
    column, partner
        The alignment column of the torsion, or those at the two ends of the distance.
    """

    name: np.ndarray
    column: np.ndarray
    partner: np.ndarray

    def __len__(self) -> int:
        return len(self.name)

    def __getitem__(self, rows: np.ndarray | Sequence[int]) -> "Measures":
        return Measures(*(getattr(self, field.name)[rows] for field in fields(self)))

    @cached_property
    def circular(self) -> np.ndarray:
        return self.partner == NO_PARTNER

    @cached_property
    def in_backbone(self) -> np.ndarray:
        """Which are the torsions that shape a chain: not ω, nor a base's or a side chain's."""
        return self.circular & ~self.in_side_chain & ~np.isin(self.name, ["omega", "chi"])

    @cached_property
    def in_side_chain(self) -> np.ndarray:
        """Which are an amino acid's χ angles. They are missing where the residue's type differs."""
        return np.isin(self.name, INNER_CHI)

    @cached_property
    def error(self) -> np.ndarray:
        return np.where(self.circular, TORSION_ERROR, DISTANCE_ERROR)

    @cached_property
    def least_change(self) -> np.ndarray:
        return np.where(self.circular, LEAST_TURN, LEAST_SHIFT)

    def take(self, places: np.ndarray, torsions: Mapping[str, np.ndarray]) -> np.ndarray:
        """Their values (measures, observations) in Å and radians.

        `places` is (observations, columns, 3), and each of `torsions` (observations, columns).
        """
        values = np.empty((len(self), len(places)), np.float32)
        used, ends = np.unique(self.ends[:, ~self.circular], return_inverse=True)
        values[~self.circular] = distances(places[:, used], *ends.reshape(2, -1))
        for name in np.unique(self.name[self.circular]):
            values[self.name == name] = torsions[name][:, self.column[self.name == name]].T
        return values

    @cached_property
    def ends(self) -> np.ndarray:
        """(2, measures): both columns of a distance, and a torsion's column twice."""
        return np.stack([self.column, np.where(self.circular, self.column, self.partner)])


@dataclass(frozen=True)
class Features:
    """`values` (measures, observations) in Å or radians; NaN where a residue is missing.

    Each torsion is laid on a line by `cut_circle`, so that means and gaps need no special case.
    """

    measures: Measures
    values: np.ndarray

    def __getitem__(self, rows: np.ndarray | Sequence[int]) -> "Features":
        return Features(self.measures[rows], self.values[rows])

    @property
    def vary(self) -> np.ndarray:
        """Which measures have a range that could hold a switch."""
        span = np.fmax.reduce(self.values, axis=1) - np.fmin.reduce(self.values, axis=1)
        return span >= self.measures.least_change


def join_features(parts: Sequence[Features]) -> Features:
    """The measures of all `parts`, which describe the same observations."""
    measures = (
        np.concatenate([getattr(part.measures, field.name) for part in parts])
        for field in fields(Measures)
    )
    return Features(Measures(*measures), np.concatenate([part.values for part in parts]))


def torsion_features(torsions: Mapping[str, np.ndarray]) -> Features:
    """The torsions that enough observations have, from arrays (observations, columns) by name."""
    theta = np.stack([each.T for each in torsions.values()], axis=1, dtype=np.float32)
    columns, angles, n = theta.shape
    column = np.repeat(np.arange(columns), angles)
    measures = Measures(np.tile(list(torsions), columns), column, np.full(len(column), NO_PARTNER))
    rows = _often_seen(theta.reshape(-1, n))
    return Features(measures[rows], cut_circle(theta.reshape(-1, n)[rows]))


def distance_features(places: np.ndarray, polymer: str) -> Features:
    """The distances that vary, from `places` (observations, positions, 3) in Å."""
    pairs = contact_pairs(places, CONTACT[polymer])
    values = distances(places, *pairs)
    measures = Measures(np.full(len(values), DISTANCE), *pairs)
    features = Features(measures, values)
    return features[features.vary & _often_seen(values)]


def contact_pairs(places: np.ndarray, reach: float) -> np.ndarray:
    """Columns (2, pairs) that come within `reach` Å in some observation, and pairs of landmarks."""
    length = places.shape[1]
    common = np.flatnonzero(np.isnan(places[..., 0]).mean(axis=0) <= 0.5)
    landmarks = common[:: max(len(common) // LANDMARKS, 1)]
    far = landmarks[np.stack(np.triu_indices(len(landmarks), 1))]
    found = np.hstack([far, neighbour_pairs(places, reach)])
    pairs = np.stack(np.divmod(np.unique([length, 1] @ found), length))
    return pairs[:, pairs[1] - pairs[0] >= LEAST_SEPARATION]


def _often_seen(values: np.ndarray) -> np.ndarray:
    return np.isnan(values).mean(axis=1) <= 1 - LEAST_COVERAGE


def distorted_columns(atoms: np.ndarray) -> np.ndarray:
    """Which columns often have a bond or angle that no chain has, from (n, columns, atoms, 3).

    A torsion jumps as its bonds pass through a line or a point. That happens in a morph, or in
    coordinates drawn along normal modes, and is no switch.
    """
    n, columns = atoms.shape[:2]
    bonds = np.diff(atoms.reshape(n, -1, 3), axis=1)
    lengths = np.linalg.norm(bonds, axis=2)
    bonds /= np.where((lengths > 0) & (lengths < LONGEST_BOND), lengths, np.nan)[..., None]
    cosines = np.einsum("nad,nad->na", bonds[:, :-1], bonds[:, 1:])
    is_wrong = (cosines > np.cos(np.pi - WIDEST_ANGLE)) | (lengths[:, 1:] < SHORTEST_BOND)
    is_wrong = np.pad(is_wrong, ((0, 0), (1, 1)))
    often = is_wrong.reshape(n, columns, -1).any(axis=2).sum(axis=0) > max(STRAY_ANGLES * n, 1)
    return np.convolve(often, np.ones(3), "full")[1:-1] > 0
