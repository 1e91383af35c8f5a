"""The pooled mixture as a table, and a check of it against the data."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from proteinang.family.position_tables import by_angle, spread_in_degrees
from proteinang.stats.angles import wrap
from proteinang.stats.mixture.model import VonMisesMixture

EDGES = np.linspace(-np.pi, np.pi, 37)
DRAWS = 20_000


def pooled_table(pooled: VonMisesMixture, names: Sequence[str]) -> pl.DataFrame:
    parameters = {
        "mu": np.degrees(wrap(pooled.mu)),
        "kappa": pooled.kappa,
        "spread": spread_in_degrees(pooled.kappa, pooled.lam),
        "lambda": pooled.lam,
    }
    numbers = np.arange(1, pooled.n_components + 1)
    return pl.DataFrame(
        {"component": numbers, "population": pooled.weights, **by_angle(parameters, names)}
    )


def pooled_check(
    pooled: VonMisesMixture, theta: np.ndarray, weights: np.ndarray, names: Sequence[str]
) -> pl.DataFrame:
    """The mixture's histograms are those of seeded draws from it."""
    draws, tables = pooled.sample(DRAWS, 0), []
    for name, values, drawn in zip(names, theta.T, draws.T, strict=True):
        known = np.isfinite(values)
        if known.any():
            observed = np.histogram(wrap(values[known]), EDGES, weights=weights[known])[0]
            table = {
                "angle": name,
                "degrees": np.degrees(EDGES[1:] + EDGES[:-1]).round() / 2,
                "observed": observed / observed.sum(),
                "expected": np.histogram(wrap(drawn), EDGES)[0] / DRAWS,
            }
            tables.append(pl.DataFrame(table))
    return pl.concat(tables)


def misfit(check: pl.DataFrame) -> dict[str, float]:
    """Each angle's total variation distance: the share of residues that the mixture misplaces."""
    distance = (pl.col("observed") - pl.col("expected")).abs().sum() / 2
    return dict(check.group_by("angle", maintain_order=True).agg(distance).iter_rows())
