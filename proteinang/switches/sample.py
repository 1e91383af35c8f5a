"""The observations in which switches are sought, and what a division of them shows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from proteinang.stats.angles import wrap
from proteinang.stats.clusters.components import Components, principal_components
from proteinang.stats.clusters.mixture import OUTSIDE, POOLING, ClusterMixture
from proteinang.switches.features import DISTANCE_ERROR, LEAST_SHIFT, LEAST_TURN, Features
from proteinang.switches.sequence import Relatives

COMPONENTS = 5  # of the distances; later ones mix several motions
# Standard deviations between two sides at which a measure confirms them: it alone then puts 93%
# of the observations on the right side.
SEPARATION = 3.0
# A residue's place also varies with the superposition, so a little less is asked of it.
PLACE_SEPARATION = 2.5
# What moves less than this share of the largest shift is the rest of the molecule giving way.
LEAST_SHARE_OF_SHIFT = 0.25
LONGEST_HOLE = 2  # a helix that tilts leaves this many residues in a row below the threshold
DOUBTFUL_WEIGHT = 0.5  # such a column's residues correspond in about half of the pairs


@dataclass(frozen=True)
class Sample:
    """Everything that the search reads. It holds no labels.

    Attributes
    ----------
    features
        The distances and torsions.
    counts
        (observations,): how many independent observations each counts as. The chains and models of
        one entry share 1.
    superposed
        (observations, columns, 3) in Å, with NaN where missing; None for a table of angles.
    relatives
        What the sequences say of the observations; None if they are unknown or all the same.
    doubtful
        The columns in which the members' residues may not correspond.
    in_time_order
        Whether the observations are frames, replica after replica. Each then has a count of 1, and
        the tests allow for their autocorrelation.
    """

    features: Features
    counts: np.ndarray
    superposed: np.ndarray | None = None
    relatives: Relatives | None = None
    doubtful: tuple[int, ...] = ()
    in_time_order: bool = False

    @cached_property
    def least_count(self) -> float:
        """The smallest conformer. Two alike are often one mistake made twice, so a family that can
        spare three must have them."""
        return (3 if self.counts.sum() >= 10 else 2) - 1e-6

    @cached_property
    def sure(self) -> np.ndarray:
        """(measures,): which rest on no doubtful column."""
        return ~np.isin(self.features.measures.ends, self.doubtful).any(axis=0)

    @cached_property
    def coverage(self) -> np.ndarray:
        """(measures,): the share of the observations that have each."""
        return self._powers[0].mean(axis=1)

    @cached_property
    def standard_deviations(self) -> np.ndarray:
        """(measures,), with the error of measurement."""
        variance = self._moments(np.zeros(len(self.counts)))[2][0]
        return np.sqrt(variance + self.features.measures.error**2)

    @cached_property
    def components(self) -> Components | None:
        """The principal components of the sure distances, if there are any."""
        lengths = self.features.values[self.sure & ~self.features.measures.circular]
        return principal_components(lengths, self.counts, COMPONENTS) if len(lengths) else None

    def only(self, measures: np.ndarray) -> "Sample":
        """The same observations, with only the measures in a mask."""
        return replace(self, features=self.features[measures])

    def sizes(self, labels: np.ndarray, clusters: int = 2) -> np.ndarray:
        """The count of each label from 0."""
        return np.bincount(labels + 1, self.counts, clusters + 1)[1:]

    def mixture(self, rows: np.ndarray, labels: np.ndarray) -> ClusterMixture:
        """The clusters `labels` in these `rows` of `features`."""
        chosen = self.features[rows]
        circular, error = chosen.measures.circular, chosen.measures.error
        return ClusterMixture.fit(chosen.values, labels, self.counts, circular, error)

    def separations(self, sides: np.ndarray) -> np.ndarray:
        """Standard deviations between sides 0 and 1, for each measure.

        It is 0 for a small change, and for a measure that half of either side lacks.
        """
        size, mean, variance, seen = self._moments(sides)
        measures, shift = self.features.measures, np.abs(mean[1] - mean[0])
        freedom = np.maximum(size - 1, 0)
        pooled = (variance * size).sum(axis=0) / np.maximum(freedom.sum(axis=0), 1)
        within = ((variance * size + POOLING * pooled) / (freedom + POOLING)).mean(axis=0)
        separation = shift / np.sqrt(within + measures.error**2)
        return np.where(seen & (shift >= measures.least_change), separation, 0)

    def departures(self, sides: np.ndarray) -> np.ndarray:
        """Like `separations`, where the observations of side 1 need not resemble each other.

        It is the number of side 0's standard deviations by which three quarters of side 1 are off.
        """
        _, mean, variance, seen = self._moments(sides)
        measures = self.features.measures
        away = np.abs(self._powers[1][:, sides == 1] - mean[0][:, None])
        away = np.where(measures.circular[:, None], np.minimum(away, 2 * np.pi - away), away)
        away = np.sort(np.where(self._powers[0][:, sides == 1], away, np.nan), axis=1)
        shift = away[np.arange(len(away)), np.isfinite(away).sum(axis=1) // 4]
        departure = shift / np.sqrt(variance[0] + measures.error**2)
        return np.where(seen & (shift >= measures.least_change), departure, 0)

    def mean_places(self, labels: np.ndarray, clusters: int = 2) -> np.ndarray:
        """(clusters, columns, 3): each label's mean place; NaN where under half have it."""
        members = (labels == np.arange(clusters)[:, None]) * self.counts
        seen, places = self._places
        size = members @ seen
        size[size < np.maximum(members.sum(axis=1, keepdims=True) / 2, 1e-9)] = np.nan
        return np.tensordot(members, places, 1) / size[..., None]

    def shifts(self, sides: np.ndarray) -> np.ndarray:
        """(columns,): how far each residue moves between the sides, in Å; 0 if not clearly."""
        mean = self.mean_places(sides)
        step = np.nan_to_num(mean[1] - mean[0])
        shift = np.linalg.norm(step, axis=1)
        far = np.flatnonzero(shift >= LEAST_SHIFT)
        seen, places = self._places
        variance = np.zeros(len(far))
        for side in (0, 1):
            rows = np.ix_(sides == side, far)
            along = np.einsum("npd,pd->np", places[rows] - mean[side, far], step[far]) / shift[far]
            weights = seen[rows] * self.counts[sides == side, None]
            variance += (weights * along**2).sum(axis=0) / weights.sum(axis=0) / 2
        clear = far[shift[far] >= PLACE_SEPARATION * np.sqrt(variance + DISTANCE_ERROR**2)]
        shifts = np.zeros_like(shift)
        shifts[clear] = shift[clear]
        return shifts

    def moving_columns(
        self, sides: np.ndarray, separations: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """The columns that turn or shift between the sides; `rows` are the best measures."""
        measures = self.features.measures
        found = [measures.column[measures.circular & (separations >= SEPARATION)]]
        if self.superposed is not None:
            shifts = self.shifts(sides)
            found.append(np.flatnonzero(shifts > LEAST_SHARE_OF_SHIFT * shifts.max()))
            # A residue may have no one place on a side. The end of a telling distance that is the
            # more mobile is then what moves, unless either end has already been named.
            ends = measures.ends[:, rows[~measures.circular[rows]]]
            ends = ends[:, ~np.isin(ends, np.concatenate(found)).any(axis=0)]
            found.append(ends[self._mobility[ends].argmax(axis=0), np.arange(ends.shape[1])])
        columns = np.unique(np.concatenate(found))
        # A doubtful column is named only as the continuation of a sure one, if there is any.
        sure = ~np.isin(columns, self.doubtful)
        along = np.searchsorted(np.unique(measures.ends), columns)
        run = np.cumsum(np.diff(along, prepend=0) > LONGEST_HOLE + 1)
        columns = columns[np.isin(run, run[sure])] if sure.any() else columns
        confirmed = self._move_within_proteins(sides, columns)
        return columns[confirmed] if confirmed.any() else columns

    def _move_within_proteins(self, sides: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Which `columns` shift or turn in at least half of the proteins that have both sides.

        The others differ only because the sides hold different proteins.
        """
        votes, measures = np.zeros(len(columns)), self.features.measures
        angles = np.flatnonzero(measures.circular & np.isin(measures.column, columns))
        for protein in self.relatives.proteins_that_switch(sides) if self.relatives else ():
            own = np.where(self.relatives.protein == protein, sides, OUTSIDE)
            shift = np.linalg.norm(np.diff(self.mean_places(own)[:, columns], axis=0)[0], axis=1)
            turn = np.abs(wrap(np.diff(self.mixture(angles, own).mean, axis=0)[0]))
            turns = np.isin(columns, measures.column[angles[turn >= LEAST_TURN]])
            votes += np.where(turns | (shift >= LEAST_SHIFT), 1, -1) * ~np.isnan(shift)
        return votes >= 0

    def extent(self, labels: np.ndarray, columns: np.ndarray) -> float:
        """How far the `columns` move in all, in Å, × the information in the `labels`, in nats.

        A column that only turns counts as the least shift, and a doubtful one counts for less.
        """
        sizes = self.sizes(labels)
        information = -(sizes * np.log(sizes / sizes.sum())).sum() / self.counts.sum()
        shift = np.zeros(len(columns))
        if self.superposed is not None:
            mean = self.mean_places(labels, len(sizes))[:, columns]
            apart = np.nan_to_num(np.linalg.norm(mean[:, None] - mean, axis=3))
            pairs = np.outer(sizes, sizes) * (1 - np.eye(len(sizes)))
            shift = np.tensordot(pairs / pairs.sum(), apart)
        weights = np.where(np.isin(columns, self.doubtful), DOUBTFUL_WEIGHT, 1)
        return float(weights @ np.maximum(shift, LEAST_SHIFT) * information)

    def explained(self, sides: np.ndarray, columns: np.ndarray) -> float:
        """The sum of squares between the sides in the places of `columns`, in Å²."""
        if self.superposed is None:
            return 0.0
        sizes, step = self.sizes(sides), np.diff(self.mean_places(sides)[:, columns], axis=0)
        return float(np.nansum(step**2) * sizes.prod() / sizes.sum())

    def _moments(self, sides: np.ndarray) -> tuple[np.ndarray, ...]:
        """Size, mean and variance (2, measures), and whether half of both sides have each."""
        members = ((sides[:, None] == [0, 1]) * self.counts[:, None]).astype(np.float32)
        totals = self._powers.reshape(-1, len(sides)) @ members
        size, sums, squares = totals.reshape(3, -1, 2).transpose(0, 2, 1)
        mean, squares = np.stack([sums, squares]) / np.maximum(size, 1e-9)
        enough = np.maximum(members.sum(axis=0) / 2, 2) - 1e-3
        return size, mean, np.maximum(squares - mean**2, 0), (size >= enough[:, None]).all(axis=0)

    @cached_property
    def _powers(self) -> np.ndarray:
        """(3, measures, observations): each value's powers 0, 1 and 2, or 0 where it is missing."""
        values = self.features.values
        powers = np.empty((3, *values.shape), np.float32)
        powers[0] = ~np.isnan(values)
        # Counting from the least value keeps the squares exact in single precision.
        np.fmax(values - np.fmin.reduce(values, axis=1)[:, None], 0, out=powers[1])
        np.square(powers[1], out=powers[2])
        return powers

    @cached_property
    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        assert self.superposed is not None
        return 1.0 * ~np.isnan(self.superposed[..., 0]), np.nan_to_num(self.superposed)

    @cached_property
    def _mobility(self) -> np.ndarray:
        """(columns,): the mean squared distance from the mean place."""
        seen, places = self._places
        size = np.maximum(seen.sum(axis=0), 1)
        mean = places.sum(axis=0) / size[:, None]
        return np.einsum("npd,npd->p", places, places) / size - (mean**2).sum(axis=1)
