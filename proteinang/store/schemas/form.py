"""Tables of the form stage."""

import polars as pl

from proteinang.store.schemas.extract import RESIDUE_KEYS
from proteinang.store.schemas.fit import POSITION, SCORE_COLUMNS
from proteinang.store.tables import Table, with_interval

IN_FAMILY = {"member": (pl.String, "The member."), "position": SCORE_COLUMNS["position"]}

BAT = Table(
    "bat.parquet",
    "Bonds, angles and torsions along each backbone, a row per atom in chain order. A value that "
    "would reach across a break or a missing atom is empty. Trajectories are thinned.",
    {
        **RESIDUE_KEYS,
        "atom": (pl.String, "N, CA, C; or P, O5', C5', C4', C3', O3'."),
        "bond": (pl.Float64, "Distance from the atom before, in Å."),
        "angle": (pl.Float64, "Angle of the two atoms before and this one, in degrees."),
        "torsion": (
            pl.Float64,
            "Torsion of the three atoms before and this one, in degrees. At N it is the previous "
            "residue's ψ, at CA ω and at C φ; from P to O3' the previous ε and ζ, then α to δ.",
        ),
        **IN_FAMILY,
    },
)
BOOKSTEIN = Table(
    "bookstein.parquet",
    "Backbone atoms in Bookstein frames: the first base point is the origin, the second is on "
    "the x axis and the third in the xy plane. Coordinates are empty without an atom or its frame.",
    {
        **RESIDUE_KEYS,
        "frame": (
            pl.String,
            "`chain`: on the family's three anchors. `residue`: on this residue's CA, C, N "
            "(C4', C3', C5' in RNA).",
        ),
        "atom": (
            pl.String,
            "In the chain frame, this residue's backbone atom. In the residue frame, the CA "
            "(C4') of a bonded neighbour, such as `CA-1` or `CA+1`.",
        ),
        **dict.fromkeys("xyz", (pl.Float64, "In Å.")),
        **IN_FAMILY,
    },
)
FORM = Table(
    "form.tsv",
    "A row per alignment column: its mean place, and how its place, its orientation and the "
    "direction to the next residue vary. A residue's place is that of its CA (C4' in RNA).",
    {
        **POSITION,
        "consensus": (pl.String, "The commonest residue."),
        "n": (pl.Int32, "Observations (members, models or frames) with coordinates here."),
        "status": (pl.String, "`ok`, or why estimates or their intervals are missing."),
        "anchor": (pl.Int32, "1, 2 or 3 at the base points of the chain frame."),
        "core": (pl.Boolean, "Whether the position is in the steady core that is superposed."),
        **dict.fromkeys("xyz", (pl.Float64, "Mean form in the chain frame, in Å.")),
        **with_interval(
            "spread",
            "Root-mean-square distance from that mean, in Å. It is small at the anchors by "
            "construction, and includes their own wobble elsewhere.",
        ),
        **with_interval("superposed_spread", "The same after superposing the core, in Å."),
        **with_interval(
            "orientation_spread",
            "Typical angle between the residue's frame and its mean after superposing the core, "
            "in degrees; 120 for a uniform orientation. A step along the chain marks a hinge.",
        ),
        **{
            f"orientation_s{i}": (
                pl.Float64,
                f"The {rank} signed singular value of the matrix Fisher F, by maximum likelihood.",
            )
            for i, rank in enumerate(("largest", "middle", "smallest"), 1)
        },
        **{
            f"direction_{axis}": (
                pl.Float64,
                "Mean unit vector to the next residue, in this residue's frame.",
            )
            for axis in "xyz"
        },
        "direction_kappa": (pl.Float64, "Its von Mises–Fisher concentration, by score matching."),
        **with_interval("direction_spread", "Typical angle from that mean, in degrees."),
    },
)

TABLES = [BAT, BOOKSTEIN, FORM]
