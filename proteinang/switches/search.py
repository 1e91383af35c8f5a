"""Switches and their conformers, put together from splits and ranked."""

from dataclasses import dataclass, replace

import numpy as np

from proteinang.stats.clusters.agreement import cross_table
from proteinang.stats.clusters.mixture import OUTSIDE, ClusterMixture
from proteinang.switches.sample import SEPARATION, Sample
from proteinang.switches.splits import (
    LEAST_SHARE_OF_BEST,
    PERFECT_SEPARATION,
    Split,
    find_splits,
    is_same_split,
    split_from,
)

MOST_CONFORMERS = 8  # the rarer ones of a loop that has more are left without a conformer
SAME_PART = 0.6  # the Jaccard index of two splits' moving residues at which they move one part
SMALLEST_PART = 8  # residues; a shorter stretch is a loop, and may hold several switches
LOOP_GAP = 2  # torsions at most this many columns apart are in one loop
# An independent split cuts all conformers alike. One that is nested in a conformer cuts the others
# less than this share as much.
LEAST_CUT = 0.2
LEAST_STEP = 1 / 3  # of a motion's main step, for a further stop along it to be a conformer
# A split of a loop is also a switch of its own if it moves this many residues elsewhere.
LEAST_ELSEWHERE = 3


@dataclass(frozen=True)
class Switch:
    """A set of residues that change together.

    Attributes
    ----------
    sample
        What it was found in.
    labels
        (observations,): each one's conformer, the commonest being 0; or `OUTSIDE`.
    columns
        The alignment columns that move, from 0.
    rows
        The measures that place an observation, as rows of the sample's features.
    mixture
        The conformers in those measures.
    splits
        The splits whose sides make the conformers.
    follows_sequence
        Whether it only tells sequences apart.
    doubtful
        Whether only doubtful columns showed it.
    region
        The name of the user's region in which it was sought.
    """

    sample: Sample
    labels: np.ndarray
    columns: np.ndarray
    rows: np.ndarray
    mixture: ClusterMixture
    splits: list[Split]
    follows_sequence: bool
    doubtful: bool
    region: str | None = None

    @property
    def conformers(self) -> int:
        return len(self.mixture.shares)

    @property
    def q(self) -> float:
        """The least false discovery rate at which one of its splits is found."""
        log_q = min(split.log_p - np.log(split.rank) for split in self.splits)
        return float(np.exp(max(log_q, np.log(np.finfo(float).tiny))))


def find_switches(sample: Sample, level: float = 0.05) -> list[Switch]:
    """The switches of `sample`, the most prominent first.

    A sample from one state gives any with a chance of at most `level`.
    """
    if not len(sample.features.values):
        return []
    singles = _ranked(sample, [_switch(sample, [split]) for split in find_splits(sample, level)])
    parts = _gathered(sample, singles, _move_one_part)
    parts = [_with_further_stops(sample, switch, level) for switch in parts]
    loops = [
        loop
        for loop in _gathered(sample, parts, _turn_one_loop, torsions_only=True)
        if not any(loop is part for part in parts)
    ]
    kept = [part for part in parts if not any(_lies_within(sample, part, loop) for loop in loops)]
    return _ranked(sample, kept + loops)


def prominence(sample: Sample, switch: Switch) -> float:
    """`Sample.extent` × (1 + the number of proteins that are seen in two of its conformers)."""
    proteins = len(sample.relatives.proteins_that_switch(switch.labels)) if sample.relatives else 0
    return sample.extent(switch.labels, switch.columns) * (1 + proteins)


def _ranked(sample: Sample, switches: list[Switch | None] | list[Switch]) -> list[Switch]:
    found = [switch for switch in switches if switch is not None]
    return sorted(found, key=lambda s: (s.follows_sequence, s.doubtful, -prominence(sample, s)))


def _switch(sample: Sample, splits: list[Split], torsions_only: bool = False) -> Switch | None:
    """The conformers that the sides of `splits` make between them; None if there are not two."""
    rows = np.concatenate([split.rows for split in splits])
    rows = rows[np.sort(np.unique(rows, return_index=True)[1])]
    columns = np.unique(np.concatenate([split.columns for split in splits]))
    if torsions_only:
        rows = np.unique(np.concatenate([_turned(sample, split) for split in splits]))
        columns = np.unique(sample.features.measures.column[rows])
    labels = cells([split.sides for split in splits])
    for step in range(3):
        sizes = sample.sizes(labels)
        order = np.argsort(-sizes.round(6), kind="stable")[: min(len(splits) + 1, MOST_CONFORMERS)]
        order = order[sizes[order] >= sample.least_count]
        if len(order) < 2:
            return None
        rank = np.full(len(sizes) + 1, OUTSIDE)
        rank[order] = range(len(order))
        labels = rank[labels]
        mixture = sample.mixture(rows, labels)
        if len(splits) == 1 or step == 2:
            break
        labels = mixture.labels(sample.features.values[rows])
    follows = sample.relatives is not None and sample.relatives.explain(labels, columns)
    doubtful = all(split.is_doubtful for split in splits)
    return Switch(sample, labels, columns, rows, mixture, splits, follows, doubtful)


