"""The variables that are tested for a gap, and the correction for testing so many."""

from dataclasses import dataclass, fields

import numpy as np

from proteinang.stats.clusters.gaps import Gaps, find_gaps
from proteinang.stats.clusters.mixture import OUTSIDE
from proteinang.stats.uncertainty import autocorrelation_time
from proteinang.switches.features import DISTANCE_ERROR, LEAST_SHIFT, Features
from proteinang.switches.sample import Sample

KINDS = 4  # distances, torsions, components and departures
STRETCH = 3  # residues over which a departure is averaged, so that one misplaced atom is none
# A departure is the logarithm of a distance. It is known to about 15%, and must at least triple.
DEPARTURE_ERROR, LEAST_DEPARTURE = 0.15, np.log(3)
NO_DEPARTURE = -1
# Frames count as independent this many autocorrelation times apart. Cutting a slow drift in two
# shortens the time that is left within the halves, and this makes up for it.
TIMES_APART = 3


@dataclass(frozen=True)
class Candidates:
    """Variables (candidates, observations) in `values`. The other attributes are (candidates,).

    Attributes
    ----------
    error, least_change
        As in `Measures`.
    log_tests
        The logarithm of the factor by which the variable's p-value must be multiplied.
    doubtful
        Whether it rests on a doubtful column.
    departing
        For a departure from the usual place, the stretch's middle column; else `NO_DEPARTURE`.
    """

    values: np.ndarray
    error: np.ndarray
    least_change: np.ndarray
    log_tests: np.ndarray
    doubtful: np.ndarray
    departing: np.ndarray

    @staticmethod
    def of(
        values: np.ndarray,
        error: np.ndarray | float,
        least_change: np.ndarray | float,
        log_tests: np.ndarray | float,
        doubtful: np.ndarray | bool = False,
        departing: np.ndarray | int = NO_DEPARTURE,
    ) -> "Candidates":
        """Like the constructor, but one number may stand for all the candidates."""
        others = error, least_change, log_tests, doubtful, departing
        return Candidates(values, *(np.broadcast_to(each, len(values)) for each in others))

    @staticmethod
    def measured(
        features: Features, log_tests: np.ndarray | float, doubtful: np.ndarray | bool = False
    ) -> "Candidates":
        """Distances and torsions as they are."""
        error, least_change = features.measures.error, features.measures.least_change
        return Candidates.of(features.values, error, least_change, log_tests, doubtful)

    @staticmethod
    def join(parts: list["Candidates"]) -> "Candidates":
        names = [field.name for field in fields(Candidates)]
        return Candidates(*(np.concatenate([getattr(p, name) for p in parts]) for name in names))

    def __getitem__(self, rows: np.ndarray | list[int]) -> "Candidates":
        return Candidates(*(getattr(self, field.name)[rows] for field in fields(self)))

    def test(self, weights: np.ndarray, least_count: float) -> tuple[np.ndarray, Gaps]:
        """The corrected log p of each variable's clearest gap, and the gaps."""
        gaps = find_gaps(
            self.values,
            weights,
            resolution=self.error,
            least_shift=self.least_change,
            least_count=least_count,
        )
        # A gap among distances that are all short is not a departure.
        is_near = (self.departing != NO_DEPARTURE) & (gaps.threshold < np.log(LEAST_SHIFT))
        return np.where(
            is_near | np.isnan(gaps.threshold), np.inf, gaps.log_p + self.log_tests
        ), gaps

    def sides(self, thresholds: np.ndarray) -> np.ndarray:
        """(candidates, observations): 0 below each threshold, 1 above it, `OUTSIDE` if missing."""
        above = (self.values > thresholds[:, None]).astype(np.int8)
        return np.where(np.isnan(self.values), np.int8(OUTSIDE), above)


def list_candidates(sample: Sample) -> Candidates:
    """Distances, torsions, the distances' principal components, and departures.

    The four kinds share the error rate equally, and the variables of a kind share it in proportion
    to their standard deviations (weighted Bonferroni). Components and weights come from the
    covariance alone. In a normal sample that says nothing of how the observations lie along any
    direction, so using it costs no correction.
    """
    vary = sample.features.vary
    features, sd = sample.features[vary], sample.standard_deviations[vary]
    circular = features.measures.circular
    totals = np.where(circular, sd[circular].sum(), sd[~circular].sum())
    parts = [Candidates.measured(features, np.log(KINDS * totals / sd), ~sample.sure[vary])]
    if (components := sample.components) is not None:
        # Scaled so that a score moves as far as the distance that it moves most.
        scores = components.scores * np.abs(components.loadings).max(axis=1, keepdims=True)
        log_tests = np.log(KINDS * components.sd.sum() / components.sd)
        parts.append(Candidates.of(scores, DISTANCE_ERROR, LEAST_SHIFT, log_tests))
    if sample.superposed is not None:
        parts.append(_departures(sample, sample.superposed))
    return Candidates.join(parts)


def frames_per_observation(values: np.ndarray, gaps: Gaps) -> float:
    """How many frames of one variable count as an independent observation, given its one gap.

    The time is that of the fluctuations within the two groups. A rare jump between them makes the
    variable itself slow, but it is no less clear for being rare.
    """
    inside = values[(values >= gaps.low[0]) & (values <= gaps.high[0])].astype(float)
    for side in (inside > gaps.threshold[0], inside <= gaps.threshold[0]):
        inside[side] -= inside[side].mean() if side.any() else 0
    return TIMES_APART * (float(autocorrelation_time(inside)) - 1) + 1


def _departures(sample: Sample, superposed: np.ndarray) -> Candidates:
    """The logarithm of each stretch's distance from its median place.

    It shows a loop that has one well-defined place and leaves it in many directions. No single
    distance or torsion has two groups then.
    """
    seen = ~np.isnan(superposed[..., 0])
    measured = np.unique(sample.features.measures.ends)
    columns = measured[seen[:, measured].mean(axis=0) >= 0.5]
    places = np.ascontiguousarray(superposed[:, columns].transpose(1, 2, 0), np.float32)
    middle = seen[:, columns].sum(axis=0)[:, None, None] // 2
    places -= np.take_along_axis(np.sort(places), middle, axis=2)
    away = np.sqrt(np.einsum("pdn,pdn->pn", places, places))
    starts = np.arange(len(columns) - STRETCH + 1)
    stretches = away[starts[:, None] + np.arange(STRETCH)]
    counts = np.sum(~np.isnan(stretches), axis=1)
    mean = np.nansum(stretches, axis=1) / np.where(counts, counts, np.nan)
    values = np.log(mean + DISTANCE_ERROR, dtype=np.float32)
    columns, log_tests = columns[starts + STRETCH // 2], np.log(KINDS * max(len(starts), 1))
    doubtful = np.isin(columns, sample.doubtful)
    return Candidates.of(values, DEPARTURE_ERROR, LEAST_DEPARTURE, log_tests, doubtful, columns)
