"""Means and spreads per position, from arrays (observations, positions, …) with NaN for absence."""

from dataclasses import dataclass

import numpy as np

from proteinang.geometry.rotations import proper_svd
from proteinang.stats.matrix_fisher import fitting
from proteinang.stats.sphere.estimation import von_mises_fisher_sme
from proteinang.stats.uncertainty import MIN_BLOCKS, cluster_sums, t_quantile

FEWEST_UNITS = MIN_BLOCKS  # for an interval or a concentration; F needs four rotations to exist
Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Sample:
    """The observations that have a value at each position.

    Attributes
    ----------
    values
        (observations, positions, k), with 0 where absent.
    shares
        (observations, positions): weights that sum to 1 at each position, and are 0 where absent.
    unit
        (observations,): each one's independent unit, from 0.
    """

    values: np.ndarray
    shares: np.ndarray
    unit: np.ndarray

    @staticmethod
    def of(values: np.ndarray, weights: np.ndarray, unit: np.ndarray) -> "Sample":
        """From `values` (observations, positions, …) with NaN where absent."""
        values = values.reshape(*values.shape[:2], -1)
        absent = np.isnan(values[..., 0])
        shares = ~absent * weights[:, None]
        shares /= np.maximum(shares.sum(axis=0), 1e-300)
        return Sample(np.where(absent[..., None], 0, values), shares, unit)

    @property
    def n(self) -> np.ndarray:
        """(positions,): the number of observations."""
        return np.count_nonzero(self.shares, axis=0)

    @property
    def units(self) -> np.ndarray:
        """(positions,): the number of independent units."""
        return np.count_nonzero(cluster_sums(self.shares, self.unit), axis=0)

    @property
    def mean(self) -> np.ndarray:
        """(positions, k): the weighted mean."""
        return np.einsum("np,npk->pk", self.shares, self.values)

    def spread(self, centre: np.ndarray) -> np.ndarray:
        """The RMS distance from the true centre, and its 95% interval: (3, positions)."""
        residuals = self.values - centre
        squares = self.shares * np.einsum("npk,npk->np", residuals, residuals)
        by_unit = cluster_sums(self.shares, self.unit)
        units, self_pairs = np.count_nonzero(by_unit, axis=0), (by_unit**2).sum(axis=0)
        # `self_pairs` is the chance that two draws by weight come from one unit.
        inflation = 1 / np.where(units > 1, np.maximum(1 - self_pairs, 1e-12), np.inf)

        # Residuals lack the error of the centre. For equal weights this is the factor n/(n − 1).
        unit_errors = cluster_sums(self.shares[..., None] * residuals, self.unit)
        within = squares.sum(axis=0)
        variance = within + inflation * np.einsum("upk,upk->p", unit_errors, unit_errors)

        # The error of log variance, by a linearised jackknife over units. A few residuals
        # understate it, so it is kept above that for as many normal points in a plane.
        influence = cluster_sums(squares, self.unit) / np.maximum(within, 1e-300) - by_unit
        error = np.sqrt(inflation * np.maximum((influence**2).sum(axis=0), self_pairs))
        margin = np.where(units >= FEWEST_UNITS, t_quantile(units - 1) * error, np.nan)
        limits = variance * np.exp([np.zeros_like(margin), -margin, margin])
        return np.where(self.n > 1, np.sqrt(limits), np.nan)


def _with_interval(name: str, spread: np.ndarray) -> Columns:
    return dict(zip((name, f"{name}_low", f"{name}_high"), spread, strict=True))


def _degrees(chord: np.ndarray) -> np.ndarray:
    return np.degrees(2 * np.arcsin(np.minimum(chord / 2, 1)))


def mean_form(places: Sample) -> Columns:
    """The columns `x`, `y`, `z` and `spread` of `form.tsv`, in Å."""
    mean = np.where(places.n[:, None] > 0, places.mean, np.nan)
    return dict(zip("xyz", mean.T, strict=True)) | place_spread(places, "spread")


def place_spread(places: Sample, name: str) -> Columns:
    """The RMS distance from the mean place in Å, with its interval, under this `name`."""
    return _with_interval(name, places.spread(places.mean))


def orientations(frames: Sample) -> Columns:
    """The `orientation_*` columns, from rotation matrices.

    The matrix Fisher fit is by likelihood, so it has the same mean and spread as the sample.
    """
    u, d, vt = proper_svd(frames.mean.reshape(-1, 3, 3))
    chord = frames.spread((u @ vt).reshape(-1, 9)) / np.sqrt(2)
    turns = fitting.mean_turns(d)
    fitted = (frames.units >= FEWEST_UNITS) & (turns.min(axis=1) > fitting.SMALLEST_VARIANCE)
    s = np.full_like(d, np.nan)
    s[fitted] = fitting.likeliest_singular_values(turns[fitted])[0]
    concentrations = {f"orientation_s{i}": values for i, values in enumerate(s.T, 1)}
    return _with_interval("orientation_spread", _degrees(chord)) | concentrations


def directions(unit_vectors: Sample) -> Columns:
    """The `direction_*` columns: a von Mises–Fisher fit, and the spread in degrees."""
    mu, kappa = von_mises_fisher_sme(unit_vectors.values.swapaxes(0, 1), unit_vectors.shares.T)
    chord = unit_vectors.spread(mu)
    fitted = (unit_vectors.units >= FEWEST_UNITS) & (chord[0] ** 2 > fitting.SMALLEST_VARIANCE)
    mu[unit_vectors.n == 0] = np.nan
    return {
        **{f"direction_{axis}": values for axis, values in zip("xyz", mu.T, strict=True)},
        "direction_kappa": np.where(fitted, kappa, np.nan),
        **_with_interval("direction_spread", _degrees(chord)),
    }
