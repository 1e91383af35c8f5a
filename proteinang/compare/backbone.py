"""What differs between groups in the backbone's torsions, position by position."""

import numpy as np
import polars as pl

from proteinang.alignment.aligned import AlignedFamily
from proteinang.alignment.labels import with_residue_numbers
from proteinang.compare.pairs import OTHERS, Pair, ranked
from proteinang.stats.angles import TURN, circular_mean
from proteinang.stats.groups.differences import Significance, TwoGroups
from proteinang.stats.groups.divergence import Interval, divergence
from proteinang.stats.uncertainty import t_quantile
from proteinang.store.schemas.compare import CONTRASTS

# Distributions are histograms of 10° bins, smoothed by about the error of a crystal's torsion.
BINS, BANDWIDTH = 36, np.radians(10)
_CENTRES = np.arange(BINS) * TURN / BINS
_KERNEL = np.exp((np.cos(_CENTRES[:, None] - _CENTRES) - 1) / BANDWIDTH**2)
SMOOTHING = _KERNEL / _KERNEL.sum(axis=1, keepdims=True)
# A nucleotide's seven torsions scatter so unequally that the loose ones would hide a shift in a
# tight one, so each is tested alone. φ, ψ and ω find more when they are tested together.
MOST_TESTED_TOGETHER = 3


def compared_angles(family: AlignedFamily) -> list[str]:
    """The modelled angles and, for a protein, ω."""
    return [*family.angle_names, *["omega"] * (family.polymer == "protein")]


def backbone_contrasts(family: AlignedFamily, pairs: list[Pair]) -> pl.DataFrame:
    """The rows of `contrasts.tsv`."""
    names = compared_angles(family)
    theta = family.angles(names).astype(np.float32)
    table = pl.concat(contrast_rows(theta[pair.rows], names, pair) for pair in pairs)
    table = with_residue_numbers(table, family.positions, extra=["doubtful"])
    return ranked(table, "distance").select(list(CONTRASTS.schema))


def contrast_rows(theta: np.ndarray, names: list[str], pair: Pair) -> pl.DataFrame:
    """A row per position that both groups have, from the pair's angles (rows, positions, names)."""
    parts = pair.groups.part_means(np.stack([np.cos(theta), np.sin(theta)], axis=-1))
    shapes = divergence(pair.groups, bin_numbers(theta), BINS, SMOOTHING)
    return (
        pl.DataFrame({"position": np.arange(1, theta.shape[1] + 1, dtype=np.int32)})
        .with_columns(
            **pair.columns(_test(pair.groups, *parts)),
            **_mean_differences(pair.groups, names, *parts),
            **interval_columns("js_distance", shapes.distance),
            **interval_columns("entropy_difference", shapes.entropy),
        )
        .drop_nans("distance")
    )


def bin_numbers(theta: np.ndarray) -> np.ndarray:
    """The histogram bin of each angle in radians, or −1 for NaN."""
    missing = np.isnan(theta)
    bins = np.floor(np.where(missing, 0, theta) * (BINS / TURN)).astype(np.int8)
    bins -= bins // BINS * BINS  # NumPy's remainder is ten times as slow
    bins[missing] = -1
    return bins


def _test(
    groups: TwoGroups, means: np.ndarray, unit: np.ndarray, in_first: np.ndarray
) -> Significance:
    """Test each position, from `part_means` of shape (parts, positions, angles, 2)."""
    parts, positions, angles, _ = means.shape
    if angles <= MOST_TESTED_TOGETHER or groups.units.is_series:  # replicas' test does this itself
        return groups.test_parts(means, unit, in_first)
    owner = np.repeat(np.arange(positions), angles)
    each = groups.test_parts(means.reshape(parts, -1, 2), unit, in_first, owner=owner)
    statistic, p, q = (values.reshape(positions, angles).T for values in each[:3])
    return Significance(
        np.fmax.reduce(statistic), np.fmin.reduce(p), np.fmin.reduce(q), each.least_q
    )


def interval_columns(name: str, interval: Interval) -> dict[str, np.ndarray]:
    """The columns `name`, `name_low` and `name_high`."""
    return dict(zip((name, f"{name}_low", f"{name}_high"), interval, strict=True))


def _mean_differences(
    groups: TwoGroups, names: list[str], means: np.ndarray, unit: np.ndarray, in_first: np.ndarray
) -> dict[str, np.ndarray]:
    """From `part_means` of cosines and sines, (parts, positions, angles, 2)."""
    found = groups.estimate_from_parts(means, unit, in_first)
    first, second, points = (each @ [1, 1j] for each in (found.mean_1, found.mean_2, means))
    apart = np.abs(np.angle(second * first.conj(), deg=True))
    shared = np.isfinite(apart)
    distance = np.where(shared.any(axis=1), np.sqrt(np.nansum(apart**2, axis=1)), np.nan)

    # To first order, a part turns its group's mean direction by this angle.
    centre = np.where(in_first[:, None, None], first, second)
    turns = (points * centre.conj()).imag / np.maximum(np.abs(centre) ** 2, 1e-9)
    error = groups.estimate_from_parts(turns, unit, in_first)
    margins = np.minimum(np.degrees(t_quantile(error.dof) * error.se), 180)
    # The distance is wrong by no more than the length of the error in all the angles.
    radius = np.sqrt(np.sum(margins**2, axis=1, where=shared))
    high = np.minimum(distance + radius, 180 * np.sqrt(shared.sum(axis=1)))

    largest = np.where(shared, apart, -1).argmax(axis=1)
    at_largest = np.arange(len(largest)), largest
    return {
        **interval_columns("distance", Interval(distance, np.maximum(distance - radius, 0), high)),
        "angle": np.array(names)[largest],
        "mean_1": np.angle(first[at_largest], deg=True),
        "mean_2": np.angle(second[at_largest], deg=True),
        "units_1": error.units_1.max(axis=1),
        "units_2": error.units_2.max(axis=1),
    }


def group_means(family: AlignedFamily, pairs: list[Pair]) -> pl.DataFrame:
    """Each compared group's circular means at every position where it has any."""
    theta, tables = family.angles(), {}
    for pair in pairs:
        for name, side in (
            (pair.group_1, pair.groups.in_first),
            (pair.group_2, ~pair.groups.in_first),
        ):
            rows = pair.rows[side]
            if name != OTHERS and (pair.by, name) not in tables:
                own = theta[rows]
                seen = np.isfinite(own)
                means = circular_mean(own.reshape(len(rows), -1), family.weights[rows])
                means = np.where(
                    seen.any(axis=0), np.degrees(means).reshape(seen.shape[1:]), np.nan
                )
                tables[pair.by, name] = family.positions.select(
                    "position",
                    by=pl.lit(pair.by),
                    group=pl.lit(name),
                    n=seen.any(axis=2).sum(axis=0),
                    **{f"mu_{angle}": means[:, j] for j, angle in enumerate(family.angle_names)},
                )
    return with_residue_numbers(
        pl.concat(tables.values()).filter(pl.col("n") > 0), family.positions
    )
