"""Tables of the diffuse stage."""

import polars as pl

from proteinang.store.schemas.convergence import CONVERGENCE
from proteinang.store.schemas.fit import POSITION
from proteinang.store.tables import Table, with_interval

HOMOLOGUE_MODEL = "homologues.json"

_GROUP = {"group": (pl.String, "The group of simulations.")}
_TORSIONS = {"torsions": (pl.String, "`backbone`, or `side chain` for the χ angles.")}
_LOWER_BOUND = {
    "lower_bound": (
        pl.Boolean,
        "True if the runs are too short to fix the time. `time_ps` is then the least that it can "
        "be, and `time_ps_high` is empty.",
    ),
    "apparent_time_ps": (
        pl.Float64,
        "For a lower bound, the time that fits the runs best. Short runs usually underestimate "
        "it. Empty if the runs do not fix even its order of magnitude.",
    ),
}
_VERDICTS = (
    "`established` (one diffusion passed the five checks) or the check that failed: `degenerate`, "
    "`frames too far apart`, `run too short`, `not one diffusion`, `several states`"
)
_STATES = {
    **POSITION,
    "position": (pl.Int32, "Alignment column, from 1; empty for the conformers of a switch."),
    **_GROUP,
    "kind": (pl.String, "What the states are: `mode`, `rotamer` or `conformer`."),
    "switch": (pl.Int32, "For conformers, the switch of `switches.tsv`."),
}

