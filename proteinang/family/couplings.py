"""Couplings λ between torsions: within a residue, between neighbours, and across the molecule."""

from itertools import combinations, product

import numpy as np
import polars as pl

from proteinang.family.basins import basin_deviations
from proteinang.family.coupling_fits import FEWEST_UNITS, fit_network, fit_pairs
from proteinang.family.dependence import Evidence
from proteinang.family.discovery import SIGNIFICANT, q_values
from proteinang.store.schemas.comparisons import COUPLINGS

ACROSS_THE_BOND = [
    *product(["phi", "psi"], repeat=2),
    *product(["delta", "epsilon", "zeta"], ["alpha", "beta", "gamma", "delta"]),  # an RNA suite
    ("chi", "chi"),
]
CHUNK_VALUES = 500_000
NODE_OCCUPANCY = 0.5
OBSERVATIONS_PER_NODE = 4
FEWEST_NETWORK_OBSERVATIONS = 100
MOST_NODES = 1500
MOST_DISTANT_ROWS = 20_000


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
    pairs, parts = _local_pairs(names, previous, weights), []
    for chunk in np.array_split(pairs, 1 + len(pairs) * max(len(theta), 200) // CHUNK_VALUES):
        before, after = chunk.T // p
        adjacent = (before == after) | (previous[:, after] == before)
        parts.append(fit_pairs(deviations, weights, evidence, chunk, adjacent))
    table = pl.concat(parts).with_columns(local=True)
    if table.is_empty():
        return COUPLINGS.empty(), [f"Couplings need {FEWEST_UNITS} independent observations."]

    nodes = np.flatnonzero(weights @ ~np.isnan(deviations) >= NODE_OCCUPANCY * weights.sum())
    obstacle = _why_no_network(len(nodes), len(evidence.rows) * np.median(evidence.worth))
    if obstacle or (network := fit_network(deviations, weights, evidence, nodes)) is None:
        obstacle = obstacle or "cannot be fitted, because some torsions determine others"
        note = (
            "Couplings are pairwise: each shows how two nearby torsions vary together within their "
            f"main basins, directly or through others. A whole-molecule network {obstacle}."
        )
    else:
        keys = ["first", "second"]
        network = network.join(table.select(*keys, "local"), on=keys, how="left")
        table = pl.concat([network, table.join(network, on=keys, how="anti")])
        note = (
            f"Couplings are conditional: each shows how two of {len(nodes)} torsions vary together "
            "within their main basins, with all the others held fixed."
        )
    table = table.with_columns(q=q_values(table["p"].to_numpy()))
    if table["local"].null_count() > MOST_DISTANT_ROWS:
        table = table.filter(pl.col("local") | (pl.col("q") < SIGNIFICANT))
        note += " Distant pairs are listed only if they are significant."
    for side, index in (("1", table["first"].to_numpy()), ("2", table["second"].to_numpy())):
        labels = {f"position_{side}": index // p + 1, f"angle_{side}": pl.Series(names)[index % p]}
        table = table.with_columns(**labels)
    return table.sort("first", "second").select(list(COUPLINGS.schema)), [note]


def _why_no_network(nodes: int, observations: float) -> str | None:
    if not 3 <= nodes <= MOST_NODES:
        return f"takes from 3 to {MOST_NODES:,} torsions, and there are {nodes:,}"
    needed = max(OBSERVATIONS_PER_NODE * nodes, FEWEST_NETWORK_OBSERVATIONS)
    if observations < needed:
        return f"needs about {needed:,} independent observations, and there are {observations:,.0f}"
    return None


def _local_pairs(names: list[str], previous: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(pairs, 2) of flattened (position, angle): within a column, and across its commonest bond."""
    tallies = [np.bincount(column + 1, weights * (column >= 0)) for column in previous.T]
    before = np.array([tally.argmax() - 1 for tally in tallies])
    p, after = len(names), np.flatnonzero(before >= 0)
    within = np.array(list(combinations(range(p), 2)))
    across = np.array([(names.index(a), names.index(b)) for a, b in ACROSS_THE_BOND if a in names])
    own = p * np.arange(len(before))[:, None, None] + within
    bonded = p * np.stack([before[after], after], axis=1)[:, None] + across
    return np.concatenate([own.reshape(-1, 2), bonded.reshape(-1, 2)])
