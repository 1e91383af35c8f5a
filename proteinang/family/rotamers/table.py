"""The rows of `rotamers.tsv`: each rotamer's population, means and concentrations."""

import numpy as np
import polars as pl
from scipy import sparse

from proteinang.alignment.aligned import AlignedFamily
from proteinang.alignment.identity import GAP
from proteinang.alignment.labels import with_residue_numbers
from proteinang.family.rotamers.side_chains import Locations
from proteinang.family.rotamers.wells import CHI, MOST_ROTAMERS, RESNAMES, residue_types
from proteinang.stats.populations import populations_from_sums
from proteinang.stats.robust.distinct import LEAST_POPULATION
from proteinang.stats.robust.estimator import Prior
from proteinang.stats.robust.groups import fit_groups, packed_groups
from proteinang.stats.robust.modes import LEAST_MEAN_WEIGHT, PRIOR_COUNT
from proteinang.store.schemas.rotamers import ROTAMERS

USUAL_SPREAD = np.radians(10)  # of a χ angle within one rotamer at one position
FEWEST_FOR_KAPPA = PRIOR_COUNT + 1  # with fewer side chains, κ would be mostly the prior's
CELLS_AT_ONCE = 1 << 20  # blocks × rotamers


def rotamer_table(family: AlignedFamily, locations: Locations) -> pl.DataFrame:
    """A row per rotamer. A side chain that lacks an angle of its name counts for nothing."""
    chains = locations.side_chains
    whole = np.flatnonzero(chains.rotamer >= 0)
    if not len(whole):
        return ROTAMERS.empty()
    observation = locations.observation[whole]
    weight = family.weights[observation] * locations.share[whole]
    keys = locations.site[whole] * MOST_ROTAMERS + chains.rotamer[whole]
    keys, row = np.unique(keys, return_inverse=True)
    site, rotamer = np.divmod(keys, MOST_ROTAMERS)
    column, residue = np.divmod(site, len(RESNAMES))

    # As for modes, frames say more about a rotamer's shape than their effective number does.
    mass = weight * max(LEAST_MEAN_WEIGHT / weight.mean(), 1)
    table = pl.DataFrame(
        {
            "position": column + 1,
            "resname": pl.Series(RESNAMES)[residue],
            "rotamer": chains.named(residue, rotamer),
            **_populations(family, site, row, observation, weight),
            **_shapes(chains.folded[whole], row, mass, chains.wells.symmetry[residue]),
            "n": _distinct(row, observation),
            "units": _distinct(row, family.units.unit[observation]),
            "resname_share": _type_shares(family)[column, residue],
        }
    )
    table = table.filter(pl.col("population") >= LEAST_POPULATION).sort(
        "position", -pl.col("resname_share"), "resname", -pl.col("population"), "rotamer"
    )
    return with_residue_numbers(table, family.positions).select(list(ROTAMERS.schema))


def _distinct(row: np.ndarray, label: np.ndarray) -> np.ndarray:
    """How many different labels each row has."""
    span = int(label.max()) + 1
    pairs = np.sort(row * span + label)
    return np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] // span)


def _populations(
    family: AlignedFamily,
    site: np.ndarray,
    row: np.ndarray,
    observation: np.ndarray,
    weight: np.ndarray,
) -> dict[str, np.ndarray]:
    """Each row against the other rows of its `site`."""
    units, parts = family.units, []
    inside = sparse.csc_array(
        (weight, (units.block[observation], row)), (units.n_blocks, len(site))
    )
    owner = np.unique(site, return_inverse=True)[1]
    totals = inside @ sparse.csc_array((np.ones(len(site)), (np.arange(len(site)), owner)))
    for rows in np.array_split(np.arange(len(site)), 1 + np.prod(inside.shape) // CELLS_AT_ONCE):
        own, total = inside[:, rows].toarray(), totals[:, owner[rows]].toarray()
        found = populations_from_sums(np.dstack([own, np.maximum(total - own, 0)]), units)
        parts.append([each[:, 0] for each in (found.share, found.low, found.high)])
    return dict(
        zip(("population", "population_low", "population_high"), np.hstack(parts), strict=True)
    )


def _shapes(
    folded: np.ndarray, row: np.ndarray, weight: np.ndarray, symmetry: np.ndarray
) -> dict[str, np.ndarray]:
    """Each angle's mean and concentration, brought back from the doubled circle."""
    point, k = np.nonzero(np.isfinite(folded))
    groups = packed_groups(folded[point, k, None], row[point] * len(CHI) + k, symmetry.size)
    prior = Prior(np.full((1, 1), USUAL_SPREAD**2), PRIOR_COUNT, PRIOR_COUNT)
    fit = fit_groups(groups, weight[point], prior)
    n, mu, kappa = (each.reshape(symmetry.shape) for each in (groups.depth, fit.mu, fit.kappa))
    mu = np.where(n > 0, np.degrees(mu) / symmetry, np.nan)
    kappa = np.where(n >= FEWEST_FOR_KAPPA, kappa * symmetry**2, np.nan)
    return {f"mu_{name}": mu[:, k] for k, name in enumerate(CHI)} | {
        f"kappa_{name}": kappa[:, k] for k, name in enumerate(CHI)
    }


def _type_shares(family: AlignedFamily) -> np.ndarray:
    """(positions, types): each type's share of the weight of a column's residues."""
    member = family.observations["member_index"].to_numpy()
    weight = np.bincount(member, family.weights, len(family.sequences))
    residue = residue_types(family.sequences)
    counts = np.array([weight @ (residue == each) for each in range(len(RESNAMES))])
    return (counts / np.maximum(weight @ (family.sequences != GAP), 1e-300)).T
