"""The time clock: time scales, jumps and slow motions for each group of simulations."""

from collections import Counter
from tempfile import TemporaryFile

import numpy as np

from proteinang.alignment.aligned import AlignedFamily
from proteinang.dynamics.frames import Simulation, simulations
from proteinang.dynamics.jumps import add_mode_jumps
from proteinang.dynamics.one_diffusion import add_one_diffusion
from proteinang.dynamics.rows import Findings
from proteinang.dynamics.slow_motions import add_slow_motions
from proteinang.dynamics.time_series import TimeSeries
from proteinang.dynamics.time_summary import GroupResult, add_summary
from proteinang.dynamics.timescales import BACKBONE, SIDE_CHAIN, Relaxation
from proteinang.stats.diffusion.kinetics.fitting import fit_timescales
from proteinang.stats.diffusion.kinetics.runs import Runs
from proteinang.stats.diffusion.series import Series
from proteinang.stats.robust.model import Modes

CHI = ("chi1", "chi2", "chi3", "chi4")
SYMMETRIC_CHI = {"F": "chi2", "Y": "chi2", "D": "chi2", "E": "chi3"}
STILL = np.radians(1)  # rounding in XTC moves a frozen torsion by 0.5°; heat moves any by over 4°


def add_trajectory_rates(findings: Findings, family: AlignedFamily, modes: Modes) -> None:
    add_summary(findings, [_analyse(findings, family, modes, each) for each in simulations(family)])


def _analyse(
    findings: Findings, family: AlignedFamily, modes: Modes, simulation: Simulation
) -> GroupResult:
    parts = {BACKBONE: family.angle_names} | (
        {SIDE_CHAIN: CHI} if family.polymer == "protein" else {}
    )
    runs, dt = simulation.runs, simulation.step_ps
    fits, verdicts = [], Counter[str]()
    with TemporaryFile(dir=family.folder) as scratch:
        stored = TimeSeries(family, simulation.frames, sum(parts.values(), ()), scratch)
        for column, letter in enumerate(simulation.sequence):
            labels = {"group": simulation.group, "position": column + 1}
            for part, all_names in parts.items():
                angles = {name: stored.read(column, name) for name in all_names}
                if not (names := _usual_angles(angles)):
                    continue
                symmetry = np.array([1 + (SYMMETRIC_CHI.get(letter) == name) for name in names])
                theta = np.array([angles[name] for name in names]) * symmetry[:, None]
                series = Series(theta.T, runs.follows).complete()
                own = runs if series.follows is runs.follows else Runs(series.follows)
                fit = fit_timescales(series.theta, own, dt, STILL)
                fits.append(Relaxation(simulation.group, column + 1, part, names, symmetry, fit))
                fits[-1].add_to(findings)
                if part == BACKBONE:
                    verdicts[add_one_diffusion(findings, fits[-1].labels, names, series, dt)] += 1
                    own_modes = modes[np.flatnonzero(modes.column == column)]
                    add_mode_jumps(findings, labels, own_modes, angles, runs, dt)
        names = family.positions["label"].to_list()
        motions, torsions = add_slow_motions(findings, simulation, fits, stored.read, names)
    return GroupResult(
        simulation,
        fits,
        verdicts,
        motions[0].lag if motions else None,
        torsions,
        any(each.lower_bound for each in motions),
    )


def _usual_angles(angles: dict[str, np.ndarray]) -> list[str]:
    """The angles that most frames have. A chain's ends lack some."""
    seen = {name: np.count_nonzero(~np.isnan(values)) for name, values in angles.items()}
    return [name for name, count in seen.items() if count > max(seen.values()) / 2]
