"""Residues' values in the B-factor column, by which PyMOL and ChimeraX can colour a structure."""

from collections import defaultdict, deque

import gemmi
import polars as pl

ISOTROPIC = gemmi.SMat33f(0, 0, 0, 0, 0, 0)


def paint(structure: gemmi.Structure, residues: pl.DataFrame, value: pl.Expr) -> None:
    """`residues` are all rows of the structure's table. Atoms without a value get 0."""
    waiting: dict[tuple, deque[float]] = defaultdict(deque)  # molecules may share all their keys
    keys = "model", "chain", "resnum", "icode", "resname"
    for *key, number in residues.select(*keys, value.fill_null(0).alias("value")).iter_rows():
        waiting[tuple(key)].append(number)
    for index, model in enumerate(structure, 1):
        for chain in model:
            for residue in chain:
                place = residue.seqid.num, residue.seqid.icode.strip(), residue.name
                own = waiting.get((index, chain.name, *place))
                number = own.popleft() if own else 0
                for atom in residue:
                    atom.b_iso, atom.aniso = number, ISOTROPIC
