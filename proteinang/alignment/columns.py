"""The column of each member's residues, and what is known of each column."""

import numpy as np
import polars as pl

from proteinang.alignment.computed import multiple_alignment
from proteinang.alignment.identity import GAP, residue_columns
from proteinang.alignment.members import Member
from proteinang.alignment.scoring import scoring_for
from proteinang.alignment.supplied import SuppliedAlignment


def member_columns(
    members: list[Member], is_one_family: bool, supplied: SuppliedAlignment | None, mode: str
) -> list[np.ndarray]:
    """For each member, its residues' columns from 0, or −1. No column is left empty."""
    if not is_one_family:
        return [np.arange(len(member.sequence)) for member in members]
    columns = [supplied.columns(m) for m in members] if supplied else _computed(members, mode)
    used = np.bincount(np.concatenate(columns) + 1)[1:] > 0
    renumbered = np.append(np.cumsum(used) - 1, -1)
    return [renumbered[own] for own in columns]


def _computed(members: list[Member], mode: str) -> list[np.ndarray]:
    polymer, chains = members[0].polymer, [member.chain for member in members]
    scoring = scoring_for(polymer)
    lengths = {len(chain.sequence) for chain in chains}
    # Short cuts of one length were made to correspond, and their letters could not say otherwise.
    if len(lengths) == 1 and max(lengths) < scoring.shortest / 2:
        return [np.arange(len(chain.sequence)) for chain in chains]
    rows = multiple_alignment([chain.spaced for chain in chains], polymer, mode)
    return [residue_columns(row)[chain.slots] for row, chain in zip(rows, chains, strict=True)]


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
