"""Which residues are bonded, from distances alone, and which molecule each belongs to."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from proteinang.structures.chemistry import ROLE
from proteinang.structures.polymers.atoms import Residues, changes

# A residue's tail atom, the next one's head atom and the longest bond in Å: protein, then nucleic.
LINKS = (("C", "N", 2.01), ("O3'", "P", 2.4))
LONGEST_BOND = 2.1  # Å, within a residue; C–Se is 1.95
TORN = 7.0  # Å; only a periodic box parts neighbouring atoms this far
CELL = 2.4  # Å, the edge of a grid's cell: the longest link
NEIGHBOUR_CELLS = np.array(list(product((-1, 0, 1), repeat=3)))
# Large odd multipliers, which make one number of a cell's three indices.
CELL_HASH = np.array([0x1E3779B97F4A7C15, 0x42B2AE3D27D4EB4F, 0x165667B19E3779F9])


def distance(xyz: NDArray, first: NDArray, second: NDArray) -> NDArray:
    """Distances between the rows `first` and `second` of `xyz`, which is shaped (atoms, 3)."""
    step = xyz.take(first, axis=0) - xyz.take(second, axis=0)
    return np.sqrt(np.einsum("ij,ij->i", step, step))


def chain_numbers(residues: Residues) -> NDArray:
    """One number for each chain id of each model of each file, even if it comes in pieces."""
    starts = changes(residues.file, residues.model, residues.chain)
    model = np.cumsum(changes(residues.file, residues.model))[starts]
    ids, chain = np.unique(residues.chain[starts], return_inverse=True)
    return np.unique(model * len(ids) + chain, return_inverse=True)[1][np.cumsum(starts) - 1]


def find_previous(residues: Residues, table: NDArray, xyz: NDArray, nucleic: NDArray) -> NDArray:
    """The residue that each one is bonded to at its head, or −1."""
    previous = np.full(len(residues), -1)
    starts_model = changes(residues.file, residues.model)
    chains = chain_numbers(residues)
    for (tail_role, head_role, limit), of_kind in zip(LINKS, (~nucleic, nucleic), strict=True):
        tails = np.where(of_kind, table[ROLE[tail_role], :-1], -1)
        heads = np.where(of_kind, table[ROLE[head_role], :-1], -1)
        later = np.flatnonzero((heads >= 0) & ~starts_model)
        later = later[distance(xyz, tails[later - 1], heads[later]) <= limit]
        previous[later] = later - 1

        # Loose ends may still meet: in a ring, or where residues are listed out of order.
        tails[later - 1] = heads[later] = -1
        loose_tails, loose_heads = np.flatnonzero(tails >= 0), np.flatnonzero(heads >= 0)
        i, j = _close_pairs(
            xyz[tails[loose_tails]],
            chains[loose_tails],
            xyz[heads[loose_heads]],
            chains[loose_heads],
        )
        earlier, later = loose_tails[i], loose_heads[j]
        bonded = (distance(xyz, tails[earlier], heads[later]) <= limit) & (earlier != later)
        bonded &= chains[earlier] == chains[later]
        earlier, once = np.unique(earlier[bonded], return_index=True)
        previous[later[bonded][once]] = earlier
    return previous


def _close_pairs(
    points: NDArray, chains: NDArray, others: NDArray, other_chains: NDArray
) -> tuple[NDArray, NDArray]:
    """Pairs in one chain and in adjacent cells of a grid. Two of `others` never share a cell."""
    if not len(others):
        return np.zeros(0, int), np.zeros(0, int)
    cells = (others // CELL).astype(np.int64) @ CELL_HASH + other_chains
    order = np.argsort(cells, kind="stable")
    around = ((points // CELL).astype(np.int64) @ CELL_HASH + chains)[:, None]
    around = around + NEIGHBOUR_CELLS @ CELL_HASH
    match = order[np.searchsorted(cells[order][:-1], around)]
    i, cell = np.nonzero(cells[match] == around)
    return i, match[i, cell]


def number_molecules(
    residues: Residues, linked: NDArray, nucleic: NDArray, ends_molecule: NDArray
) -> NDArray:
    """Count the molecules within each chain id. A break is a mere gap unless something says not."""
    chains = chain_numbers(residues)
    # An amino acid on a tRNA is a molecule of its own, but does not cut the strand in two.
    strands = 2 * chains + nucleic
    order = np.argsort(strands, kind="stable")
    strands, number = strands[order], residues.number[order].astype(np.int64)
    step = np.diff(number, prepend=number[:1])
    blank = residues.chain[order] == 0
    new_strand = changes(strands)

    starts = blank & changes(residues.stretch[order])
    # Crystallographers also write OXT before a gap, which the numbering then shows.
    starts |= np.roll(ends_molecule[order], 1) & (blank | (step == 1))
    # Numbers fall in fusion proteins too, but there none is used twice.
    falls = (step <= 0) & ~new_strand & ~linked[order]
    if falls.any():
        places = np.sort((strands << 40) + ((number + 2**31) << 8) + residues.icode[order])
        starts |= falls & np.isin(strands, places[~changes(places)] >> 40)
    starts = new_strand | (starts & ~linked[order])

    first_rows = order[starts]
    in_file_order = np.lexsort((first_rows, chains[first_rows]))
    sorted_chains = chains[first_rows][in_file_order]
    numbers = np.empty(len(first_rows), np.int32)
    numbers[in_file_order] = np.arange(len(numbers)) - np.searchsorted(sorted_chains, sorted_chains)
    molecules = np.empty(len(order), np.int32)
    molecules[order] = numbers[np.cumsum(starts) - 1] + 1
    return molecules