DIFFUSION = Table(
    "diffusion.tsv",
    "Wrapped-normal laws and diffusions, a row per entry of their matrices. A row describes a "
    "`mode`, a `component`, or else the whole backbone of a residue as one diffusion. Rates are "
    "per ps under the time clock, and per unit of −log(sequence identity) under the divergence "
    "clock.",
    {
        "position": (
            pl.Int32,
            "Alignment column, from 1. Empty for the components of the divergence clock's "
            "mixture, which all positions share.",
        ),
        "mode": (pl.Int32, "A mode of `modes.tsv`."),
        "clock": (pl.String, "`none`, `time` or `divergence`."),
        "status": (
            pl.String,
            "Of a mode: `stationary` (μ and S, no rate), `too few observations` or `no inverse` "
            "(of the SMA). Of a component: `resolved`, or `fitted` from homologues. Of a whole "
            f"backbone: {_VERDICTS}.",
        ),
        "angle_1": (pl.String, "The matrices' row."),
        "angle_2": (pl.String, "The matrices' column."),
        **with_interval("cov", "Stationary covariance S, in square radians."),
        **with_interval("drift", "Drift matrix A, per unit of the clock."),
        **with_interval("diffusion", "Diffusion matrix Σ = 2AS, in square radians per unit."),
        "mu": (pl.Float64, "Stationary mean of `angle_1`, in degrees."),
        "population": (pl.Float64, "Share of the observations in this mode."),
        "method": (pl.String, "Where S comes from: `inverse SMA`, `moments` or `autocorrelation`."),
        "sma_error": (
            pl.Float64,
            "Kullback–Leibler divergence of the mode's von Mises law from this wrapped normal, in "
            "nats. Below 0.02 the two differ by under 0.1 on the probability of any region.",
        ),
        "resnum": POSITION["resnum"],
        "icode": POSITION["icode"],
        "reason": (pl.String, "Why a number is missing, and what would help."),
        **_GROUP,
        **_TORSIONS,
        "component": (
            pl.Int32,
            "The `rank` of `timescales.tsv`, or a component of the divergence clock's mixture.",
        ),
    },
)
RELAXATION = Table(
    "relaxation.tsv",
    "Time clock: whether a single diffusion describes a residue's backbone, and if so its "
    "relaxation times. Real residues seldom pass; `timescales.tsv` describes them all.",
    {
        **POSITION,
        **_GROUP,
        "rank": (pl.Int32, "1 for the slowest motion."),
        "status": (pl.String, f"{_VERDICTS}."),
        **with_interval("time_ps", "Relaxation time; empty where a check rules it out."),
        "angle": (pl.String, "The angle that follows this motion most closely."),
        "increments": (pl.Int64, "Pairs of consecutive frames used."),
        "reason": (pl.String, "What the failed check found, and what would help."),
    },
)
LAG_TIMES = Table(
    "lag_times.tsv",
    "Time clock: apparent relaxation times against lag. Those of one diffusion are level.",
    {
        **POSITION,
        **_GROUP,
        "rank": (pl.Int32, "1 for the slowest motion at this lag."),
        "lag_ps": (pl.Float64, "Time between the frames compared."),
        "correlation": (pl.Float64, "The motion's autocorrelation ρ at this lag."),
        "time_ps": (pl.Float64, "−lag / log ρ; empty where ρ is lost in noise or not below 1."),
    },
)
KINETIC_STATES = Table(
    "kinetic_states.tsv",
    "Time clock: how long each mode, rotamer and conformer lasts. A frame belongs to the state "
    "whose core was visited last.",
    {
        **_STATES,
        "state": (pl.String, "The mode's number, the rotamer or the conformer."),
        "mode": (pl.Int32, "For modes, the mode of `modes.tsv`."),
        **with_interval("population", "Share of the group's frames."),
        "crossings": (pl.Int64, "Times that this state was left for another."),
        **with_interval(
            "lifetime_ps", "Mean length of a visit. If none ended, only its lower end is given."
        ),
        "reason": (
            pl.String,
            "Why only the lifetime's upper end is given: visits to this state, or away from it, "
            "are shorter than the time between frames.",
        ),
        "mu_{angle}": (pl.Float64, "The mode's mean in `modes.tsv`, in degrees."),
    },
)
JUMPS = Table(
    "jumps.tsv",
    "Time clock: jumps between the states of `kinetic_states.tsv`, counted from core to core.",
    {
        **_STATES,
        "from_state": (pl.String, "The state left."),
        "to_state": (pl.String, "The state entered."),
        "from_mode": (pl.Int32, "For modes, the mode of `modes.tsv` that is left."),
        "to_mode": (pl.Int32, "For modes, the one entered."),
        "crossings": (pl.Int64, "Jumps seen."),
        **with_interval(
            "rate", "Jumps per ps in the state left. If none was seen, its upper end is the bound."
        ),
        "reason": (
            pl.String,
            "Why only the rate's lower end is given: the two states exchange between frames.",
        ),
        "relaxation_ps": (pl.Float64, "The slowest relaxation time that all these jumps imply."),
        "lag_ps": (pl.Float64, "The longer lag at which that time was checked."),
        "relaxation_at_lag_ps": (pl.Float64, "The time seen at that lag."),
        "lag_check": (
            pl.String,
            "`passed` if the two times agree; `depends on the lag` if many jumps are soon undone, "
            "so that lasting changes are rarer than `rate`; `faster than the frames`; or `cannot "
            "tell` from so few jumps.",
        ),
    },
)
TIMESCALES = Table(
    "timescales.tsv",
    "Time clock: the time scales on which each residue's torsions relax. The shares of a "
    "residue's backbone sum to 1, and so do those of its side chain.",
    {
        **POSITION,
        **_GROUP,
        **_TORSIONS,
        "rank": (pl.Int32, "1 for the slowest. What is faster than the frames comes last."),
        "share": (pl.Float64, "Share of the torsions' variance that relaxes on this time scale."),
        **with_interval("time_ps", "Relaxation time if `resolved`, or its `lower bound`."),
        **_LOWER_BOUND,
        "status": (
            pl.String,
            "`resolved`, `lower bound`, `faster than the frames`, `never moves` (by less than "
            "1°), or `run too short` (for any estimate).",
        ),
        "angle": (pl.String, "The torsion that contributes most."),
        "spread": (pl.Float64, "Size of the motion in that torsion: its standard deviation in °."),
    },
)
AUTOCORRELATION = Table(
    "autocorrelation.tsv",
    "Time clock: the autocorrelation of the cosines and sines of each residue's torsions.",
    {
        **POSITION,
        **_GROUP,
        **_TORSIONS,
        "lag_ps": (pl.Float64, "Time between the frames compared."),
        "observed": (pl.Float64, "In the simulation, about the mean of all its replicas."),
        "error": (pl.Float64, "Standard error of `observed`."),
        "fitted": (pl.Float64, "In the fitted sum of Ornstein–Uhlenbeck components."),
    },
)
SLOW_MOTIONS = Table(
    "slow_motions.tsv",
    "Time clock: the slowest motions of the whole molecule, from time-lagged independent "
    "components of its torsions.",
    {
        **_GROUP,
        "rank": (pl.Int32, "1 for the slowest."),
        **with_interval("time_ps", "Relaxation time, or its lower bound."),
        **_LOWER_BOUND,
        "residues": (pl.String, "The residues that carry the motion, largest part first."),
        "positions": (pl.String, "Their alignment columns, separated by commas."),
        "angle": (pl.String, "The torsion of the first residue that contributes most."),
        "held_out_time_ps": (
            pl.Float64,
            "The time when each fifth of the frames is projected on the motion found without it. "
            "It is far shorter if the motion was seen only once, or is a chance combination.",
        ),
        "lag_ps": (pl.Float64, "The lag at which it was found; the longer, if two were blended."),
        "lag_check": (pl.String, "`passed`, `depends on the lag` or `cannot tell`."),
        "member_1": (pl.String, "The member that holds a frame typical of one end of the motion."),
        "model_1": (pl.Int32, "That frame, from 1."),
        "member_2": (pl.String, "The same for the other end."),
        "model_2": (pl.Int32, "That frame, from 1."),
    },
)
SLOW_MOTION_LAGS = Table(
    "slow_motion_lags.tsv",
    "Time clock: each slow motion's apparent time against the lag. It should level off.",
    {
        **_GROUP,
        "rank": (pl.Int32, "The motion of `slow_motions.tsv`."),
        "lag_ps": (pl.Float64, "Time between the frames compared."),
        "time_ps": (pl.Float64, "−lag / log ρ, for as long as the autocorrelation ρ exceeds 0.2."),
    },
)
SLOW_MOTION_MAP = Table(
    "slow_motion_map.tsv",
    "Time clock: where up to 2,000 evenly spaced frames of each group lie along its slow motions. "
    "Each group has its own motions, so the axes of two groups differ.",
    {
        **_GROUP,
        "member": (pl.String, "The member."),
        "model": (pl.Int32, "The frame, from 1."),
        "time_ps": (pl.Float64, "The frame's time."),
        "motion_1": (pl.Float64, "Along the slowest motion, in standard deviations."),
        "motion_2": (pl.Float64, "Along the second; empty if there is none."),
        "motion_3": (pl.Float64, "Along the third; empty if there is none."),
    },
)
DIVERGENCE = Table(
    "divergence.tsv",
    "Divergence clock: how fast each position drifts and jumps, per unit of −log(sequence "
    "identity). Rates are shrunk towards the family's.",
    {
        **POSITION,
        "consensus": (pl.String, "The commonest residue."),
        "n": (pl.Int32, "Distinct homologues with all angles at this position."),
        **with_interval("drift", "Rate a at which torsions forget their place within a basin."),
        **with_interval("jump", "Rate γ of jumps to a fresh draw from the shared mixture."),
        "drift_verdict": (pl.String, "`faster` or `slower` if the interval excludes the family's."),
        "jump_verdict": (pl.String, "The same for jumps."),
    },
)

TABLES = [
    DIFFUSION,
    CONVERGENCE,
    TIMESCALES,
    AUTOCORRELATION,
    SLOW_MOTIONS,
    SLOW_MOTION_LAGS,
    SLOW_MOTION_MAP,
    RELAXATION,
    LAG_TIMES,
    KINETIC_STATES,
    JUMPS,
    DIVERGENCE,
]
