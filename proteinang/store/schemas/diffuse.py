"""Tables of the diffuse stage."""

import polars as pl

from proteinang.store.schemas.fit import POSITION
from proteinang.store.tables import Table, with_interval

HOMOLOGUE_MODEL = "homologues.json"

_STATUS = (
    pl.String,
    "`stationary` (μ and S, no rate), `too few observations`, `no inverse` (of the SMA), "
    "`established` (a rate that passed the five checks), `within state` (apparent at the frames' "
    "spacing), `fitted` (from homologues), or the check that failed: `degenerate`, `frames too "
    "far apart`, `run too short`, `not one diffusion`, `several states`.",
)
_STATE = (pl.Int32, "0 for the whole residue, else a state of `kinetic_states.tsv`.")

DIFFUSION = Table(
    "diffusion.tsv",
    "Wrapped-normal diffusions, a row per entry of their matrices. Rates are per ps under the "
    "time clock, and per unit of −log(sequence identity) under the divergence clock.",
    {
        "position": (
            pl.Int32,
            "Alignment column, from 1. Empty for the components of the divergence clock's "
            "mixture, which all positions share.",
        ),
        "mode": (
            pl.Int32,
            "A mode of `modes.tsv`, or a component of the shared mixture. Under the time clock: "
            "0 for the whole residue, else a state of `kinetic_states.tsv`.",
        ),
        "clock": (pl.String, "`none`, `time` or `divergence`."),
        "status": _STATUS,
        "angle_1": (pl.String, "The matrices' row."),
        "angle_2": (pl.String, "The matrices' column."),
        **with_interval("cov", "Stationary covariance S, in square radians."),
        **with_interval("drift", "Drift matrix A, per unit of the clock."),
        **with_interval("diffusion", "Diffusion matrix Σ = 2AS, in square radians per unit."),
        "mu": (pl.Float64, "Stationary mean of `angle_1`, in degrees."),
        "population": (pl.Float64, "Share of the observations in this mode."),
        "method": (pl.String, "Where S comes from: `inverse SMA` of a fitted mode, or `moments`."),
        "sma_error": (
            pl.Float64,
            "Kullback–Leibler divergence of the mode's von Mises law from this wrapped normal, in "
            "nats. Below 0.02 the two differ by under 0.1 on the probability of any region.",
        ),
        "resnum": POSITION["resnum"],
        "icode": POSITION["icode"],
        "reason": (pl.String, "Why a number is missing, and what would help."),
    },
)
RELAXATION = Table(
    "relaxation.tsv",
    "Time clock: each residue's verdict and relaxation times, whole and within its states.",
    {
        **POSITION,
        "mode": _STATE,
        "rank": (pl.Int32, "1 for the slowest motion."),
        "status": _STATUS,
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
        "rank": (pl.Int32, "1 for the slowest motion at this lag."),
        "lag_ps": (pl.Float64, "Time between the frames compared."),
        "correlation": (pl.Float64, "The motion's autocorrelation ρ at this lag."),
        "time_ps": (pl.Float64, "−lag / log ρ; empty where ρ is lost in noise or not below 1."),
    },
)
KINETIC_STATES = Table(
    "kinetic_states.tsv",
    "Time clock: the states that each residue visits.",
    {
        **POSITION,
        "mode": (pl.Int32, "The state, from 1, by falling population."),
        **with_interval("population", "Share of the frames."),
        "crossings": (pl.Int64, "Times that the residue left this state for another."),
        "lifetime_ps": (pl.Float64, "Time in the state per crossing; empty if it was never left."),
        "mu_{angle}": (pl.Float64, "Circular mean, in degrees."),
    },
)
JUMPS = Table(
    "jumps.tsv",
    "Time clock: jumps between states. Returns between two frames go unseen, so rates are "
    "apparent ones.",
    {
        **POSITION,
        "from_mode": (pl.Int32, "The state left."),
        "to_mode": (pl.Int32, "The state entered."),
        "crossings": (pl.Int64, "Jumps seen."),
        **with_interval("rate", "Jumps per ps spent in the state left."),
    },
)
_GROUP = {"group": (pl.String, "The group of simulations.")}
_TORSIONS = {"torsions": (pl.String, "`backbone`, or `side chain` for the χ angles.")}
_LOWER_BOUND = {
    "lower_bound": (
        pl.Boolean,
        "True if the runs are too short to fix the time. Short runs usually underestimate it, so "
        "quote it as at least `time_ps_low`; `time_ps_high` is empty.",
    )
}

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
        **with_interval("time_ps", "Relaxation time; empty unless `resolved` or `lower bound`."),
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
        **with_interval("time_ps", "Relaxation time."),
        **_LOWER_BOUND,
        "residues": (pl.String, "The residues that carry the motion, largest part first."),
        "positions": (pl.String, "Their alignment columns, separated by commas."),
        "angle": (pl.String, "The torsion of the first residue that contributes most."),
        "held_out_time_ps": (
            pl.Float64,
            "The time when each fifth of the frames is projected on the motion found without it. "
            "It is far shorter if the motion was seen only once, or is a chance combination.",
        ),
        "lag_ps": (pl.Float64, "The lag at which the motions were found."),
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
