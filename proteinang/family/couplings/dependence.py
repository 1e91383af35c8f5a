"""Rank tests for dependence between torsions, which need no assumption about their shapes."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import gammaln, ndtri, stdtr

from proteinang.alignment.aligned import AlignedFamily
from proteinang.alignment.units.proteins import sequence_tree
from proteinang.stats.groups.differences import averages
from proteinang.stats.uncertainty import autocorrelation_time

MOST_INFLATION = 1e4  # of a variance, by regression on the other columns
CLADE_SCALE = 2  # a contrast this many times the usual size parts two clades, and is left out
PRIOR_TORSIONS = 10  # of average size, so that a contrast's scale is steady in a small molecule


@dataclass(frozen=True)
class Evidence:
    """What the tests may use.

    Attributes
    ----------
    scores : (rows, torsions) normal scores with mean 0; NaN where a row says nothing of a torsion.
    is_series : whether rows are frames, or else independent contrasts between entries.
    information : (torsions,) the share of an independent observation that one row is.
    """

    scores: np.ndarray
    is_series: bool
    information: np.ndarray

    @classmethod
    def of(cls, deviations: np.ndarray, family: AlignedFamily) -> "Evidence":
        """From torsions (observations, torsions), freed of what replicas or relatives share."""
        table = family.observations.with_row_index("row")
        if family.is_simulation:
            # Chains of one replica are not independent, so its first stands for it.
            track = pl.col("track")
            table = table.filter(track == track.min().over("replica"))
            rows, replica = table["row"].to_numpy(), family.units.unit[table["row"]]
            scores = normal_scores(deviations[rows])
            scores -= averages(scores, replica)[replica]
            return cls(scores, True, 1 / autocorrelation_time(scores))
        first = table.unique("fold", keep="first", maintain_order=True)
        merges = sequence_tree(family.sequences[first["member_index"]])
        contrasts = sister_contrasts(normal_scores(deviations[first["row"]]), merges)
        # Distant relatives differ more in every torsion, which would widen a chance correlation.
        seen = np.isfinite(contrasts).sum(axis=1, keepdims=True)
        squares = np.nansum(contrasts**2, axis=1, keepdims=True)
        scale = np.sqrt((squares + PRIOR_TORSIONS) / (seen + PRIOR_TORSIONS))
        contrasts = (contrasts / scale)[scale[:, 0] <= CLADE_SCALE]
        return cls(normal_scores(contrasts), False, np.ones(deviations.shape[1]))


def sister_contrasts(values: np.ndarray, merges: np.ndarray) -> np.ndarray:
    """Differences (n − 1, columns) between the two branches at each node of a tree.

    What a clade shares then shows in one row, however many members it has (Felsenstein 1985). If
    the `values` (n, columns) are independent, so are the contrasts, with the same variance. Row k
    of `merges` (n − 1, 2) joins two nodes into node n + k.
    """
    sums, counts = list(np.nan_to_num(values)), list(np.isfinite(values) * 1.0)
    contrasts = np.empty((len(merges), values.shape[1]))
    for row, (left, right) in enumerate(merges):
        sums.append(sums[left] + sums[right])
        counts.append(counts[left] + counts[right])
        variance = counts[left] * counts[right] * counts[-1]
        difference = sums[left] * counts[right] - sums[right] * counts[left]
        contrasts[row] = difference / np.sqrt(np.where(variance > 0, variance, np.nan))
    return contrasts


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Each column's ranks as normal quantiles. Ties share their mean rank; NaN stays NaN."""
    columns = np.ascontiguousarray(values.T)
    order = columns.argsort(axis=1)
    ascending = np.take_along_axis(columns, order, axis=1)
    starts = np.ones(columns.shape, bool)
    starts[:, 1:] = ascending[:, 1:] != ascending[:, :-1]
    first = np.flatnonzero(starts)
    sizes = np.diff(first, append=starts.size)
    ranks = np.repeat(first % len(values) + (sizes + 1) / 2, sizes).reshape(columns.shape)
    ranks[np.isnan(ascending)] = np.nan
    count = (~np.isnan(columns)).sum(axis=1, keepdims=True)
    scores = np.empty_like(ranks)
    np.put_along_axis(scores, order, ndtri(ranks / (count + 1)), axis=1)
    return scores.T


def pairwise_tests(
    evidence: Evidence, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """p, the rows used and their effective number, for the pairs of columns (first, second)."""
    a, b = evidence.scores[:, first], evidence.scores[:, second]
    used = np.isfinite(a + b)
    count = used.sum(axis=0)
    a, b = (np.where(used, x, 0) for x in (a, b))
    a, b = (x - used * (x.sum(axis=0) / np.maximum(count, 1)) for x in (a, b))
    spread = np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0))
    correlation = (a * b).sum(axis=0) / np.maximum(spread, 1e-12)
    # Bartlett's variance of a correlation, 1 + 2Σρ₁ρ₂, is at most the faster series' own time.
    n_eff = count * np.maximum(evidence.information[first], evidence.information[second])
    # Far in the tail the t distribution gives too small a p, so it gets one degree of freedom
    # fewer than usual. No order of n ranks can be rarer than 1 in n!, which bounds p from below.
    floor = np.minimum(2 * np.exp(-gammaln(n_eff + 1)), 1)
    return np.maximum(_correlation_p(correlation, n_eff - 3), floor), count, n_eff


def conditional_tests(
    evidence: Evidence, nodes: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """p and n_eff (nodes, nodes) of partial correlations; None if some columns fix another."""
    seen = ~np.isnan(evidence.scores[:, nodes])
    scores = np.where(seen, evidence.scores[:, nodes], 0)
    scatter = scores.T @ scores + 1e-6 * np.eye(len(nodes))
    precision = np.linalg.inv(scatter)
    if (np.diag(precision) * np.diag(scatter)).max() > MOST_INFLATION:
        return None
    scale = np.sqrt(np.diag(precision))
    information = evidence.information[nodes]
    if evidence.is_series:
        information = np.minimum(information, 1 / autocorrelation_time(scores @ precision))
    # Angles that go missing together share their zeros, which widens a chance correlation.
    share = seen.mean(axis=0)
    together = seen.T.astype(np.float32) @ seen.astype(np.float32) / len(seen)
    overlap = np.minimum(np.outer(share, share) / np.maximum(together, 1e-9), 1)
    n_eff = (len(seen) - len(nodes)) * np.maximum.outer(information, information) * overlap
    return _correlation_p(precision / np.outer(scale, scale), n_eff), n_eff


def _correlation_p(correlation: np.ndarray, dof: np.ndarray) -> np.ndarray:
    dof = np.maximum(dof, 1e-3)
    t = np.abs(correlation) * np.sqrt(dof / np.maximum(1 - correlation**2, 1e-12))
    return 2 * stdtr(dof, -t)
