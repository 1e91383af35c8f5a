"""Families whose modes are known, in the shape that the fit stage reads."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from proteinang.alignment.aligned import MODELLED_ANGLES
from proteinang.family.positions.membership import assignment_table
from proteinang.family.positions.states import States
from proteinang.family.positions.tables import position_tables
from proteinang.family.torsions import family_torsions
from proteinang.stats import fit_modes
from proteinang.stats.units import Units
from proteinang.store.schemas.align import COLUMNS

CORRELATION = -0.5  # between the first two angles
SHARED = 0.8  # of a chain's variance is common to its entry


@dataclass
class SimulatedFamily:
    """Wrapped-normal modes, which the MvM only approximates. It stands in for `AlignedFamily`."""

    theta: np.ndarray
    entries: np.ndarray
    mu: np.ndarray
    spread: np.ndarray
    population: float
    modes: int
    is_simulation = False

    @classmethod
    def draw(
        cls, positions, rng, entries, chains=1, angles=2, second=0.0, strays=0.0, spreads=(4, 14)
    ):
        """A `second` mode lies 120° away in the first angle; `strays` are uniform."""
        mu = rng.uniform(-np.pi, np.pi, (positions, angles))
        spread = np.radians(np.exp(rng.uniform(*np.log(spreads), (positions, angles))))
        units = np.repeat(np.arange(entries), chains)
        own = rng.normal(size=(len(units), positions, angles))
        noise = np.sqrt(SHARED) * rng.normal(size=own.shape)[units] + np.sqrt(1 - SHARED) * own
        noise[..., 1] = CORRELATION * noise[..., 0] + np.sqrt(1 - CORRELATION**2) * noise[..., 1]
        theta, lots = mu + spread * noise, rng.random((entries, positions))[units]
        theta[lots < second, 0] += np.radians(120)
        is_stray = lots > 1 - strays
        theta[is_stray] = rng.uniform(-np.pi, np.pi, (is_stray.sum(), angles))
        return cls(theta, units, mu, spread, 1 - second - strays, 1 + (second > 0))

    def angles(self):
        return self.theta

    @property
    def polymer(self):
        return "protein" if self.theta.shape[2] == 2 else "RNA"

    @property
    def angle_names(self):
        return MODELLED_ANGLES[self.polymer]

    @property
    def members(self):
        return [f"m{index}" for index in range(len(self.entries))]

    @property
    def sequences(self):
        return np.full(self.theta.shape[:2], "A")

    @property
    def weights(self):
        return 1 / np.bincount(self.entries)[self.entries]

    @property
    def units(self):
        return Units.of(self.entries)

    @property
    def observations(self):
        index = np.arange(len(self.entries))
        return pl.DataFrame({"fold": self.entries, "weight": self.weights, "member_index": index})

    @property
    def positions(self):
        numbers = np.arange(1, self.theta.shape[1] + 1)
        table = pl.DataFrame({"position": numbers, "resnum": numbers})
        others = (name for name in COLUMNS.schema if name not in table)
        return table.with_columns(pl.lit(None, COLUMNS.schema[name]).alias(name) for name in others)


def fitted_tables(family: SimulatedFamily) -> dict[str, pl.DataFrame]:
    torsions = family_torsions(family)
    fit = fit_modes(torsions)
    positions, modes = position_tables(family, torsions, fit)
    members = assignment_table(family, [States.of_modes(fit.mode, family.theta)])
    return {"positions.tsv": positions, "modes.tsv": modes, "assignments.parquet": members}


def fitted_modes(family: SimulatedFamily) -> pl.DataFrame:
    return fitted_tables(family)["modes.tsv"]
