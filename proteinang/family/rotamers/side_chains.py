"""A family's side chains: each residue's type, its χ angles and its rotamer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from proteinang.alignment.aligned import AlignedFamily
from proteinang.family.rotamers.wells import CHI, NO_TYPE, RESNAMES, Wells, residue_types
from proteinang.store.schemas.align import TORSIONS

SECOND_CHI = [f"alt_{name}" for name in CHI]
LEAST_OCCUPANCY = 0.1  # a second location with less is within the noise of a refinement


@dataclass(frozen=True)
class Rotamers:
    """Side chains and their rotamers. Arrays are (observations, positions), and then angles.

    residue: the type, as an index into `RESNAMES`; −1 for a gap or a residue without χ angles.
    folded: χ in radians, doubled where the period is 180°; NaN where absent or unobserved.
    """

    wells: Wells
    residue: np.ndarray
    folded: np.ndarray

    @cached_property
    def _found(self) -> tuple[np.ndarray, np.ndarray]:
        return self.wells.rotamers(self.residue, self.folded)

    @property
    def rotamer(self) -> np.ndarray:
        """An index into `names`; −1 if an angle of the name is missing.

        Numbers can be compared only within a residue type; see `of_one_type`.
        """
        return self._found[0]

    @property
    def distance(self) -> np.ndarray:
        """0 at a rotamer's centre and 1 on its border, by the worst angle."""
        return self._found[1]

    def names(self, residue: int) -> list[str]:
        """The rotamers of one type, such as `mt`."""
        return self.wells.names(residue, self.folded.shape[-1])

    def support(self, weights: np.ndarray) -> np.ndarray:
        """(positions, types): the weight of the side chains whose χ1 was observed."""
        row, column = np.nonzero(np.isfinite(self.folded[..., 0]))
        cells = column * len(RESNAMES) + self.residue[row, column]
        size = self.residue.shape[1] * len(RESNAMES)
        return np.bincount(cells, weights[row], size).reshape(-1, len(RESNAMES))

    def of_one_type(self, types: np.ndarray) -> "Rotamers":
        """Only the residues of one type (positions,) at each position; the others are missing."""
        kept = self.residue == types
        folded = np.where(kept[..., None], self.folded, np.float32(np.nan))
        return Rotamers(self.wells, np.where(kept, self.residue, np.int8(NO_TYPE)), folded)


@dataclass(frozen=True)
class Locations:
    """The N observed side chains as a list, in which a second alternate location has its own row.

    observation, column: (N,), whose each is.
    share: (N,), its part of the residue's occupancy.
    side_chains: their types and angles, with N in place of (observations, positions).
    """

    observation: np.ndarray
    column: np.ndarray
    share: np.ndarray
    side_chains: Rotamers
    n_residues: int  # the rows before this are each residue's main location

    @property
    def site(self) -> np.ndarray:
        """A number for each pair of a column and a residue type."""
        return self.column * len(RESNAMES) + self.side_chains.residue


def find_rotamers(family: AlignedFamily, depth: int = len(CHI)) -> Rotamers:
    """Every observation's side chains, by their first `depth` angles. RNA has none.

    Of alternate locations this gives the most occupied; `find_locations` has both.
    """
    wells = Wells.of(flips=family.is_simulation)
    residue = residue_types(family.sequences)[family.observations["member_index"].to_numpy()]
    if family.polymer != "protein":
        residue[:] = NO_TYPE
    chi = np.dstack([family.angles([name]).astype(np.float32) for name in CHI[:depth]])
    return Rotamers(wells, residue, wells.fold(residue, chi))


def find_locations(family: AlignedFamily) -> Locations:
    """The side chains whose χ1 was observed, with the second locations that have real occupancy."""
    main = find_rotamers(family)
    share = np.isfinite(main.folded[..., 0]).astype(float)
    cells = np.nonzero(share)
    second = _second_locations(family)
    others = second["observation"].to_numpy(), second["position"].to_numpy() - 1
    folded = main.wells.fold(main.residue[others], np.radians(second[SECOND_CHI].to_numpy()))
    usable = np.isfinite(folded[:, 0]) & (share[others] > 0)
    others = others[0][usable], others[1][usable]
    occupancy = second["alt_occupancy"].to_numpy()[usable]
    share[others] -= occupancy
    observation, column = np.hstack([cells, others])
    folded = np.vstack([main.folded[cells], folded[usable]])
    side_chains = Rotamers(main.wells, main.residue[observation, column], folded)
    shares = np.append(share[cells], occupancy)
    return Locations(observation, column, shares, side_chains, len(cells[0]))


def _second_locations(family: AlignedFamily) -> pl.DataFrame:
    names = [*SECOND_CHI, "alt_occupancy"]
    stored = pl.scan_parquet(family.folder / TORSIONS.file, glob=False).collect_schema()
    # Frames have no alternate locations, and the first release did not keep them.
    if family.is_simulation or names[0] not in stored:
        keys = dict.fromkeys(["observation", "position"], pl.Int32)
        return pl.DataFrame(schema=keys | dict.fromkeys(names, pl.Float64))
    rows = family.residues(names).drop_nulls("position")
    return rows.filter(pl.col("alt_occupancy") >= LEAST_OCCUPANCY)
