"""Each residue type's χ angles: their periods, their three wells, and the names of rotamers.

The names are those of Lovell, Word, Richardson and Richardson, Proteins 40, 389 (2000).
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from proteinang.stats.angles import TURN

CHI = ("chi1", "chi2", "chi3", "chi4")
WELLS = 3
MOST_ROTAMERS = WELLS ** len(CHI)
NO_TYPE = -1


class Torsion(NamedTuple):
    """One χ angle. A flat end group turns freely, so its wells have no `names`."""

    centres: tuple[int, int, int]  # in degrees
    names: tuple[str, ...] = ()
    period: int = 360


STAGGERED = Torsion((60, 180, -60), ("p", "t", "m"))
RING_PUCKER = Torsion((25, 180, -25), ("endo", "t", "exo"))  # no sound proline is in the second
GUANIDINIUM = Torsion((85, 180, -85), ("85", "180", "-85"))
INDOLE = Torsion((95, 0, -100), ("90", "0", "-90"))
IMIDAZOLE = Torsion((75, 180, -75), ("80", "180", "-80"))
AMIDE = Torsion((60, 180, -60))
SYMMETRIC_RING = Torsion((90, 30, -30), period=180)
CARBOXYLATE = Torsion((0, 60, -60), period=180)

# By one-letter code: the name, and the angles from χ1 outwards.
SIDE_CHAINS = {
    "R": ("ARG", (STAGGERED, STAGGERED, STAGGERED, GUANIDINIUM)),
    "N": ("ASN", (STAGGERED, AMIDE)),
    "D": ("ASP", (STAGGERED, CARBOXYLATE)),
    "C": ("CYS", (STAGGERED,)),
    "Q": ("GLN", (STAGGERED, STAGGERED, AMIDE)),
    "E": ("GLU", (STAGGERED, STAGGERED, CARBOXYLATE)),
    "H": ("HIS", (STAGGERED, IMIDAZOLE)),
    "I": ("ILE", (STAGGERED, STAGGERED)),
    "L": ("LEU", (STAGGERED, STAGGERED)),
    "K": ("LYS", (STAGGERED, STAGGERED, STAGGERED, STAGGERED)),
    "M": ("MET", (STAGGERED, STAGGERED, STAGGERED)),
    "F": ("PHE", (STAGGERED, SYMMETRIC_RING)),
    "P": ("PRO", (RING_PUCKER, Torsion((35, 180, -35)))),
    "S": ("SER", (STAGGERED,)),
    "T": ("THR", (STAGGERED,)),
    "W": ("TRP", (STAGGERED, INDOLE)),
    "Y": ("TYR", (STAGGERED, SYMMETRIC_RING)),
    "V": ("VAL", (STAGGERED,)),
}
RESNAMES = [name for name, _ in SIDE_CHAINS.values()]
# X-rays hardly tell N from O or C, so in an experimental model these groups look symmetric.
WITHOUT_FLIPS = {AMIDE: CARBOXYLATE, IMIDAZOLE: SYMMETRIC_RING}


def residue_types(codes: np.ndarray) -> np.ndarray:
    """One-letter `codes` as indices into `RESNAMES`; `NO_TYPE` for Gly, Ala, gaps and unknowns."""
    table = np.full(128, NO_TYPE, np.int8)
    table[list(map(ord, SIDE_CHAINS))] = range(len(SIDE_CHAINS))
    return table[np.minimum(np.asarray(codes, "U1").view(np.uint32), 127)]


@dataclass(frozen=True)
class Wells:
    """The table above as arrays, each with a last row for `NO_TYPE`. Get one with `Wells.of`.

    flips: whether a flipped Asn, Gln or His is another conformation, as it is in a simulation.
    """

    flips: bool

    @staticmethod
    @cache
    def of(flips: bool) -> "Wells":
        return Wells(flips)

    @cached_property
    def torsions(self) -> list[list[Torsion]]:
        same = {} if self.flips else WITHOUT_FLIPS
        return [[same.get(each, each) for each in own] for _, own in SIDE_CHAINS.values()] + [[]]

    @cached_property
    def named(self) -> np.ndarray:
        """(types,): how many angles, from χ1, make up the name of a rotamer."""
        return np.array([sum(bool(each.names) for each in own) for own in self.torsions])

    @cached_property
    def symmetry(self) -> np.ndarray:
        """(types, 4): 2 for an angle with a period of 180°, else 1; NaN if the type lacks it."""
        symmetry = np.full((len(self.torsions), len(CHI)), np.nan, np.float32)
        for row, own in zip(symmetry, self.torsions, strict=True):
            row[: len(own)] = [360 / each.period for each in own]
        return symmetry

    @cached_property
    def centres(self) -> np.ndarray:
        """(types, 4, 3): the wells' centres, folded as by `fold`."""
        centres = np.zeros((*self.symmetry.shape, WELLS), np.float32)
        for row, own in zip(centres, self.torsions[:-1], strict=False):
            row[: len(own)] = np.radians([each.centres for each in own])
        return _wrap(centres * self.symmetry[..., None])

    def fold(self, residue: np.ndarray | int, chi: np.ndarray) -> np.ndarray:
        """χ (..., k) in radians, with symmetric angles doubled so that all have a period of 2π.

        An angle is NaN if the type lacks it, or if one nearer to the backbone is missing.
        """
        folded = _wrap(chi.astype(np.float32) * self.symmetry[residue, : chi.shape[-1]])
        for k in range(1, chi.shape[-1]):
            folded[..., k][np.isnan(folded[..., k - 1])] = np.nan
        return folded

    def nearest(
        self, residue: np.ndarray | int, k: np.ndarray | int, folded: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The well of each `folded` angle χ(k + 1), and its distance as in `Rotamers`."""
        a, b, c = (np.abs(_wrap(folded - self.centres[residue, k, w])) for w in range(WELLS))
        least = np.minimum(np.minimum(a, b), c)
        second = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
        well = (a > least).astype(np.int8) + ((a > least) & (b > least))
        return well, 2 * least / (least + second)

    def rotamers(
        self, residue: np.ndarray | int, folded: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each side chain's `rotamer` and `distance`, as in `Rotamers`, from angles (..., k)."""
        rotamer = np.zeros(folded.shape[:-1], np.int8)
        distance = np.zeros(rotamer.shape, np.float32)
        for k in range(folded.shape[-1]):
            well, own = self.nearest(residue, k, folded[..., k])
            counts = (k < self.named[residue]) | (k == 0)
            rotamer = np.where(counts, WELLS * rotamer + well, rotamer)
            distance = np.where(counts, np.maximum(distance, own), distance)
        return np.where(np.isnan(distance), np.int8(-1), rotamer), distance

    def names(self, residue: int, depth: int = len(CHI)) -> list[str]:
        """A type's rotamers in the order of their numbers, by their first `depth` angles.

        >>> Wells.of(flips=False).names(RESNAMES.index("ILE"))
        ['pp', 'pt', 'pm', 'tp', 'tt', 'tm', 'mp', 'mt', 'mm']
        """
        names = [""]
        for torsion in self.torsions[residue][: min(depth, self.named[residue])]:
            names = [name + well for name in names for well in torsion.names]
        return names


def _wrap(angles: np.ndarray) -> np.ndarray:
    """Into [−π, π], keeping 32-bit numbers as they are."""
    return angles - TURN * np.rint(angles / TURN)
