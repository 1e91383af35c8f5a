"""Discrete states that the modelled angles do not show: peptide bonds, puckers and suites."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from proteinang.alignment.aligned import AlignedFamily
from proteinang.family.positions import suites

# MolProbity's limits: within 30° of planar is cis or trans.
PEPTIDE_NAMES, PEPTIDE_EDGES = ["cis", "twisted", "trans"], np.radians([30, 150])
# Sectors of the pseudorotation wheel, each named after the envelope conformation within it.
PUCKER_NAMES = ["C3'-endo", "O4'-endo", "C2'-endo", "O4'-exo"]
PUCKER_START, PUCKER_EDGES = np.radians(-45), np.radians([54, 108, 216])


class States(NamedTuple):
    """One kind of state, for every residue."""

    kind: str
    names: list[str]
    codes: np.ndarray  # (observations, positions): an index into `names`, or −1

    @classmethod
    def of_modes(cls, mode: np.ndarray, theta: np.ndarray) -> "States":
        """From `Modes.assign` and its angles. A residue that has some is in a mode, or `none`."""
        names = ["none", *map(str, range(1, mode.max(initial=0) + 2))]
        return cls("mode", names, np.where(np.isnan(theta).all(axis=2), -1, mode + 1))


def peptide_states(omega: np.ndarray) -> np.ndarray:
    """Positions where every bond is trans are left out."""
    codes = np.where(np.isnan(omega), -1, np.digitize(np.abs(omega), PEPTIDE_EDGES))
    return np.where((np.abs(omega) < PEPTIDE_EDGES[-1]).any(axis=0), codes, -1)


def pucker_states(phase: np.ndarray) -> np.ndarray:
    turned = (phase - PUCKER_START) % (2 * np.pi) + PUCKER_START
    return np.where(np.isnan(phase), -1, np.digitize(turned, PUCKER_EDGES))


def find_states(family: AlignedFamily) -> Iterator[States]:
    """Peptide bonds for a protein; puckers and suites for RNA."""
    if family.polymer == "protein":
        yield States("peptide", PEPTIDE_NAMES, peptide_states(family.angles(["omega"])[..., 0]))
        return
    yield States("pucker", PUCKER_NAMES, pucker_states(family.angles(["pucker_phase"])[..., 0]))
    angles = family.angles(suites.ANGLES)
    codes = suites.name_suites(angles.reshape(-1, len(suites.ANGLES)))
    yield States("suite", suites.NAMES, codes.reshape(angles.shape[:2]))
