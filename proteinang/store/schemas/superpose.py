"""What `proteinang superpose` writes."""

import polars as pl

from proteinang.store.tables import Table

MOVED = "moved"  # .pdb if B is a PDB file, else .cif
PICTURE = "superposition.svg"
SUMMARY = "summary.json"

MATCHES = Table(
    "matches.tsv",
    "Pairs of probability 0.01 or more, in the order of A; none without a convincing match.",
    {
        "resnum_a": (pl.Int32, "The author's residue number in A."),
        "icode_a": (pl.String, "Its insertion code."),
        "resnum_b": (pl.Int32, "The author's residue number in B."),
        "icode_b": (pl.String, "Its insertion code."),
        "probability": (pl.Float64, "Posterior probability that the two are matched."),
        "distance": (pl.Float64, "Between them after superposition, in Å."),
        **{
            f"{name}_{side}": (pl.String, f"{about} in {side.upper()}.")
            for side in "ab"
            for name, about in {"chain": "Chain", "resname": "Residue", "atom": "Atom"}.items()
        },
    },
)

TABLES = [MATCHES]
