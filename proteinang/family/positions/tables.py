"""`positions.tsv` and `modes.tsv`: each position's modes, and how much it varies."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from proteinang.alignment.aligned import AlignedFamily
from proteinang.family.positions.membership import keys_of, population_columns
from proteinang.family.positions.states import States
from proteinang.stats.angles import wrap
from proteinang.stats.convergence import effective_sizes
from proteinang.stats.linalg import outer, pairs
from proteinang.stats.populations import Populations, populations, variation
from proteinang.stats.result import OK, TOO_FEW, TOO_SHORT
from proteinang.stats.robust.modes import ModesFit
from proteinang.stats.robust.sample import ColumnSample
from proteinang.stats.uncertainty import t_quantile
from proteinang.stats.von_mises.normalizer import circular_spread
from proteinang.store.schemas.fit import POSITIONS

RIGID_SPREAD = 15  # degrees; helices and strands of homologues stay within it, and loops do not
DOMINANT = 0.9  # the population from which a position is said to have one state
NOT_OBSERVED, ONE_STRUCTURE = "not observed", "too few structures"


def by_angle(values: dict[str, np.ndarray], names: Sequence[str]) -> dict[str, np.ndarray]:
    """Table columns from arrays (M, p), angle by angle, and then from arrays (M, p, p)."""
    columns: dict[str, np.ndarray] = {}
    for j, name in enumerate(names):
        columns |= {f"{key}_{name}": each[:, j] for key, each in values.items() if each.ndim == 2}
    for j, k in zip(*pairs(len(names)), strict=True):
        pair = f"{names[j]}_{names[k]}"
        columns |= {
            f"{key}_{pair}": each[:, j, k] for key, each in values.items() if each.ndim == 3
        }
    return columns


def position_tables(
    family: AlignedFamily, sample: ColumnSample, fit: ModesFit
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows of `positions.tsv` and of `modes.tsv`."""
    theta = sample.as_table(sample.theta, np.nan)
    states = States.of_modes(fit.mode, theta)
    shares = populations(states.codes, len(states.names), family.units, family.weights)
    modes = _modes(family, sample, fit, shares)
    spread = variation(theta, family.units, family.weights)
    measured = {
        "n": sample.depth,
        "n_eff": effective_sizes(theta, family.units, family.weights),
        "variation": np.degrees(spread.value),
        "variation_low": np.degrees(spread.low),
        "variation_high": np.degrees(spread.high),
    }
    return _positions(family, pl.DataFrame(measured, nan_to_null=True), modes), modes


def _modes(
    family: AlignedFamily, sample: ColumnSample, fit: ModesFit, shares: Populations
) -> pl.DataFrame:
    found, se, mode = fit.model, fit.se, fit.mode[sample.observation, sample.column]
    row = (np.searchsorted(found.column, sample.column) + mode)[mode >= 0]
    known = np.isfinite(sample.theta[mode >= 0])
    counts = np.stack([np.bincount(row, each, len(found)) for each in known.T], axis=1)
    # An angle needs one observation for a mean, and two for a spread.
    seen, twice = np.where(counts > 0, 1, np.nan), np.where(counts > 1, 1, np.nan)
    t, spread = t_quantile(fit.dof), np.degrees(circular_spread(found.kappa, found.lam)) * twice
    stretch = np.exp(np.minimum(t * se.log_spread, 10))
    parameters = {
        "mu": np.degrees(wrap(found.mu)) * seen,
        "se_mu": np.degrees(se.mu),
        "margin_mu": np.minimum(t * np.degrees(se.mu), 180),
        "kappa": found.kappa * twice,
        "se_kappa": se.kappa,
        "spread": spread,
        "spread_low": spread / stretch,
        "spread_high": np.minimum(spread * stretch, 180),
        "lambda": found.lam * outer(twice, twice),
        "se_lambda": se.lam,
    }
    columns = {
        "mode": found.rank() + 1,
        "n": np.bincount(row, minlength=len(found)),
        "units": fit.n_units,
        **population_columns(shares, found.column, found.rank() + 1),
        **by_angle(parameters, family.angle_names),
    }
    return keys_of(family, found.column).hstack(pl.DataFrame(columns, nan_to_null=True))


def _positions(family: AlignedFamily, measured: pl.DataFrame, modes: pl.DataFrame) -> pl.DataFrame:
    dominant = (
        modes.with_columns(modes=pl.len().over("position"))
        .filter(mode=1)
        .select("position", pl.exclude("mode", "n", "units", *family.positions.columns))
    )
    spreads = [pl.col(f"spread_{name}") for name in family.angle_names]
    is_tight = pl.mean_horizontal(spread**2 for spread in spreads).sqrt() < RIGID_SPREAD
    is_dominated = pl.col("population") >= DOMINANT - 1e-9
    has_errors = pl.any_horizontal(pl.col("^se_mu_.*$").is_not_null())
    table = (
        family.positions.hstack(measured)
        .join(dominant, on="position", how="left", maintain_order="left")
        .with_columns(
            pl.col("modes").fill_null(0),
            status=pl.when(n=0)
            .then(pl.lit(NOT_OBSERVED))
            .when(has_errors & pl.col("se_population").is_not_null())
            .then(pl.lit(OK))
            .when(n=1)
            .then(pl.lit(TOO_FEW))
            .otherwise(pl.lit(TOO_SHORT if family.is_simulation else ONE_STRUCTURE)),
            behaviour=pl.when(pl.col("variation").is_null())
            .then(None)
            .when(~is_dominated & (pl.col("modes") > 1))
            .then(pl.lit("several states"))
            .when(is_dominated & is_tight)
            .then(pl.lit("rigid"))
            .otherwise(pl.lit("flexible")),
        )
    )
    return table.select(*POSITIONS.schema, pl.exclude(*POSITIONS.schema))
