"""Side chains as switches, couplings, convergence and dynamics take them.

These use χ1 and χ2, which place most of a side chain's atoms. The tips of long side chains turn
freely, and would bury every finding under dozens of rare states.
"""

import numpy as np

from proteinang.alignment.aligned import AlignedFamily
from proteinang.family.rotamers.wells import CHI, Wells, residue_types
from proteinang.stats.robust.distinct import LEAST_POPULATION

INNER_CHI = CHI[:2]
CORE = 0.5  # of the way to the barrier, so 30° in a staggered well: twice its usual spread


def comparable_chi(codes: np.ndarray, consensus: np.ndarray, chi: np.ndarray) -> np.ndarray:
    """Keep the χ angles that can be treated like any torsion with a period of 360°.

    Parameters
    ----------
    codes, consensus : one-letter codes, of the residues (...) and of their positions.
    chi : (..., k) from χ1 on, in radians.

    Returns
    -------
    `chi`, with NaN in residues of another type than the consensus, and for the angles that name
    no rotamer in a crystal: those of flat end groups, and χ2 of proline, which its χ1 fixes.
    """
    named = Wells.of(flips=False).named[residue_types(codes)] * (codes == consensus)
    return np.where(np.arange(chi.shape[-1]) < named[..., None], chi, np.nan)


def family_chi(family: AlignedFamily) -> np.ndarray:
    """The `comparable_chi` (observations, positions, 2) of a family of proteins."""
    codes = family.sequences[family.observations["member_index"].to_numpy()]
    consensus = family.positions["consensus"].to_numpy().astype("U1")
    return comparable_chi(codes, consensus, family.angles(INNER_CHI))


def rotamer_cores(code: str, chi: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The rotamers that one simulated residue visits, and the core that each frame is in.

    Parameters
    ----------
    code : the residue's one-letter code.
    chi : (frames, 2), its χ1 and χ2 in radians; NaN where absent.

    Returns
    -------
    The names of the rotamers with 1% of the frames, the commonest first; and an index (frames,)
    into them, which is −1 outside their cores.

    >>> rotamer_cores("V", np.radians([[175, 0], [-130, 0], [-60, 0], [170, 0]]))
    (['t', 'm'], array([ 0, -1,  1,  0]))
    """
    wells, residue = Wells.of(flips=True), int(residue_types(np.array([code]))[0])
    names = wells.names(residue, chi.shape[1])
    rotamer, distance = wells.rotamers(residue, wells.fold(residue, chi))
    counts = np.bincount(rotamer[distance <= CORE], minlength=len(names))
    order = np.argsort(-counts, kind="stable")
    order = order[counts[order] >= max(LEAST_POPULATION * counts.sum(), 1)]
    rank = np.full(len(names), -1)
    rank[order] = np.arange(len(order))
    return [names[each] for each in order], np.where(distance <= CORE, rank[rotamer], -1)
