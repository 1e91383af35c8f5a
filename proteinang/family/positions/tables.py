"""The tables that describe positions: their modes, their states, and who is in which."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from proteinang.alignment.aligned import AlignedFamily
from proteinang.family.positions.populations import Tally
from proteinang.family.positions.states import States
from proteinang.family.torsions import Torsions
from proteinang.stats.angles import wrap
from proteinang.stats.linalg import outer, pairs
from proteinang.stats.result import OK, TOO_FEW, TOO_SHORT
from proteinang.stats.robust.modes import ModesFit
from proteinang.stats.uncertainty import MIN_BLOCKS, t_quantile
from proteinang.stats.von_mises.normalizer import circular_spread
from proteinang.store.schemas import fit as schemas
from proteinang.store.tables import Table

RIGID_SPREAD = 15  # degrees; helices and strands of homologues stay within it, and loops do not
DOMINANT = 0.9  # the population from which a position is said to have one state
NOT_OBSERVED, NO_MODE = "not observed", "none"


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


def fewest_units(family: AlignedFamily) -> int:
    return MIN_BLOCKS if family.unit_kind == "block" else 2


def position_tables(
    family: AlignedFamily, torsions: Torsions, modes: ModesFit, states: Iterable[States]
) -> list[tuple[Table, pl.DataFrame]]:
    weight = family.observations["weight"].to_numpy()[torsions.observation]
    tally = Tally(
        torsions.column, weight, torsions.cluster, torsions.n_columns, fewest_units(family)
    )
    found = _modes(family, torsions, modes, tally)
    labels = modes.mode[torsions.observation, torsions.column].astype(int) + 1
    names = [NO_MODE, *map(str, range(1, labels.max() + 1))]
    members = [_assignments(family, "mode", names, torsions.observation, torsions.column, labels)]
    rows = []
    for each in states:
        observation, column = np.nonzero(each.codes >= 0)
        codes = each.codes[observation, column]
        rows.append(_states(family, each, observation, column, codes))
        members.append(_assignments(family, each.kind, each.names, observation, column, codes))
    order = ["position", "kind", pl.col("population").neg(), "state"]
    return [
        (schemas.POSITIONS, _positions(family, torsions, tally, found)),
        (schemas.MODES, found),
        (schemas.STATES, pl.concat(rows).sort(order) if rows else schemas.STATES.empty()),
        (schemas.ASSIGNMENTS, pl.concat(members)),
    ]


def _keys(family: AlignedFamily, columns: np.ndarray) -> pl.DataFrame:
    return family.positions.select(*schemas.POSITION).gather(columns)


def _modes(
    family: AlignedFamily, torsions: Torsions, modes: ModesFit, tally: Tally
) -> pl.DataFrame:
    found, errors, mode = modes.model, modes.se, modes.mode[torsions.observation, torsions.column]
    row = np.where(mode >= 0, np.searchsorted(found.column, torsions.column) + mode, -1)
    mode_of, known = row[row >= 0], np.isfinite(torsions.theta[row >= 0])
    counts = np.stack([np.bincount(mode_of, each, len(found)) for each in known.T], axis=1)
    seen, twice = np.where(counts > 0, 1, np.nan), np.where(counts > 1, 1, np.nan)
    sound = np.where(tally.units[found.column, None] >= tally.fewest, 1, np.nan)
    t, spread = t_quantile(modes.dof), np.degrees(circular_spread(found.kappa, found.lam)) * twice
    se_mu, stretch = np.degrees(errors.mu) * sound, np.exp(t * errors.log_spread * sound)
    parameters = {
        "mu": np.degrees(wrap(found.mu)) * seen,
        "se_mu": se_mu,
        "margin_mu": np.minimum(t * se_mu, 180),
        "kappa": found.kappa * twice,
        "se_kappa": errors.kappa * sound,
        "spread": spread,
        "spread_low": spread / stretch,
        "spread_high": np.minimum(spread * stretch, 180),
        "lambda": found.lam * outer(twice, twice),
        "se_lambda": errors.lam * sound[..., None],
    }
    columns = {
        "mode": found.rank() + 1,
        "n": np.bincount(mode_of, minlength=len(found)),
        "units": modes.n_units,
        **tally.shares(row, found.column),
        **by_angle(parameters, family.angle_names),
    }
    return _keys(family, found.column).hstack(pl.DataFrame(columns, nan_to_null=True))


def _positions(
    family: AlignedFamily, torsions: Torsions, tally: Tally, modes: pl.DataFrame
) -> pl.DataFrame:
    dominant = (
        modes.with_columns(modes=pl.len().over("position"))
        .filter(mode=1)
        .drop("resnum", "icode", "mode", "n", "units")
    )
    measured = {
        "n": torsions.depth,
        "n_eff": np.bincount(tally.column, tally.weight, tally.n_columns),
        "units": tally.units,
        **tally.variation(torsions.theta),
    }
    spreads = [pl.col(f"spread_{name}") for name in family.angle_names]
    is_tight = pl.mean_horizontal(spread**2 for spread in spreads).sqrt() < RIGID_SPREAD
    is_dominated = pl.col("population") >= DOMINANT - 1e-9
    has_errors = pl.any_horizontal(pl.col("^se_mu_.*$").is_not_null())
    too_few = TOO_SHORT if family.unit_kind == "block" else TOO_FEW
    table = (
        family.positions.hstack(pl.DataFrame(measured, nan_to_null=True))
        .join(dominant, on="position", how="left", maintain_order="left")
        .with_columns(
            pl.col("modes").fill_null(0),
            status=pl.when(n=0)
            .then(pl.lit(NOT_OBSERVED))
            .when(has_errors)
            .then(pl.lit(OK))
            .otherwise(pl.lit(too_few)),
            behaviour=pl.when(pl.col("variation").is_null())
            .then(None)
            .when(~is_dominated & (pl.col("modes") > 1))
            .then(pl.lit("several states"))
            .when(is_dominated & is_tight)
            .then(pl.lit("rigid"))
            .otherwise(pl.lit("flexible")),
        )
    )
    return table.select(*schemas.POSITIONS.schema, pl.exclude(*schemas.POSITIONS.schema, "units"))


def _states(
    family: AlignedFamily,
    states: States,
    observation: np.ndarray,
    column: np.ndarray,
    codes: np.ndarray,
) -> pl.DataFrame:
    weight, unit = (
        family.observations[name].to_numpy()[observation] for name in ("weight", "unit")
    )
    tally = Tally(column, weight, unit, family.positions.height, fewest_units(family))
    keys, state_of, counts = np.unique(
        column * len(states.names) + codes, return_inverse=True, return_counts=True
    )
    columns, codes = np.divmod(keys, len(states.names))
    found = {
        "kind": pl.repeat(states.kind, len(keys), eager=True),
        "state": pl.Series(states.names).gather(codes),
        "n": counts,
        **tally.shares(state_of, columns),
    }
    return _keys(family, columns).hstack(pl.DataFrame(found, nan_to_null=True))


def _assignments(
    family: AlignedFamily,
    kind: str,
    names: list[str],
    observation: np.ndarray,
    column: np.ndarray,
    codes: np.ndarray,
) -> pl.DataFrame:
    member, n_members = family.observations["member_index"].to_numpy(), len(family.members)
    cells = column * n_members + member[observation]
    keys, counts = np.unique(cells * len(names) + codes, return_counts=True)
    cell, codes = np.divmod(keys, len(names))
    return pl.DataFrame(
        {
            "position": cell // n_members + 1,
            "kind": pl.repeat(kind, len(keys), eager=True),
            "state": pl.Series(names).gather(codes),
            "member": pl.Series(family.members).gather(cell % n_members),
            "share": counts / np.bincount(cells)[cell],
        }
    )
