"""Backbones (members, residues, 3 atoms, 3) whose states are known, and samples to search."""

import numpy as np
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from proteinang.alignment.aligned import AlignedFamily
from proteinang.form.ensemble import Ensemble
from proteinang.form.registration import gather
from proteinang.geometry.bat import atoms_from_bat, bat_coordinates
from proteinang.geometry.procrustes import superpose_on_core
from proteinang.geometry.rotations import move
from proteinang.stats.angles import circular_mean, wrap
from proteinang.switches.features import (
    distance_features,
    distorted_columns,
    join_features,
    torsion_features,
)
from proteinang.switches.finding.sample import Sample
from proteinang.switches.observed import GEOMETRY_SAMPLE

LONGEST_BOND = 2.01  # Å; the readers take a longer C–N for a break


def real_backbones(family: AlignedFamily) -> np.ndarray:
    """The superposed N, CA and C of the columns that every member has."""
    ensemble = Ensemble.of(family)
    atoms = gather(ensemble.backbones.atoms, ensemble.grid)[:, :, :3]
    atoms = atoms[:, ~np.isnan(atoms).any(axis=(0, 2, 3))]
    rotation, translation = ensemble.registration.rotation, ensemble.registration.translation
    return move(atoms.reshape(len(atoms), -1, 3), rotation, translation).reshape(atoms.shape)


def one_state(real, n, rng, tails=None, memory=0.0):
    """`n` draws with the mean and covariance of the `real` coordinates.

    They are normal, or Student's t with `tails` degrees of freedom. With `memory`, they are a time
    series with that correlation between successive frames.
    """
    return real.mean(axis=0) + _with_covariance_of(real - real.mean(axis=0), n, rng, tails, memory)


def one_state_in_torsion(real, n, rng, scale=1.0):
    """Chains built from normal torsions with the covariance of the `real` ones, times `scale`²."""
    bond, angle, torsion = bat_coordinates(real.reshape(len(real), -1, 3))
    torsion = np.nan_to_num(torsion)
    mean = circular_mean(torsion)
    drawn = mean + scale * _with_covariance_of(wrap(torsion - mean), n, rng)
    fixed = (np.broadcast_to(each[0], drawn.shape) for each in (bond, angle))
    return atoms_from_bat(*fixed, drawn).reshape(n, -1, 3, 3)


def _with_covariance_of(deviations, n, rng, tails=None, memory=0.0):
    mix = rng.normal(size=(n, len(deviations)))
    mix[1:] *= np.sqrt(1 - memory**2)
    mix = lfilter([1], [1, -memory], mix, axis=0)
    if tails:
        mix /= np.sqrt(rng.chisquare(tails, (n, 1)) / (tails - 2))
    return np.tensordot(mix, deviations, 1) / np.sqrt(len(deviations) - 1)


def jittered(backbone, n, rng, sd=0.3):
    """`n` copies of one `backbone`, with smooth noise of `sd` Å in each coordinate."""
    noise = lfilter(
        [np.sqrt(1 - 0.9**2)], [1, -0.9], rng.normal(size=(n, len(backbone), 3)), axis=1
    )
    return backbone + sd * noise[:, :, None] + 0.02 * rng.normal(size=(n, *backbone.shape))


def swung(backbones, first, last, degrees):
    """Turn residues `first` to `last` (from 0) about the line through their end CA atoms."""
    start, end = backbones[:, first, 1], backbones[:, last, 1]
    axis = (end - start) / np.linalg.norm(end - start, axis=1, keepdims=True)
    turns = Rotation.from_rotvec(axis * np.radians(degrees)[:, None]).as_matrix()
    atoms = backbones.reshape(len(backbones), -1, 3).copy()
    part = slice(3 * first + 2, 3 * last + 1)
    atoms[:, part] = move(atoms[:, part] - start[:, None], turns, start)
    return atoms.reshape(backbones.shape)


def torsions_of(backbones):
    """φ, ψ and ω (members, residues) as they are stored: none reaches over a break."""
    torsion = bat_coordinates(backbones.reshape(len(backbones), -1, 3)).torsion
    psi, omega, phi = np.moveaxis(torsion.reshape(len(backbones), -1, 3), 2, 0)
    broken = np.linalg.norm(backbones[:, 1:, 0] - backbones[:, :-1, 2], axis=2) > LONGEST_BOND
    for angle in (psi, omega, phi):
        angle[:, 1:][broken] = np.nan
    return {"phi": phi, "psi": np.roll(psi, -1, axis=1), "omega": omega}


def sample_of(backbones, torsions=None, in_time_order=False) -> Sample:
    """What the stage would search, had these independent chains been read from files."""
    n, places = len(backbones), backbones[:, :, 1]
    spoilt = distorted_columns(backbones[:GEOMETRY_SAMPLE])
    torsions = {
        name: np.where(spoilt, np.nan, each)
        for name, each in (torsions or torsions_of(backbones)).items()
    }
    fit = superpose_on_core(places, np.ones(n))
    return Sample(
        join_features([distance_features(places, "protein"), torsion_features(torsions)]),
        np.ones(n),
        move(places, fit.rotation, fit.translation),
        in_time_order=in_time_order,
    )