def cells(sides: list[np.ndarray]) -> np.ndarray:
    """Labels from 0 for the combinations of `sides`; `OUTSIDE` where any of them is."""
    labels = np.zeros(len(sides[0]), int)
    for each in sides:
        labels = np.unique(2 * labels + (each == 1), return_inverse=True)[1]
    return np.where(np.any(np.equal(sides, OUTSIDE), axis=0), OUTSIDE, labels)


def _gathered(sample, switches, belong_together, torsions_only=False) -> list[Switch]:
    """Join to each switch the later ones that belong with it and add one conformer at most.

    Two independent switches would multiply their conformers, so they stay apart.
    """
    left, gathered = list(switches), []
    while left:
        switch, index = left.pop(0), 0
        while index < len(left):
            other = left[index]
            joins = (
                (switch.follows_sequence, switch.doubtful)
                == (other.follows_sequence, other.doubtful)
                and not (switch.splits[0].is_departure or other.splits[0].is_departure)
                and belong_together(sample, switch, other)
                and _cuts_one_conformer(sample, switch, other)
            )
            if joins and (joined := _switch(sample, switch.splits + other.splits, torsions_only)):
                switch, index = joined, 0
                left = [each for each in left if each is not other]
            else:
                index += 1
        gathered.append(switch)
    return gathered


def _cuts_one_conformer(sample: Sample, switch: Switch, other: Switch) -> bool:
    """Whether `other` divides one of the switch's conformers and leaves the rest nearly whole."""
    table = cross_table(switch.labels, other.labels, sample.counts)
    size = np.maximum(table.sum(axis=1), 1)
    # One stray observation divides nothing.
    *_, second, first = np.sort(np.maximum(size - table.max(axis=1) - 1, 0) / size)
    return bool(second <= LEAST_CUT * first)


def _move_one_part(sample: Sample, first: Switch, second: Switch) -> bool:
    ours, theirs = (np.setdiff1d(each.columns, sample.doubtful) for each in (first, second))
    shared = len(np.intersect1d(ours, theirs))
    return shared >= max(SAME_PART * len(np.union1d(ours, theirs)), SMALLEST_PART)


def _turned(sample: Sample, split: Split) -> np.ndarray:
    """The torsions of the moving columns that confirm a split."""
    measures = sample.features.measures
    confirm = measures.circular & (split.separations >= SEPARATION)
    return np.flatnonzero(confirm & np.isin(measures.column, split.columns))


def turned_columns(switch: Switch) -> np.ndarray:
    """The columns whose torsions confirm any of the switch's splits."""
    rows = np.concatenate([_turned(switch.sample, split) for split in switch.splits])
    return switch.sample.features.measures.column[rows]


def _turn_one_loop(sample: Sample, first: Switch, second: Switch) -> bool:
    """Whether neighbouring torsions show the two switches about as well as anything does."""
    for split in first.splits + second.splits:
        best = min(split.separations[split.rows[0]], PERFECT_SEPARATION)
        if split.separations[_turned(sample, split)].max(initial=0) < LEAST_SHARE_OF_BEST * best:
            return False
    apart = np.abs(turned_columns(first)[:, None] - turned_columns(second))
    return bool(np.any(apart <= LOOP_GAP))


def _lies_within(sample: Sample, part: Switch, loop: Switch) -> bool:
    if not any(split is part.splits[0] for split in loop.splits):
        return False
    elsewhere = np.abs(part.columns[:, None] - loop.columns).min(axis=1) > LOOP_GAP
    return bool(elsewhere.sum() < LEAST_ELSEWHERE)


def _with_further_stops(sample: Sample, switch: Switch, level: float) -> Switch:
    """Look within each conformer for another gap along the same motion, as in a half-open lid."""
    first = switch.splits[0]
    is_part = len(np.setdiff1d(switch.columns, sample.doubtful)) >= SMALLEST_PART
    if first.is_departure or not is_part or switch.conformers == MOST_CONFORMERS:
        return switch
    values = first.seed.values[0]
    step = abs(np.nanmean(values[first.sides == 1]) - np.nanmean(values[first.sides == 0]))
    # The motion is given, so the correction is only for the conformers that are searched.
    seed = replace(
        first.seed,
        least_change=np.maximum(first.seed.least_change, LEAST_STEP * step),
        log_tests=np.log([switch.conformers * 5]),
    )
    for conformer in range(switch.conformers):
        split = split_from(sample, seed, sample.counts * (switch.labels == conformer), level)
        if split and not any(is_same_split(split, other) for other in switch.splits):
            grown = _switch(sample, [*switch.splits, split])
            if (
                grown
                and grown.conformers > switch.conformers
                and grown.follows_sequence <= switch.follows_sequence
            ):
                return _with_further_stops(sample, grown, level)
    return switch
