"""Tables of the fit stage."""

import polars as pl

from proteinang.store.schemas import align, comparisons, rotamers
from proteinang.store.schemas.extract import RESIDUE_KEYS, TORSION_COLUMNS
from proteinang.store.tables import Table, with_interval

NUMBERS = {name: align.COLUMNS.columns[name] for name in ("position", "resnum", "icode")}
POSITION = NUMBERS | {name: align.COLUMNS.columns[name] for name in ("label", "doubtful")}
POPULATION = {
    **with_interval("population", "Weighted share of the position's observations."),
    "se_population": (pl.Float64, "Its standard error, by a jackknife over independent units."),
}
MODE_PARAMETERS = {
    "mu_{angle}": (pl.Float64, "Mean, in degrees; empty if the angle was not observed."),
    "se_mu_{angle}": (pl.Float64, "Its standard error, in degrees."),
    "margin_mu_{angle}": (pl.Float64, "Half the width of its 95% interval, in degrees."),
    "kappa_{angle}": (pl.Float64, "Concentration κ, per square radian."),
    "se_kappa_{angle}": (pl.Float64, "Its standard error."),
    "spread_{angle}": (pl.Float64, "Standard deviation within the mode, in degrees."),
    "spread_low_{angle}": (pl.Float64, "Lower end of its 95% interval, in degrees."),
    "spread_high_{angle}": (pl.Float64, "Upper end of its 95% interval, in degrees."),
    "lambda_{angle}_{other}": (pl.Float64, "Coupling λ of two angles, per square radian."),
    "se_lambda_{angle}_{other}": (pl.Float64, "Its standard error."),
}
SCORE_COLUMNS = {
    **RESIDUE_KEYS,
    "resname": TORSION_COLUMNS["resname"],
    "position": (pl.Int32, "Alignment column, from 1; empty if the residue matches none."),
    "log_density": (pl.Float64, "Natural logarithm of the density of its angles, in radians."),
    "p": (pl.Float64, "Share of a new family member's residues expected to be as unusual."),
    "p_side_chain": (pl.Float64, "The same for its χ angles, given its type and backbone mode."),
    "p_shape": (pl.Float64, "The same for its distances to its neighbours in space."),
}
SCORES = ("log_density", "p", "p_side_chain", "p_shape")
CHAIN_SCORES = {
    "chain_log_density": (pl.Float64, "Given the residues before it; a chain's rows add up."),
    "p_context": (pl.Float64, "Like `p`, but given its neighbours on both sides."),
}

POSITIONS = Table(
    "positions.tsv",
    "A row per alignment column, with the parameters of its dominant mode.",
    {
        **align.COLUMNS.columns,
        "n": (pl.Int32, "Observations (members, models or frames) with at least one angle."),
        "n_eff": (pl.Float64, "The effective number of independent observations."),
        "modes": (pl.Int32, "Number of modes."),
        "status": (pl.String, "`ok`, or why estimates or their intervals are missing."),
        "behaviour": (pl.String, "`rigid`, `flexible` or `several states`; empty if unknown."),
        **with_interval("variation", "Angular deviation across all modes, in degrees; at most 81."),
        **POPULATION,
        **MODE_PARAMETERS,
    },
)
MODES = Table(
    "modes.tsv",
    "A row per mode of each position. Populations fall short of 1 by the share in no mode.",
    {
        **POSITION,
        "mode": (pl.Int32, "From 1, in order of falling population."),
        "n": (pl.Int32, "Observations assigned to the mode."),
        "units": (
            pl.Int32,
            "Independent units among them, such as entries or replicas.",
        ),
        **POPULATION,
        **MODE_PARAMETERS,
    },
)
KIND = "`peptide` (the bond before the residue), `pucker` or `suite` (ending at the residue)"
STATES = Table(
    "states.tsv",
    "Peptide bonds that are not always trans; sugar puckers and suite conformers of RNA.",
    {
        **POSITION,
        "kind": (pl.String, f"{KIND}."),
        "state": (pl.String, "Such as `cis`, `C2'-endo` or `1a`; `!!` if no conformer fits."),
        "n": (pl.Int32, "Observations in the state."),
        **POPULATION,
    },
)
ASSIGNMENTS = Table(
    "assignments.parquet",
    "Which members are in each mode of `modes.tsv` and each state of `states.tsv`.",
    {
        **NUMBERS,
        "kind": (pl.String, f"`mode`, {KIND}."),
        "state": (pl.String, "The mode's number (`none` if in no mode), or the state."),
        "member": (pl.String, "The member."),
        "share": (pl.Float64, "Share of the member's models or frames; 1 for a single model."),
    },
)
OUTLIERS = Table(
    "outliers.tsv",
    "Every residue, scored by a model fitted without its entry; the most unusual come first.",
    {"member": (pl.String, "The member."), **SCORE_COLUMNS},
)
MEMBER_SCORES = Table(
    "member_scores.tsv",
    "How unusual each member is; the largest share of unusual residues comes first.",
    {
        "member": (pl.String, "The member."),
        "residues": (pl.Int32, "Residues scored, over all its models."),
        "unusual": (pl.Int32, "Those with p below `fit.outlier_p`."),
        "share": (pl.Float64, "Their share."),
        "mean_log_density": (pl.Float64, "Mean held-out log density, in nats per residue."),
    },
)
POOLED = Table(
    "pooled.tsv",
    "The mixture of multivariate von Mises distributions fitted to all positions together.",
    {
        "component": (pl.Int32, "From 1, in order of falling population."),
        "population": (pl.Float64, "Its weight in the mixture."),
        **{
            name: MODE_PARAMETERS[name]
            for name in ("mu_{angle}", "kappa_{angle}", "spread_{angle}", "lambda_{angle}_{other}")
        },
    },
)
POOLED_CHECK = Table(
    "pooled_check.tsv",
    "Each angle's histogram beside that of the pooled mixture.",
    {
        "angle": (pl.String, "The torsion."),
        "degrees": (pl.Float64, "Centre of a bin 10° wide."),
        "observed": (pl.Float64, "Weighted share of the residues in the bin."),
        "expected": (pl.Float64, "The mixture's share."),
    },
)

TABLES = [POSITIONS, MODES, STATES, ASSIGNMENTS, OUTLIERS, MEMBER_SCORES, POOLED, POOLED_CHECK]
TABLES += [rotamers.ROTAMERS, *comparisons.TABLES]
