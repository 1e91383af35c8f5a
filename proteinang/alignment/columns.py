"""The column of each member's residues, and what is known of each column."""

import numpy as np
import polars as pl

from proteinang.alignment.chains import Chain
from proteinang.alignment.computed import multiple_alignment
from proteinang.alignment.identity import GAP, residue_columns
from proteinang.alignment.members import Member
from proteinang.alignment.refinement import refined_columns
from proteinang.alignment.scoring import scoring_for
from proteinang.alignment.supplied import SuppliedAlignment
from proteinang.config.align import Align


def member_columns(
    members: list[Member],
    places: np.ndarray,
    is_one_family: bool,
    supplied: SuppliedAlignment | None,
    options: Align,
) -> list[np.ndarray]:
    """For each member, its residues' columns from 0, or −1. No column is left empty.

    `places` has the coordinates of each row of the catalog.
    """
    if not is_one_family:
        return [np.arange(len(member.sequence)) for member in members]
    if supplied:
        columns = [supplied.columns(member) for member in members]
    else:
        columns = _computed([member.chain for member in members], places, options)
    used = np.bincount(np.concatenate(columns) + 1)[1:] > 0
    renumbered = np.append(np.cumsum(used) - 1, -1)
    return [renumbered[own] for own in columns]


def _computed(chains: list[Chain], places: np.ndarray, options: Align) -> list[np.ndarray]:
    polymer = chains[0].polymer
    scoring = scoring_for(polymer)
    lengths = {len(chain.sequence) for chain in chains}
    # Short cuts of one length were made to correspond, and their letters could not say otherwise.
    if len(lengths) == 1 and max(lengths) < scoring.shortest / 2:
        return [np.arange(len(chain.sequence)) for chain in chains]
    rows = multiple_alignment([chain.spaced for chain in chains], polymer, options.mode)
    chain_of = dict(zip(rows[::-1], chains[::-1], strict=True))
    distinct = sorted(chain_of)
    if options.use_structure:
        columns = refined_columns(distinct, [chain_of[row] for row in distinct], places)
    else:
        columns = [residue_columns(row) for row in distinct]
    columns_of = dict(zip(distinct, columns, strict=True))
    return [columns_of[row][chain.slots] for row, chain in zip(rows, chains, strict=True)]


def aligned_letters(members: list[Member], columns: list[np.ndarray]) -> np.ndarray:
    sequences = np.full((len(members), 1 + max(own.max() for own in columns)), GAP)
    for row, member, own in zip(sequences, members, columns, strict=True):
        row[own[own >= 0]] = np.array([member.sequence]).view("U1")[own >= 0]
    return sequences


def column_table(
    sequences: np.ndarray, weights: np.ndarray, numbers: pl.DataFrame, columns: np.ndarray
) -> pl.DataFrame:
    """Positions and their consensus, with the reference's `numbers`, which lie in `columns`."""
    codes = sequences.view(np.uint32)
    alphabet = [code for code in np.flatnonzero(np.bincount(codes.ravel())) if code != ord(GAP)]
    support = np.array([weights @ (codes == code) for code in alphabet]).round(9)
    table = pl.DataFrame({"consensus": [chr(alphabet[best]) for best in support.argmax(axis=0)]})
    numbers = numbers.with_columns(position=columns + 1)
    return (
        table.with_columns(position=np.arange(1, table.height + 1))
        .join(numbers, on="position", how="left", maintain_order="left")
        .select("position", "resnum", "icode", "consensus")
    )
