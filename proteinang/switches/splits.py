"""Divisions of the observations in two: found by a test, then refined by all the measures."""

from dataclasses import dataclass, replace

import numpy as np

from proteinang.stats.clusters.mixture import OUTSIDE
from proteinang.switches.candidates import (
    NO_DEPARTURE,
    Candidates,
    frames_per_observation,
    list_candidates,
)
from proteinang.switches.sample import SEPARATION, Sample

MOST_DISTANCES = 40  # in a model; more add time and no certainty
# Many weak measures of a neighbouring split would outvote the few strong ones of this one.
LEAST_SHARE_OF_BEST = 0.8
PERFECT_SEPARATION = 8  # standard deviations; such a measure misplaces one observation in 30,000
REFINEMENTS = 4  # the sides have nearly always settled by the third
MOST_TRIED = 100  # of each sort of seed, which bounds the time in a family whose every loop differs
# Correlations between two splits' sides. Above the first they are one split, and above the second
# a seed is not worth refining.
SAME_SPLIT, SAME_SEED = 0.8, 0.9
# The r-th split may have r times the p of the first, up to this r (Benjamini and Hochberg).
MOST_RELAXED = 5


@dataclass(frozen=True)
class Split:
    """Two sides, and the evidence for them.

    Attributes
    ----------
    sides
        (observations,): 0, 1 or `OUTSIDE`.
    seed
        The one variable whose gap passed the test.
    log_p
        That test's corrected log p.
    tested
        (observations,): the share of its count that each had in that test. It is below 1 for
        frames, and 0 outside the conformer in which a further stop was sought.
    separations
        (measures,): how clearly each measure tells the sides apart, in standard deviations.
    rows
        The measures that place an observation, best first.
    columns
        The alignment columns that move.
    rank
        By how many splits `log_p` may be divided, as a false discovery rate.
    """

    sides: np.ndarray
    seed: Candidates
    log_p: float
    tested: np.ndarray
    separations: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    rank: int = 1

    @property
    def is_departure(self) -> bool:
        """Whether side 1 holds whatever leaves a stretch's usual place."""
        return bool(self.seed.departing[0] != NO_DEPARTURE)

    @property
    def is_doubtful(self) -> bool:
        """Whether only doubtful columns showed it."""
        return bool(self.seed.doubtful[0])


def find_splits(sample: Sample, level: float) -> list[Split]:
    """The distinct splits, at the false discovery rate `level`.

    There is none unless some corrected p is at most `level`. Only a seed is tested: refining it
    changes which observations are on which side, and never makes a split where the test found none.
    """
    candidates = list_candidates(sample)
    log_p, gaps = candidates.test(sample.counts, sample.least_count)
    loosest = min(MOST_RELAXED * level, 1)
    passed = np.flatnonzero(log_p <= np.log(loosest))
    # Sure columns go first. Departures are wanted only where no definite conformer explains them.
    sort = 2 * candidates.doubtful + (candidates.departing != NO_DEPARTURE)
    passed = passed[np.lexsort([log_p[passed], sort[passed]])]
    seeds, sort = candidates[passed], sort[passed]
    seed_sides = _Sides(seeds.sides(gaps.threshold[passed]))
    found: list[Split] = []
    untried, tried = np.ones(len(passed), bool), np.zeros(4)
    for index in range(len(passed)):
        if not untried[index] or tried[sort[index]] >= MOST_TRIED:
            continue
        tried[sort[index]] += 1
        sides, seed = seed_sides.sides[index], seeds[[index]]
        untried &= seed_sides.correlation(sides) < SAME_SEED
        if _is_explained(sample, seed.departing[0], sides, found):
            continue
        if split := split_from(sample, seed, sample.counts, loosest):
            untried &= seed_sides.correlation(split.sides) < SAME_SEED
            _add_distinct(sample, found, split)
    found.sort(key=lambda split: split.log_p)
    ranked = [replace(split, rank=min(rank, MOST_RELAXED)) for rank, split in enumerate(found, 1)]
    fails = [split.log_p > np.log(level * split.rank) for split in ranked]
    return ranked[: [*fails, True].index(True)]


