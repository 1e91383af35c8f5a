"""The member whose residues name the columns."""

import numpy as np
import polars as pl

from proteinang.alignment.columns.paths import DOMAIN
from proteinang.alignment.members import Member
from proteinang.errors import UserError

WELL_FILLED = 0.5  # the share of the members from which a column should have a residue number
FUSION_COST = 0.2  # a fusion counts as much against a reference as lacking this share of those


def best_reference(
    choices: list[Member], columns: dict[Member, np.ndarray], catalog: pl.DataFrame, numbering: str
) -> Member:
    """Of the `choices`, the one that numbers most well-filled columns, preferably without a fusion.

    `columns` gives every member's residues their columns, or −1.
    """
    counts = np.bincount(np.concatenate(list(columns.values())) + 1)[1:]
    is_filled = np.append(counts >= min(WELL_FILLED * len(columns), counts.max()), False)
    is_numbered = catalog[_number(numbering)].is_not_null().to_numpy()

    def merit(member: Member) -> tuple[float, int]:
        own = columns[member]
        numbered = own[is_numbered[member.chain.rows] & (own >= 0)]
        is_fused = np.sum(own < 0) >= DOMAIN
        return is_filled[numbered].sum() - FUSION_COST * is_filled.sum() * is_fused, len(numbered)

    numbered = [member for member in choices if is_numbered[member.chain.rows].any()]
    if not numbered:
        raise UserError(
            f"align.numbering: the file of {choices[0].name} gives no UniProt numbers (DBREF or "
            "_struct_ref_seq); name a reference whose file does, or use the author's numbers"
        )
    return max(numbered, key=merit)


def reference_residues(
    member: Member, columns: np.ndarray, catalog: pl.DataFrame, numbering: str
) -> pl.DataFrame:
    """A row per residue: `position` (0 for none), `resnum`, `icode`, `code` and UniProt's names."""
    residues = catalog.select("resnum", "icode", "code", "uniprot", "uniprot_resnum")
    residues = residues[member.chain.rows].with_columns(position=columns + 1)
    if numbering == "author":
        return residues
    number = pl.col(_number(numbering))
    return residues.with_columns(
        resnum=number, icode=pl.when(number.is_not_null()).then(pl.lit(""))
    )


def _number(numbering: str) -> str:
    return "resnum" if numbering == "author" else "uniprot_resnum"
