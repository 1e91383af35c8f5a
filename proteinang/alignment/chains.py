"""The chains of a residue table, and their sequences."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from proteinang.alignment.sequences.scoring import UNKNOWN

LONGEST_MISSING_LOOP = 100  # residues; a longer jump in the numbers is taken for renumbering


@dataclass(frozen=True)
class Chain:
    """One molecule of one model, with n residues.

    `rows` (n,) index the residue table. `slots` (n,) give each residue's place in the chain, from
    0, counting residues that were not modelled. `cuts` lists the residues that are not bonded to
    the one before.
    """

    chain: str
    molecule: int
    polymer: str
    rows: np.ndarray
    sequence: str
    slots: np.ndarray
    cuts: tuple[int, ...] = ()

    def part(self, kept: np.ndarray) -> "Chain":
        """The residues at the indices `kept`; what lies between them leaves no slots."""
        steps = np.where(np.diff(kept) == 1, np.diff(self.slots[kept]), 1)
        slots = np.concatenate([[0], np.cumsum(steps)])
        sequence = "".join(self.sequence[index] for index in kept)
        is_cut = np.isin(kept, self.cuts) | (np.diff(kept, prepend=kept[0]) > 1)
        cuts = tuple(np.flatnonzero(is_cut).tolist())
        return replace(self, rows=self.rows[kept], sequence=sequence, slots=slots, cuts=cuts)

    @property
    def spaced(self) -> str:
        """The sequence with unknown letters for missing loops, to keep their ends in register."""
        letters = np.full(self.slots[-1] + 1, ord(UNKNOWN[self.polymer]), np.uint8)
        letters[self.slots] = np.frombuffer(self.sequence.encode(), np.uint8)
        return letters.tobytes().decode()


def split_chains(table: pl.DataFrame, within: str = "structure") -> list[Chain]:
    """The chains of a residue table, each as it is in the first model that has it.

    `within` names the column that tells structures apart.
    """
    keys = [within, "chain", "molecule"]
    jump = pl.coalesce(pl.col("label_seq").diff(), pl.col("resnum").diff())
    is_loop = ~pl.col("linked") & jump.is_between(2, LONGEST_MISSING_LOOP)
    grouped = (
        table.with_row_index("row")
        .filter(pl.col("model") == pl.col("model").min().over(keys))
        .with_columns(step=pl.when(is_loop).then(jump).otherwise(1))
        .group_by(keys, maintain_order=True)
        .agg(
            pl.col("code").str.join(),
            *[(pl.col("polymer") == kind).mean().alias(kind) for kind in ("protein", "RNA")],
            pl.col("linked").not_().arg_true(),
            "row",
            "step",
        )
    )
    ends = np.cumsum(grouped["row"].list.len().to_numpy())[:-1]
    rows, steps = (np.split(grouped[name].explode().to_numpy(), ends) for name in ("row", "step"))
    return [
        Chain(chain, molecule, _polymer(*shares), own, code, np.cumsum(step) - step[0], tuple(cuts))
        for (_, chain, molecule, code, *shares, cuts), own, step in zip(
            grouped.drop("row", "step").iter_rows(), rows, steps, strict=False
        )
    ]


def _polymer(protein: float, rna: float) -> str:
    """An RNA–DNA hybrid counts as RNA if a quarter of it is."""
    return "protein" if protein > 0.5 else "RNA" if rna >= 0.25 else "DNA"
