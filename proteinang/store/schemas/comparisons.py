"""Tables that compare angles with each other, and groups with each other."""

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
    },
)
CONTRASTS = Table(
    "contrasts.tsv",
    "Differences between groups at each position: the best supported first, then the largest.",
    {
        "position": (pl.Int32, "Alignment column, from 1."),
        "resnum": (pl.Int32, "The reference member's residue number; empty where it has a gap."),
        "icode": (pl.String, "The reference member's insertion code."),
        "group_1": (pl.String, "One group."),
        "group_2": (pl.String, "The other; `(others)` if there are too many groups for pairs."),
        "distance": (pl.Float64, "Between the groups' mean angles on the torus, in degrees."),
        "p": (pl.Float64, "From permuting whole units, with the null pooled over positions."),
        "q": (pl.Float64, "False discovery rate at which the position is called different."),
        "angle": (pl.String, "The torsion that differs most."),
        "mean_1": (pl.Float64, "Its circular mean in the first group, in degrees."),
        "mean_2": (pl.Float64, "Its circular mean in the second group, in degrees."),
        "units_1": (pl.Int32, "Independent units of the first group observed at the position."),
        "units_2": (pl.Int32, "The same for the second group."),
    },
)

TABLES = [COUPLINGS, CONTRASTS]
