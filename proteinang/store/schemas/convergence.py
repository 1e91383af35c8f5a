"""The table that says whether a simulation has converged."""

import polars as pl

from proteinang.store.tables import Table

CONVERGED, NOT_CONVERGED, CANNOT_TELL = "converged", "not converged", "cannot tell"

CONVERGENCE = Table(
    "convergence.tsv",
    "How well each simulation has sampled each position, judged by its worst backbone torsion.",
    {
        "position": (pl.Int32, "Alignment column, from 1."),
        "resnum": (pl.Int32, "The reference member's residue number; empty where it has a gap."),
        "icode": (pl.String, "The reference member's insertion code."),
        "group": (pl.String, "The simulation's group; empty if there is only one."),
        "n_eff": (pl.Float64, "Independent frames that would give as precise a mean."),
        "r_hat": (
            pl.Float64,
            "The spread of all frames over that within half a replica; 1 if all halves agree.",
        ),
        "verdict": (pl.String, f"`{CONVERGED}`, `{NOT_CONVERGED}` or `{CANNOT_TELL}`."),
        "angle": (pl.String, "The torsion with the least effective size."),
        "n_eff_side_chain": (pl.Float64, "The same for χ1 and χ2; empty without a side chain."),
        "r_hat_side_chain": (pl.Float64, "The same for χ1 and χ2."),
        "verdict_side_chain": (pl.String, "The same for χ1 and χ2."),
        "replicas": (pl.Int32, "Replicas in the group."),
        "frames": (pl.Int64, "Frames in the group."),
    },
)
