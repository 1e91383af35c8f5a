"""The points of a structure that are to be superposed, and which of them pair off by label."""

from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import gemmi
import numpy as np
import polars as pl

from proteinang.errors import UserError
from proteinang.sources.ranges import within
from proteinang.sources.selection import parse_selection
from proteinang.store.spreadsheet import listed
from proteinang.structures.files import read_structure

# The atom that stands for a residue, and the longest step between two in a chain, in Å.
TRACE_ATOMS = {"CA": 4.3, "C4'": 8.0}
FEWEST_IN_TRACE = 3
EVERY_ATOM = "ALL"
SOLVENT = {"HOH", "DOD", "WAT", "H2O", "SOL", "TIP", "TIP3", "SPC"}
CALCIUM = {"CA", "CAL", "CA2", "CA2+"}
RESIDUE = ["chain", "resnum", "icode"]
SCHEMA = {
    "chain": pl.String,
    "resnum": pl.Int32,
    "icode": pl.String,
    "resname": pl.String,
    "atom": pl.String,
    **dict.fromkeys(["occupancy", "x", "y", "z"], pl.Float64),
}


@dataclass(frozen=True)
class Points:
    """Atoms of a structure: `rows` has the names and the coordinates, in Å, of each."""

    text: str  # as the user named them
    path: Path
    structure: gemmi.Structure  # the whole file
    rows: pl.DataFrame

    @property
    def xyz(self) -> np.ndarray:
        """(atoms, 3), in Å."""
        return self.rows.select("x", "y", "z").to_numpy(order="c")

    def named(self, names: list[str]) -> "Points":
        """Only the atoms with these `names`, or all of them for ["ALL"]."""
        if names == [EVERY_ATOM]:
            return self
        wanted = pl.col("atom").is_in(names) & ~pl.col("resname").is_in(CALCIUM)
        return replace(self, rows=self.rows.filter(wanted))

    def linked(self, names: list[str]) -> np.ndarray | None:
        """Whether each point follows the last along a backbone; None unless they are a trace."""
        if len(names) > 1 or names[0] not in TRACE_ATOMS:
            return None
        steps = np.linalg.norm(np.diff(self.xyz, axis=0, prepend=np.inf), axis=1)
        return steps < TRACE_ATOMS[names[0]]


def read_points(text: str) -> Points:
    """The heavy atoms of `file[:chain[:range]]` in its first model, without water."""
    source, chain, residues = parse_selection(text)
    structure = read_structure(source)
    model = next(model for model in structure if len(model))
    chains = list(dict.fromkeys(each.name for each in model))
    if chain is not None and chain not in chains:
        raise UserError(f"{source} has no chain '{chain}'; its chains are {listed(chains)}")
    atoms = []
    for each in (each for each in model if chain in (None, each.name)):
        kept = [residue for residue in each if residue.name not in SOLVENT]
        if residues:
            numbers, icodes = [r.seqid.num for r in kept], [r.seqid.icode.strip() for r in kept]
            kept = list(compress(kept, within(residues, numbers, icodes)))
        atoms += [row for residue in kept for row in _atom_rows(each.name, residue)]
    if not atoms:
        raise UserError(f"{text} selects no atoms")
    rows = pl.DataFrame(atoms, SCHEMA, orient="row")
    # Under microheterogeneity two residues in a row share one number.
    place = pl.struct(RESIDUE).rle_id()
    best = pl.int_range(pl.len()) == pl.col("occupancy").arg_max()
    rows = rows.with_columns(place=place).filter(best.over("place", "atom")).drop("place")
    return Points(text, Path(source), structure, rows)


def _atom_rows(chain: str, residue: gemmi.Residue) -> list[tuple]:
    keys = chain, residue.seqid.num, residue.seqid.icode.strip(), residue.name
    return [
        (*keys, atom.name.upper().replace("*", "'"), atom.occ, *atom.pos.tolist())
        for atom in residue
        if not atom.is_hydrogen()
    ]


def choose_atoms(a: Points, b: Points, given: str | None) -> list[str]:
    """The names of the atoms to superpose.

    They are those `given` by the user, or else Cα or C4′, whichever both structures have more of.
    Small molecules, which have neither, use all their atoms.
    """
    if names := (given or "").upper().replace("*", "'").replace("′", "'").replace(",", " ").split():
        return names
    counts = {name: [side.named([name]).rows.height for side in (a, b)] for name in TRACE_ATOMS}
    commonest = max(counts, key=lambda name: min(counts[name]))
    if min(counts[commonest]) >= FEWEST_IN_TRACE:
        return [commonest]
    if all(max(own) >= FEWEST_IN_TRACE for own in zip(*counts.values(), strict=True)):
        raise UserError(
            f"one of {a.text} and {b.text} is protein and the other nucleic acid; "
            "give --atoms to compare them all the same"
        )
    return [EVERY_ATOM]


def pair_by_number(a: Points, b: Points) -> tuple[Points, Points]:
    """Keep the atoms that both have. Chain ids must agree too, unless each has only one."""
    several = max(side.rows["chain"].n_unique() for side in (a, b)) > 1
    keys = [*RESIDUE[0 if several else 1 :], "atom"]
    for side in (a, b):
        if side.rows.select(keys).is_duplicated().any():
            raise UserError(f"{side.text} repeats residue numbers; use --pair-by order")
    in_a = a.rows.join(b.rows, on=keys, how="semi", maintain_order="left")
    in_b = in_a.select(keys).join(b.rows, on=keys, maintain_order="left").select(b.rows.columns)
    if in_a.height < 3:
        raise UserError(
            f"{a.text} and {b.text} share {in_a.height} of the 3 atoms needed, by "
            f"{'chain and ' * several}residue number; name a chain of each, or use --pair-by order"
        )
    return replace(a, rows=in_a), replace(b, rows=in_b)
