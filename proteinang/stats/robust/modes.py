"""The distinct modes of each column, with their members and standard errors."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from proteinang.errors import UserError
from proteinang.stats.result import StandardErrors
from proteinang.stats.robust.distinct import distinct_groups
from proteinang.stats.robust.estimator import Prior, estimate
from proteinang.stats.robust.mode_errors import RefittedUnits, leave_out, standard_errors
from proteinang.stats.robust.model import Modes
from proteinang.stats.robust.sample import ColumnSample, check_size
from proteinang.stats.robust.seeds import find_seeds, typical_covariance
from proteinang.stats.units import Units

PRIOR_COUNT = 2  # points; weaker than the prior for prediction, since these estimates are reported
MERGING_BREADTH = 4  # while merging, a small group is presumed broad, so it must stand well apart
SPARE_SEEDS = 5  # a broad mode uses up several
FINAL_ROUNDS = 4  # the points of the groups that were dropped need a few rounds to settle
# Hundreds of models may share one entry's weight. They still show a state's shape and its distance
# from another, so they must not be outweighed by a prior that was meant for a handful of points.
LEAST_MEAN_WEIGHT = 0.25


@dataclass(frozen=True)
class ModesFit:
    """The result of `fit_modes`, for M modes in all.

    Attributes
    ----------
    model : the `Modes`, by column and falling population.
    mode : (observations, columns), each observation's mode from 0, or −1; as `model.assign` gives.
    se : standard errors of `mu` (radians), `kappa` and `log_spread`, each (M, p), and of `lam`
        (M, p, p). They are NaN unless two units, or one long enough time series, saw the angle
        in the mode.
    dof : (M, p), the degrees of freedom of Student's t for those errors.
    n_units : (M,), the number of units that have a point in each mode.
    """

    model: Modes
    mode: np.ndarray
    se: StandardErrors
    dof: np.ndarray
    n_units: np.ndarray


def fit_modes(
    theta: ArrayLike | ColumnSample,
    weights: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    max_modes: int = 5,
    units: Units | None = None,
) -> ModesFit:
    """Find the distinct modes of each column, and fit each a multivariate von Mises distribution.

    The estimator is score matching with a heavy tail, and with a wrapped-normal prior that is
    learnt from all the columns. Two modes differ in some angle by over 40° and by over twice the
    sum of their spreads, and the density dips between them. Each but the largest has 1% of the
    weight, and either two clusters or ten observations. Strays belong to no mode.

    Parameters
    ----------
    theta : (observations, columns, p) or, for one column, (observations, p). In radians, with NaN
        for a missing angle.
    weights : (observations,). Against the prior, a weight of 1 counts as one observation.
    clusters : a label per observation; those that share one may be dependent.
    max_modes : the most modes that a column may have.
    units : what the errors take as independent, if not the clusters: for example proteins, or the
        replicas of a time series.

    Returns
    -------
    A `ModesFit`.

    Examples
    --------
    >>> centres = np.radians([[-63, -43]] * 30 + [[-120, 130]] * 10)
    >>> fit = fit_modes(np.random.default_rng(0).vonmises(centres, 100))
    >>> fit.model.population.tolist()
    [0.75, 0.25]
    >>> fit.model.assign(np.radians([[-115, 135], [60, 40]])).mode.ravel().tolist()
    [1, -1]
    """
    sample = ColumnSample.of(theta, weights, clusters)
    check_size(sample.theta, max_modes, "max_modes")
    if units is None:
        cluster = np.zeros(sample.n_observations, int)
        cluster[sample.observation] = sample.cluster
        units = Units.of(cluster)
    if len(units.unit) != sample.n_observations:
        raise UserError(f"units has {len(units.unit)} observations, not {sample.n_observations}")
    units = RefittedUnits(units.unit, units.part, units.is_series)
    modes, refits = _fit_batches(sample, units, max_modes)
    modes, kept, row = _with_populations(modes, sample)
    errors = standard_errors(modes, [x[:, kept] for x in refits], sample, row, units, PRIOR_COUNT)
    mode = sample.as_table(np.append(modes.rank(), -1).astype(np.int8)[row], -1)
    return ModesFit(modes, mode, *errors)


def _fit_batches(sample: ColumnSample, units: Units, most: int) -> tuple[Modes, list[np.ndarray]]:
    """The modes in no order and without populations, and what `leave_out` gives for them."""
    weight = sample.weight * max(LEAST_MEAN_WEIGHT / sample.weight.mean(), 1)
    masses = [batch.gather(weight) for batch in sample.batches]
    seeds = [
        find_seeds(batch, mass, most + SPARE_SEEDS, batch.pool)
        for batch, mass in zip(sample.batches, masses, strict=True)
    ]
    prior = Prior(typical_covariance(seeds, masses), PRIOR_COUNT, PRIOR_COUNT)
    merging = replace(prior, rare_breadth=MERGING_BREADTH)
    blocks, parts, refits = units.block[sample.observation], [], []
    for start, mass in zip(seeds, masses, strict=True):
        batch = start.batch
        groups = distinct_groups(start, mass, batch.gather(sample.cluster), merging, most)
        fit = estimate(groups, mass, prior, FINAL_ROUNDS)
        parts.append(Modes(**vars(fit.mixtures), tail=fit.tail, population=fit.mixtures.weights))
        refits.append(leave_out(fit, mass, batch.gather(blocks), units.n_blocks, prior))
    return Modes.join(parts), [np.hstack(each) for each in zip(*refits, strict=True)]


def _with_populations(modes: Modes, sample: ColumnSample) -> tuple[Modes, np.ndarray, np.ndarray]:
    """The modes that have members, in order; their former rows; and each point's row, or −1."""
    kept, table = modes.order(), sample.as_table(sample.theta, np.nan)
    while True:
        found = modes[kept]
        mode = found.assign(table).mode[sample.observation, sample.column]
        row = np.where(mode >= 0, np.searchsorted(found.column, sample.column) + mode, -1)
        count = np.bincount(row + 1, sample.weight, len(found) + 1)[1:]
        if count.all():
            break
        kept = kept[count > 0]
    population = count / np.bincount(sample.column, sample.weight)[found.column]
    order = np.lexsort((-population, found.column))
    row = np.append(np.argsort(order), -1)[row]
    return replace(found, population=population)[order], kept[order], row