def split_from(sample: Sample, seed: Candidates, weights: np.ndarray, level: float) -> Split | None:
    """Test one variable among the observations that have `weights`, and refine its two sides."""
    log_p, gaps = seed.test(weights, sample.least_count)
    frames = 1.0
    if sample.in_time_order and log_p[0] <= np.log(level):
        frames = frames_per_observation(seed.values[0, weights > 0], gaps)
        log_p, gaps = seed.test(weights / frames, sample.least_count)
    if log_p[0] > np.log(level):
        return None
    sides = seed.sides(gaps.threshold)[0]
    is_departure = seed.departing[0] != NO_DEPARTURE
    for _ in range(REFINEMENTS):
        separations = sample.departures(sides) if is_departure else sample.separations(sides)
        rows = best_measures(sample, separations * (sample.sure | seed.doubtful[0]))
        if not len(rows):
            return None
        if sample.features.measures.circular[rows[0]]:
            rows = _with_neighbouring_torsions(sample, rows)
        before, sides = sides, sample.mixture(rows, sides).labels(sample.features.values[rows])
        if sample.sizes(sides).min() < sample.least_count:
            return None
        if (before == sides).all():
            break
    columns = sample.moving_columns(sides, separations, rows)
    return Split(sides, seed, float(log_p[0]), (weights > 0) / frames, separations, rows, columns)


def is_same_split(first: Split, second: Split) -> bool:
    """Whether two splits put nearly the same observations together."""
    return bool(_Sides(first.sides[None]).correlation(second.sides)[0] >= SAME_SPLIT)


def best_measures(sample: Sample, separations: np.ndarray, least: float = SEPARATION) -> np.ndarray:
    """The torsions whose `separations` reach `least`, and each residue's best distance, best first.

    Only those nearly as good as the best are kept, and then the best that each observation has. A
    measure that many lack is marked down, since the hard cases may be among them.
    """
    measures, merit = sample.features.measures, separations * sample.coverage**2
    rows = np.flatnonzero(separations >= least)
    rows = rows[np.argsort(-merit[rows], kind="stable")]
    if not len(rows):
        return rows
    strong = merit[rows] >= LEAST_SHARE_OF_BEST * min(merit[rows[0]], PERFECT_SEPARATION)
    kept = measures.circular[rows]
    lengths = np.flatnonzero(~kept & strong)
    firsts = np.unique(measures.ends[:, rows[lengths]].T, return_index=True)[1] // 2
    # Torsions are known in every frame of a trajectory, so the best is kept even if it is weaker.
    kept &= strong | (np.cumsum(kept) == 1)
    kept[lengths[np.unique(firsts)[:MOST_DISTANCES]]] = True
    unplaced = np.isnan(sample.features.values[rows[kept]]).all(axis=0)
    kept[np.isnan(sample.features.values[np.ix_(rows, unplaced)]).argmin(axis=0)] = True
    return rows[kept]


class _Sides:
    """Many splits' sides (splits, observations), ready to be compared with one more."""

    def __init__(self, sides: np.ndarray) -> None:
        self.sides = sides
        self._indicators = np.stack([sides != OUTSIDE, sides == 1]).astype(np.float32)

    def correlation(self, other: np.ndarray) -> np.ndarray:
        """The absolute correlation with `other`, over the observations that both place."""
        sums = self._indicators @ np.stack([other != OUTSIDE, other == 1], 1).astype(np.float32)
        (n, theirs), (ours, both) = sums.transpose(0, 2, 1).astype(float)
        spread = ours * (n - ours) * theirs * (n - theirs)
        return np.abs(n * both - ours * theirs) / np.sqrt(np.maximum(spread, 1))


def _with_neighbouring_torsions(sample: Sample, rows: np.ndarray) -> np.ndarray:
    """Add the backbone torsions that touch those in `rows`, since one angle is no conformation."""
    measures = sample.features.measures
    backbone = np.flatnonzero(measures.in_backbone)
    place = np.flatnonzero(np.isin(backbone, rows))
    beside = backbone[np.clip(np.add.outer(place, [-1, 1]), 0, len(backbone) - 1)]
    is_near = np.abs(measures.column[beside] - measures.column[backbone[place], None]) <= 1
    return np.append(rows, np.setdiff1d(beside[is_near], rows))


def _add_distinct(sample: Sample, found: list[Split], split: Split) -> None:
    """Of two versions of one split, keep the sides that explain more of the movement."""
    for index, other in enumerate(found):
        if is_same_split(split, other):
            columns = np.union1d(split.columns, other.columns)
            gain = sample.explained(split.sides, columns) - sample.explained(other.sides, columns)
            if gain > 0 and not (split.is_departure or split.is_doubtful):
                found[index] = replace(split, seed=other.seed, log_p=other.log_p)
            return
    found.append(split)


def _is_explained(sample: Sample, column: int, sides: np.ndarray, found: list[Split]) -> bool:
    """Whether most of those who depart at `column` are in a known conformer there."""
    known = np.zeros(len(sides), bool)
    for split in found:
        if column in split.columns and not split.is_departure:
            usual = sample.sizes(np.where(sides == 0, split.sides, OUTSIDE)).argmax()
            known |= split.sides == 1 - usual
    return bool(sample.counts[(sides == 1) & known].sum() > sample.sizes(sides)[1] / 2)
