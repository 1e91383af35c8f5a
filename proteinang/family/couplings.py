"""Couplings λ between torsions: within a residue, between neighbours, and across the molecule."""

from itertools import combinations, product
from typing import Any

import numpy as np
import polars as pl

from proteinang.family.basins import basin_deviations
from proteinang.family.dependence import Evidence, conditional_tests, pairwise_tests
from proteinang.family.discovery import SIGNIFICANT, q_values
from proteinang.stats.angles import sin_cos
from proteinang.stats.uncertainty import MIN_BLOCKS, jackknife_se
from proteinang.stats.von_mises.system import (
    sample_d,
    sample_w,
    solve_system,
    with_diagonal,
    wrapped_normal_system,
)
from proteinang.store.schemas.comparisons import COUPLINGS

ACROSS_THE_BOND = [
    *product(["phi", "psi"], repeat=2),
    *product(["delta", "epsilon", "zeta"], ["alpha", "beta", "gamma", "delta"]),  # an RNA suite
    ("chi", "chi"),
]
FEWEST_UNITS = 5
PRIOR_WEIGHT = 1.0  # observations of uncoupled angles, which keep λ finite
LEAST_VARIANCE = np.radians(0.1) ** 2
CHUNK_VALUES = 500_000
NODE_OCCUPANCY = 0.5
OBSERVATIONS_PER_NODE = 4
FEWEST_NETWORK_OBSERVATIONS = 100
MOST_NODES = 1500
MOST_NETWORK_ROWS = 20_000


