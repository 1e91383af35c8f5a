"""The time clock: each residue's diffusion, its apparent times against lag, and its states."""

from collections import Counter

import numpy as np
from tqdm import tqdm

from proteinang.alignment.aligned import AlignedFamily
from proteinang.dynamics.frames import timed_frames
from proteinang.dynamics.rows import Findings, bounded, matrix_rows
from proteinang.stats.angles import circular_mean
from proteinang.stats.diffusion.checks import (
    DEGENERATE,
    NOT_ONE_DIFFUSION,
    SEVERAL_STATES,
    TOO_FAR_APART,
)
from proteinang.stats.diffusion.fitting import DiffusionFit, fit_series
from proteinang.stats.diffusion.series import Series
from proteinang.stats.diffusion.states import StateDiffusion, assign_states
from proteinang.stats.result import TOO_SHORT
from proteinang.store.schemas.diffuse import DIFFUSION, JUMPS, KINETIC_STATES, LAG_TIMES, RELAXATION

ESTABLISHED, WITHIN_STATE = "established", "within state"
SIGNS_OF_STATES = {DEGENERATE, NOT_ONE_DIFFUSION, SEVERAL_STATES}
# Inside a state rates are only ever called apparent, so it is enough that they are resolved.
UNRESOLVED = {DEGENERATE, TOO_FAR_APART, TOO_SHORT}
WHOLE_RESIDUE = 0
MATRICES = {"cov": "cov", "drift": "drift_matrix", "diffusion": "diffusion_matrix"}


def add_trajectory_rates(findings: Findings, family: AlignedFamily) -> None:
    frames, angles = timed_frames(family), family.angles()
    statuses: Counter[str] = Counter()
    for column in tqdm(range(angles.shape[1]), "diffuse", unit="residue", disable=None, delay=2):
        theta = angles[frames.rows, column]
        seen = np.array([np.count_nonzero(np.isfinite(values)) for values in theta.T])
        usual = seen > seen.max() / 2  # a chain's ends lack some angles
        if usual.any():
            series = Series(theta.compress(usual, axis=1), frames.follows).complete()
            names = np.compress(usual, family.angle_names).tolist()
            statuses[ResidueRows(findings, column + 1, names).add(series, frames.step_ps)] += 1

    findings.summary["time"] = {
        "frame_ps": frames.step_ps,
        "frames": len(frames.rows),
        "runs": int(np.count_nonzero(~frames.follows)),
        "residues": statuses.total(),
        "statuses": dict(sorted(statuses.items())),
    }
    findings.notes += [
        f"The clock is the simulation's time, with frames {frames.step_ps:.4g} ps apart. One "
        f"diffusion is established for {statuses[ESTABLISHED]} of {statuses.total()} residues. "
        "Other times and rates are apparent ones, which change with the frames' spacing.",
        *frames.notes,
    ]


class ResidueRows:
    """Adds the rows of one position, whose angles are `names`."""

    def __init__(self, findings: Findings, position: int, names: list[str]) -> None:
        self.findings, self.position, self.names = findings, position, names

    def add(self, series: Series, dt: float) -> str:
        """Returns the residue's status."""
        fit = fit_series(series, dt)
        status = self._add_fit(fit, WHOLE_RESIDUE, 1.0, series.n_increments)
        self._add_lags(fit)
        if not series.n_increments:
            return status
        labels = assign_states(series) if SIGNS_OF_STATES & set(fit.failures) else None
        if labels is None or not labels.any():
            steps = np.array([[series.n_increments]])
            states = StateDiffusion(dt, np.zeros(len(series.theta), int), steps, [fit])
        else:
            states = StateDiffusion.of(series, labels, dt)
            for state, share in enumerate(states.populations):
                self._add_fit(states.within[state], state + 1, share, states.counts[state, state])
            self._add_jumps(states)
        self._add_states(states, series)
        return status

    def _add_fit(self, fit: DiffusionFit, mode: int, population: float, increments: int) -> str:
        whole = mode == WHOLE_RESIDUE
        failures = {name: why for name, why in fit.failures.items() if whole or name in UNRESOLVED}
        status = next(iter(failures), ESTABLISHED if whole else WITHIN_STATE)
        reason = " ".join(f"{name.capitalize()}: {why}." for name, why in failures.items()) or None

        def supported(column: str, name: str) -> dict[str, np.ndarray]:
            columns = bounded(column, fit.estimate(name), fit.interval(name))
            factor = np.nan if failures and name != "cov" else 1
            return {key: values * factor for key, values in columns.items()}

        matrices = {
            key: values[None]
            for column, name in MATRICES.items()
            for key, values in supported(column, name).items()
        }
        labels = {"position": self.position, "mode": mode, "status": status, "reason": reason}
        rows = matrix_rows(self.names, fit.estimate("mu")[None], matrices, {})
        self.findings.add(
            DIFFUSION, rows | labels | {"population": population, "method": "moments"}
        )

        times = supported("time_ps", "relaxation_times")
        leading = None
        if fit.model and not failures:
            loadings = fit.model.motions.shapes**2 / fit.model.cov.diagonal()[:, None]
            leading = np.array(self.names)[loadings.argmax(axis=0)]
        ranks = np.arange(len(self.names)) + 1
        self.findings.add(
            RELAXATION, times | labels | {"rank": ranks, "angle": leading, "increments": increments}
        )
        return status

    def _add_lags(self, fit: DiffusionFit) -> None:
        lag, rank = np.indices(fit.correlations.shape).reshape(2, -1)
        rows = {
            "rank": rank + 1,
            "position": self.position,
            "lag_ps": fit.lags[lag],
            "correlation": fit.correlations.ravel(),
            "time_ps": fit.apparent_times.ravel(),
        }
        self.findings.add(LAG_TIMES, rows)

    def _add_states(self, states: StateDiffusion, series: Series) -> None:
        exits = states.crossings.sum(axis=1)
        means = [
            fit.stationary.mu if fit.stationary else circular_mean(series.theta[states.labels == k])
            for k, fit in enumerate(states.within)
        ]
        rows = {
            "mode": np.arange(len(exits)) + 1,
            "position": self.position,
            **bounded("population", states.populations, states.population_interval()),
            "crossings": exits,
            "lifetime_ps": states.counts.sum(axis=1) * states.dt / np.where(exits, exits, np.nan),
            **{f"mu_{name}": mu for name, mu in zip(self.names, np.degrees(means).T, strict=True)},
        }
        self.findings.add(KINETIC_STATES, rows)

    def _add_jumps(self, states: StateDiffusion) -> None:
        pairs = np.nonzero(~np.eye(len(states.counts), dtype=bool))
        rate, low, high = (values[pairs] for values in states.jump_rates())
        rows = {
            "from_mode": pairs[0] + 1,
            "to_mode": pairs[1] + 1,
            "position": self.position,
            "crossings": states.counts[pairs],
            **bounded("rate", rate, (low, high)),
        }
        self.findings.add(JUMPS, rows)
