"""Rank tests for dependence between torsions, which need no assumption about their shapes."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import gammaln, ndtri, stdtr

from proteinang.stats.uncertainty import autocorrelation_time, time_blocks

SLOW_QUANTILE = 0.9
MOST_CLUSTERS = 40
MOST_INFLATION = 1e4  # of a variance, by regression on the other columns


@dataclass(frozen=True)
class Evidence:
    """The observations that a test may use, as normal scores (rows, angles) with NaN for gaps."""

    rows: np.ndarray
    scores: np.ndarray
    is_series: bool
    worth: np.ndarray  # per angle: the share of an independent observation that a row is
    clusters: np.ndarray  # of all observations, for standard errors

    @classmethod
    def of(cls, deviations: np.ndarray, observations: pl.DataFrame, is_series: bool) -> "Evidence":
        """One observation stands for each unit; in a simulation, one chain for each replica."""
        table = observations.with_row_index("row")
        unit = table["unit"].to_numpy()
        if not is_series:
            rows = np.unique(unit, return_index=True)[1]
            weights = np.bincount(unit, table["weight"].to_numpy())
            worth = weights.sum() ** 2 / (weights @ weights) / len(rows)
            worths = np.full(deviations.shape[1], worth)
            return cls(rows, normal_scores(deviations[rows]), False, worths, unit % MOST_CLUSTERS)
        member = pl.col("member_index")
        rows = table.filter(member == member.min().over("structure"))["row"].to_numpy()
        scores = normal_scores(deviations[rows])
        times = autocorrelation_time(scores)
        # Motion within a basin is faster than the jumps that set the family's own blocks.
        frame = (
            table.select(pl.struct("structure", "model").rank("dense") - 1).to_series().to_numpy()
        )
        blocks = time_blocks(frame.max() + 1, float(np.quantile(times, SLOW_QUANTILE)))
        return cls(
            rows,
            scores,
            True,
            1 / times,
            blocks[frame] * min(MOST_CLUSTERS, blocks[-1] + 1) // (blocks[-1] + 1),
        )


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
    evidence: Evidence, first: np.ndarray, second: np.ndarray, usable: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """p, the rows used and their worth, for pairs of columns; `usable` is (observations, pairs)."""
    a, b = evidence.scores[:, first], evidence.scores[:, second]
    used = usable[evidence.rows]
    count = used.sum(axis=0)
    a, b = (np.where(used, x, 0) for x in (a, b))
    a, b = (x - used * (x.sum(axis=0) / np.maximum(count, 1)) for x in (a, b))
    spread = np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0))
    correlation = (a * b).sum(axis=0) / np.maximum(spread, 1e-12)
    # Bartlett's variance of a correlation, 1 + 2Σρ₁ρ₂, is at most the faster series' own time.
    n_eff = count * np.maximum(evidence.worth[first], evidence.worth[second])
    # The t distribution is a little bold far out, so it gives up one more degree of freedom; and
    # whatever it says, no order of n ranks is rarer than 1 in n!.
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
    worth = evidence.worth[nodes]
    if evidence.is_series:
        worth = np.minimum(worth, 1 / autocorrelation_time(scores @ precision))
    # Angles that go missing together share their zeros, which widens a chance correlation.
    share = seen.mean(axis=0)
    together = seen.T.astype(np.float32) @ seen.astype(np.float32) / len(seen)
    overlap = np.minimum(np.outer(share, share) / np.maximum(together, 1e-9), 1)
    n_eff = (len(seen) - len(nodes)) * np.maximum.outer(worth, worth) * overlap
    return _correlation_p(precision / np.outer(scale, scale), n_eff), n_eff


def _correlation_p(correlation: np.ndarray, dof: np.ndarray) -> np.ndarray:
    dof = np.maximum(dof, 1e-3)
    t = np.abs(correlation) * np.sqrt(dof / np.maximum(1 - correlation**2, 1e-12))
    return 2 * stdtr(dof, -t)