def coupling_table(
    theta: np.ndarray,
    names: list[str],
    previous: np.ndarray,
    observations: pl.DataFrame,
    is_series: bool,
) -> tuple[pl.DataFrame, list[str]]:
    """Couplings of angles (observations, positions, names), and notes.

    `previous` (observations, positions) is the column of the residue that each is bonded to, or −1.
    """
    weights, p = observations["weight"].to_numpy(), len(names)
    deviations = basin_deviations(theta.reshape(len(theta), -1), weights)
    evidence = Evidence.of(deviations, observations, is_series)
    first, second = _local_pairs(names, commonest_previous(previous, weights))
    chunks = np.array_split(
        np.arange(len(first)), 1 + len(first) * max(len(theta), 200) // CHUNK_VALUES
    )
    table = pl.concat(
        _pairwise(deviations, weights, evidence, first[c], second[c], previous, p) for c in chunks
    )
    if table.is_empty():
        return COUPLINGS.empty(), [
            f"Couplings need at least {FEWEST_UNITS} independent observations."
        ]

    nodes = np.flatnonzero(weights @ ~np.isnan(deviations) >= NODE_OCCUPANCY * weights.sum())
    needed = max(OBSERVATIONS_PER_NODE * len(nodes), FEWEST_NETWORK_OBSERVATIONS)
    available = len(evidence.rows) * np.median(evidence.worth)
    note = (
        "Couplings are pairwise: each shows how two nearby torsions vary together within their main "
        f"basins, directly or through others. A network of all {len(nodes)} torsions "
    ) + (
        f"is beyond the limit of {MOST_NODES}."
        if len(nodes) > MOST_NODES
        else f"needs about {needed:,} independent observations, and there are {available:,.0f}."
    )
    if 2 < len(nodes) <= MOST_NODES and available >= needed:
        network = _network(deviations, weights, evidence, nodes)
        local = pl.struct("first", "second").is_in(
            table.select(pl.struct("first", "second")).to_series().implode()
        )
        rest = table.join(network, on=["first", "second"], how="anti", maintain_order="left")
        table = pl.concat([network.with_columns(local=local), rest.with_columns(local=True)])
        note = (
            f"Couplings are conditional: each shows how two of {len(nodes)} torsions vary together "
            "within their main basins, with all the others held fixed."
        )
    table = table.with_columns(q=q_values(table["p"].to_numpy()))
    if "local" in table.columns and table.height > MOST_NETWORK_ROWS:
        table = table.filter(pl.col("local") | (pl.col("q") < SIGNIFICANT))
        note += " Distant pairs are listed only if they are significant."
    for side, index in (("1", table["first"].to_numpy()), ("2", table["second"].to_numpy())):
        labels = {f"position_{side}": index // p + 1, f"angle_{side}": pl.Series(names)[index % p]}
        table = table.with_columns(**labels)
    return table.sort("first", "second").select(list(COUPLINGS.schema)), [note]


def commonest_previous(previous: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each column, the one that it is most often bonded to, or −1."""
    tallies = [np.bincount(column + 1, weights * (column >= 0)) for column in previous.T]
    return np.array([tally.argmax() - 1 for tally in tallies])


def _local_pairs(names: list[str], before: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices into the flattened (position, angle), for pairs within a residue and across a bond."""
    p, after = len(names), np.flatnonzero(before >= 0)
    within = np.array(list(combinations(range(p), 2)))
    across = np.array([(names.index(a), names.index(b)) for a, b in ACROSS_THE_BOND if a in names])
    own = p * np.arange(len(before))[:, None, None] + within
    bonded = p * np.stack([before[after], after], axis=1)[:, None] + across
    first, second = np.concatenate([own.reshape(-1, 2), bonded.reshape(-1, 2)]).T
    return first, second


def _pairwise(
    deviations: np.ndarray,
    weights: np.ndarray,
    evidence: Evidence,
    first: np.ndarray,
    second: np.ndarray,
    previous: np.ndarray,
    p: int,
) -> pl.DataFrame:
    """The bivariate sine model of each pair, by score matching, with a jackknife and a test."""
    usable = ~np.isnan(deviations[:, first]) & ~np.isnan(deviations[:, second])
    usable &= (first // p == second // p) | (previous[:, second // p] == first // p)
    p_value, count, n_eff = pairwise_tests(evidence, first, second, usable)
    kept = (count >= FEWEST_UNITS) & (n_eff > 3)
    first, second, used = first[kept], second[kept], (weights[:, None] * usable[:, kept]).T

    sin, cos = sin_cos(np.stack([deviations.T[first], deviations.T[second]], axis=-1))
    variance = (used[:, None] @ sin**2)[:, 0] / used.sum(axis=1, keepdims=True)
    prior = wrapped_normal_system(
        with_diagonal(np.zeros((2, 2)), np.maximum(variance, LEAST_VARIANCE))
    )
    groups = [evidence.clusters == label for label in np.unique(evidence.clusters)]
    w, d = (
        np.array([part(sin[:, g], cos[:, g], used[:, g]) for g in groups])
        for part in (sample_w, sample_d)
    )
    whole_w, whole_d = (
        w.sum(axis=0) + PRIOR_WEIGHT * prior[0],
        d.sum(axis=0) + PRIOR_WEIGHT * prior[1],
    )
    kappa, lam = solve_system(whole_w, whole_d)
    se = jackknife_se(solve_system(whole_w - w, whole_d - d)[1][..., 0, 1])
    enough = np.count_nonzero(d[..., 0], axis=0) >= MIN_BLOCKS
    return _rows(
        first,
        second,
        lam[:, 0, 1],
        np.where(enough, se, np.nan),
        kappa.prod(axis=1),
        p_value[kept],
        n_eff[kept],
        "pairwise",
    )


def _network(
    deviations: np.ndarray, weights: np.ndarray, evidence: Evidence, nodes: np.ndarray
) -> pl.DataFrame:
    """One multivariate von Mises model of all `nodes`, by matrix-free score matching."""
    from proteinang.stats.von_mises.matrix_free import coupling_errors, solve_many

    sin, cos = sin_cos(deviations[:, nodes])
    variance = np.maximum(weights @ sin**2 / (weights @ (cos != 0)), LEAST_VARIANCE)
    prior: dict[str, Any] = {"prior_variance": variance, "prior_weight": PRIOR_WEIGHT}
    kappa, lam, _ = solve_many(sin, cos, weights, **prior)
    se = coupling_errors(sin, cos, weights, kappa, lam, evidence.clusters, **prior)
    p_value, n_eff = conditional_tests(evidence, nodes)
    pairs = i, j = np.triu_indices(len(nodes), 1)
    return _rows(
        nodes[i],
        nodes[j],
        lam[pairs],
        se[pairs],
        kappa[i] * kappa[j],
        p_value[pairs],
        n_eff[pairs],
        "conditional",
    )


def _rows(
    first: np.ndarray,
    second: np.ndarray,
    lam: np.ndarray,
    se: np.ndarray,
    kappas: np.ndarray,
    p: np.ndarray,
    n_eff: np.ndarray,
    kind: str,
) -> pl.DataFrame:
    correlation = np.clip(lam / np.sqrt(np.where(kappas > 0, kappas, np.nan)), -1, 1)
    columns = {
        "first": first,
        "second": second,
        "lambda": lam,
        "se": np.where(np.isfinite(se), se, np.nan),
        "p": p,
    }
    return pl.DataFrame(columns).with_columns(
        correlation=correlation, n_eff=n_eff, kind=pl.lit(kind)
    )
