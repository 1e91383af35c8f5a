"""The reference's chain, and how its neighbours depend on each other: stored for `sample`."""

from typing import Any

import numpy as np
import polars as pl

from proteinang.alignment.aligned import AlignedFamily
from proteinang.stats.angles import sin_cos
from proteinang.store.schemas.align import BACKBONE

PRIOR_OBSERVATIONS = 8  # what the family's average correlations count for at each bond
CLIP = 2.5  # standard deviations; one stray residue should not set a correlation


def chain_template(
    family: AlignedFamily, theta: np.ndarray, previous: np.ndarray, mode_of: np.ndarray
) -> dict[str, Any] | None:
    """`theta` (observations, positions, angles) ends with ω for a protein."""
    residues = (
        pl.scan_parquet(family.folder / BACKBONE.file, glob=False)
        .filter(member=family.reference)
        .collect()
    )
    residues = (
        residues.filter(pl.col("model") == pl.col("model").min())
        .with_columns(pl.col("linked") & pl.col("position").is_not_null().shift(fill_value=False))
        .drop_nulls("position")
    )
    if residues.is_empty():
        return None
    columns, p = residues["position"].to_numpy() - 1, len(family.angle_names)
    weights = family.observations["weight"].to_numpy()[:, None] * (mode_of[:, columns] >= 0)
    modes, before = np.maximum(mode_of[:, columns], 0).astype(int), np.roll(columns, 1)
    n_modes = int(modes.max()) + 1
    cells = modes + n_modes * np.arange(len(columns))

    def by_mode(values: np.ndarray) -> np.ndarray:
        return np.bincount(cells.ravel(), (weights * values).ravel(), n_modes * len(columns))

    def mean_by_mode(angles: np.ndarray) -> np.ndarray:
        return np.arctan2(*map(by_mode, sin_cos(angles)))

    standard = np.empty((*modes.shape, p))
    for k in range(p):
        angles = theta[:, columns, k]
        deviation = sin_cos(angles - mean_by_mode(angles)[cells])[0]
        variance = by_mode(deviation**2) / np.maximum(by_mode(~np.isnan(angles)), 1e-12)
        standard[..., k] = np.clip(deviation / np.sqrt(variance + 1e-12)[cells], -CLIP, CLIP)

    bonded = np.minimum(weights, np.roll(weights, 1, axis=1)) * (previous[:, columns] == before)
    pairs = cells + (np.roll(modes, 1, axis=1) + (n_modes - 1) * np.arange(len(columns))) * n_modes
    mode_pairs = np.bincount(pairs.ravel(), bonded.ravel(), n_modes**2 * len(columns))
    template = {
        **residues.select("position", "resnum", "icode", "resname", "linked").to_dict(
            as_series=False
        ),
        "chain": residues["chain"][0],
        "backbone": pl.Series(
            residues["backbone"].to_numpy().round(3).ravel(), nan_to_null=True
        ).to_list(),
        "mode_pairs": mode_pairs.reshape(-1, n_modes, n_modes).round(3).tolist(),
        "correlations": _neighbour_correlations(standard, bonded).round(3).tolist(),
    }
    if family.polymer == "protein":
        omega = theta[:, columns, p]
        is_cis, is_trans = np.abs(omega) < np.pi / 2, np.abs(omega) >= np.pi / 2
        cis = by_mode(is_cis) / np.maximum(by_mode(is_cis | is_trans), 1e-12)
        trans = np.where(
            by_mode(is_trans) > 0, mean_by_mode(np.where(is_trans, omega, np.nan)), np.pi
        )
        template["cis_share"] = cis.reshape(-1, n_modes).round(4).tolist()
        template["trans_omega"] = trans.reshape(-1, n_modes).round(4).tolist()
    return template


def _neighbour_correlations(standard: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(residues, p, p) between the angles before and after each bond, shrunk to their average."""
    after = standard.swapaxes(0, 1)
    before, weights = np.roll(after, 1, axis=0), weights.T[..., None]
    products = (before * weights).mT @ after
    scales = np.sqrt(
        (before**2 * weights).mT @ (after != 0) * (((before != 0) * weights).mT @ after**2)
    )
    average = products.sum(axis=0) / np.maximum(scales.sum(axis=0), 1e-12)
    return (products + PRIOR_OBSERVATIONS * average) / (scales + PRIOR_OBSERVATIONS)
