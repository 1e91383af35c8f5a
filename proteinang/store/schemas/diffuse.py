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

TABLES = [DIFFUSION, RELAXATION, LAG_TIMES, KINETIC_STATES, JUMPS, DIVERGENCE]
