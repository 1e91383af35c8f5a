"""New structures in a fitted family: which chains belong, and the position of each residue."""

from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

from proteinang.alignment.chains import Chain, split_chains
from proteinang.alignment.identity import letters
from proteinang.alignment.placement import Placer
from proteinang.config.reading import Reading
from proteinang.errors import UserError
from proteinang.family.model import FamilyModel
from proteinang.family.residue_kinds import residue_kinds
from proteinang.store.schemas.extract import ANGLES, RESIDUE_COLUMNS
from proteinang.structures.extraction import Extraction, PathLike, list_sources
from proteinang.structures.files import UnusableFile
from proteinang.structures.table import without_unreliable

MOLECULE = ["source", "chain", "molecule"]
LENGTH_RATIO = 1.5

Remark = Callable[[str], object]


def _refuse(fault: UnusableFile) -> None:
    raise fault


def read_residues(
    model: FamilyModel,
    paths: PathLike | Iterable[PathLike],
    topology: PathLike | None,
    reading: Reading,
    remark: Remark,
) -> pl.DataFrame:
    """Every polymer residue of the files, with the model's angles where they are reliable."""
    unused = {"backbone", *ANGLES} - set(model.angle_names)
    columns = [name for name in RESIDUE_COLUMNS if name not in unused] + ["source"]
    extraction = Extraction(reading, columns, on_no_angles=_refuse, on_remark=remark)
    chunks = extraction.chunks(list_sources(paths, topology, remark))
    return without_unreliable(pl.concat(chunks))


def place_residues(model: FamilyModel, residues: pl.DataFrame, remark: Remark) -> pl.DataFrame:
    """Add `position`, and `kind`, which is null in a chain that is not of the family."""
    residues = _with_layouts(residues)
    by_file: dict[str, list[Chain]] = {}
    for chain in split_chains(residues, within="layout"):
        by_file.setdefault(residues["source"][int(chain.rows[0])], []).append(chain)
    placement = _Placement(model, remark)
    placed = [pair for path, chains in by_file.items() for pair in placement.of_file(path, chains)]
    kinds = [
        residue_kinds(letters([chain.sequence]), model.residue_kinds)[0] for chain, _ in placed
    ]
    keys = ["layout", "index"]
    first = residues.select(keys)[np.concatenate([chain.rows for chain, _ in placed])]
    first = first.with_columns(
        position=pl.Series(np.concatenate([found for _, found in placed]) + 1, dtype=pl.Int32),
        kind=np.concatenate(kinds),
    ).with_columns(pl.col("position").replace(0, None))
    return residues.join(first, on=keys, how="left", maintain_order="left").drop(keys)


def _with_layouts(residues: pl.DataFrame) -> pl.DataFrame:
    """Add `layout`, shared by models of a molecule that list the same residues, and `index` in it.

    Residue numbers would not do as keys: they may repeat, and models may differ in what they hold.
    """
    one_model = [*MOLECULE, "model"]
    listed = pl.struct(*MOLECULE, "index", "resnum", "icode", "code").hash()
    indexed = residues.with_columns(index=pl.int_range(pl.len()).over(one_model))
    return (
        indexed.with_columns(listed=listed)
        .with_columns(layout=pl.col("listed").sum().over(one_model))
        .drop("listed")
    )


class _Placement:
    """Finds the columns of chains, once for each distinct sequence."""

    def __init__(self, model: FamilyModel, remark: Remark) -> None:
        self.model, self.remark = model, remark
        self.placer = Placer(list(model.sequences.values()), model.polymer)
        self._belongs: dict[str, bool] = {}
        self._columns: dict[tuple[str, bytes], np.ndarray] = {}

    def of_file(self, path: str, chains: list[Chain]) -> list[tuple[Chain, np.ndarray]]:
        polymer = self.model.polymer
        chains = [chain for chain in chains if chain.polymer == polymer]
        if not chains:
            raise UserError(f"{path}: the family is of {polymer}, and this file has no such chain")
        if not self.model.is_one_family:
            return [(chain, np.full(len(chain.rows), -1)) for chain in chains]
        chosen = [chain for chain in chains if self.belongs(chain.sequence)]
        if chosen and len(chosen) < len(chains):
            others = sorted({chain.chain for chain in chains if not self.belongs(chain.sequence)})
            self.remark(f"{path}: not of this family, and not scored: chain {', '.join(others)}")
        return [(chain, self.columns(chain)) for chain in chosen or self.unjudged(path, chains)]

    def belongs(self, sequence: str) -> bool:
        if sequence not in self._belongs:
            self._belongs[sequence] = self.placer.best_evalue(sequence) <= self.placer.evalue
        return self._belongs[sequence]

    def unjudged(self, path: str, chains: list[Chain]) -> list[Chain]:
        """A family too short to recognise by sequence takes chains of about its own length."""
        longest = max(len(chain.sequence) for chain in chains)
        length = len(self.placer.profile.scores)
        alike = 1 / LENGTH_RATIO <= longest / length <= LENGTH_RATIO
        if length >= self.placer.scoring.shortest or not alike:
            raise UserError(
                f"{path}: not of this family; no chain matches its sequences better than chance"
            )
        self.remark(
            f"{path}: the family is too short to tell whether this belongs; scored as if so"
        )
        return [chain for chain in chains if len(chain.sequence) >= length / LENGTH_RATIO]

    def columns(self, chain: Chain) -> np.ndarray:
        key = chain.sequence, chain.slots.tobytes()
        if key not in self._columns:
            self._columns[key] = self.placer.columns(chain)
        return self._columns[key]
