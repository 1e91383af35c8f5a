"""The table of couplings between torsions."""

import polars as pl

from proteinang.store.tables import Table

COUPLINGS = Table(
    "couplings.tsv",
    "How pairs of torsions move together within their main basins, in order along the chain.",
    {
        "position_1": (pl.Int32, "Alignment column of the earlier torsion, from 1."),
        "angle_1": (pl.String, "The earlier torsion."),
        "position_2": (pl.Int32, "Alignment column of the later torsion."),
        "angle_2": (pl.String, "The later torsion."),
        "lambda": (pl.Float64, "Coupling λ, per square radian; negative if they move oppositely."),
        "se": (
            pl.Float64,
            "Its standard error over independent units; empty if there are too few.",
        ),
        "q": (pl.Float64, "False discovery rate at which the pair is called coupled."),
        "p": (pl.Float64, "The rank test's p, before correction for the number of pairs."),
        "correlation": (pl.Float64, "λ/√(κ₁κ₂): the strength, on a scale from −1 to 1."),
        "n_eff": (pl.Float64, "Independent observations behind the test."),
        "kind": (
            pl.String,
            "`pairwise` (the two alone, so perhaps through others) or `conditional` (with all "
            "other torsions of the network held fixed).",
        ),
        "resnum_1": (pl.Int32, "The reference member's number for the earlier residue."),
        "icode_1": (pl.String, "Its insertion code."),
        "resnum_2": (pl.Int32, "The reference member's number for the later residue."),
        "icode_2": (pl.String, "Its insertion code."),
        "doubtful": (pl.Boolean, "Whether either column's residues may not correspond."),
    },
)

TABLES = [COUPLINGS]
