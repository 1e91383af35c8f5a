"""Time scales and jumps: coverage, the fit to real simulations, and agreement with deeptime.

python -m benchmarks.studies.timescales coverage [RUNS]
python -m benchmarks.studies.timescales real
python -m benchmarks.studies.timescales markov FOLDER   # made by simulate_alanine.py
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import DATA, ROOT
from benchmarks.studies.diffusion import header, show
from proteinang import WrappedOUSum, torsions
from proteinang.stats import count_jumps, slow_motions


def two_states(time: float, frames: int, rng: np.random.Generator, share: float = 0.5):
    """(frames,) of 0 and 1: a jump process that relaxes in `time` and is 1 for this `share`."""
    redrawn = rng.random(frames) < -np.expm1(-1 / time)
    return (rng.random(frames) < share)[np.maximum.accumulate(np.arange(frames) * redrawn)] * 1


def jumping_angles(time: float, frames: int, rng: np.random.Generator, share: float = 0.5):
    return np.outer(two_states(time, frames, rng, share), [0, 2.5]) + rng.normal(
        0, 0.25, (frames, 2)
    )


def summed_angles(times: list, variance: float, frames: int, rng: np.random.Generator):
    covs = [variance * np.array([[1, -0.3], [-0.3, 0.5]])] * len(times)
    return WrappedOUSum([3, 0], times, covs, 0.05 * np.eye(2)).simulate(1, frames - 1, rng)


def rare_and_common(rng: np.random.Generator, frames: int = 100_000) -> np.ndarray:
    """One angle visits a state of 2% for 100 frames at a time, and the other flips in 25."""
    states = two_states(100, frames, rng, 0.02), two_states(25, frames, rng)
    return 2.5 * np.column_stack(states) + rng.normal(0, 0.3, (frames, 2))


def _sum(times: list, variance: float, frames: int, replicas: int = 1) -> tuple:
    return times, partial(summed_angles, times, variance, frames), replicas


def _jumps(time: float, frames: int, replicas: int = 1, share: float = 0.5) -> tuple:
    return [time], partial(jumping_angles, time, frames, share=share), replicas


PROCESSES = {
    "one component": _sum([20], 0.1, 5000),
    "one broad component": _sum([20], 1, 10_000),
    "two components": _sum([100, 5], 0.1, 20_000),
    "two, in 20 replicas": _sum([100, 5], 0.3, 1000, 20),
    "three components": _sum([500, 30, 2], 0.1, 50_000),
    "a run of 10 times": _sum([500], 0.1, 5000),
    "100 jumps": _jumps(50, 10_000),
    "8 jumps": _jumps(300, 5000),
    "a state of 5%": _jumps(50, 20_000, share=0.05),
    "30 short replicas": _jumps(1000, 500, 30),
    "jumps every 6 frames": _jumps(3, 5000),
    "a rare state beside a fast one": ([100, 25], rare_and_common, 1),
    "white noise": _sum([], 0, 2000),
}


def time_coverage(times: list, draw: Callable, replicas: int, runs: int) -> dict[str, float]:
    """How often the count of components is right, and an interval holds each true time."""
    rng, right, covered, bounds = np.random.default_rng(0), [], [], []
    for _ in range(runs):
        fit = WrappedOUSum.fit([draw(rng) for _ in range(replicas)], 1)
        low, high = fit.interval()
        right.append(len(fit.times) == len(times))
        covered += [((low <= time) & (time <= high)).any() for time in times]
        bounds.append(fit.lower_bound.any())
    return {
        "right count": np.mean(right),
        "covered": np.mean(covered or [np.nan]),
        "lower bound": np.mean(bounds),
    }


def rate_coverage(time: float, frames: int, replicas: int, runs: int) -> float:
    """Of the rate from state 0 to 1, when a tenth of the frames are in no core."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(runs):
        states = [two_states(time, frames, rng) for _ in range(replicas)]
        rates = count_jumps([np.where(rng.random(frames) < 0.1, -1, s) for s in states], 1).rates
        if len(rates.value) == 2 and np.isfinite(rates.value[0, 1]):
            covered.append(rates.low[0, 1] <= 0.5 / time <= rates.high[0, 1])
    return float(np.mean(covered))


def motion_coverage(times: list, draw: Callable, replicas: int, runs: int) -> float:
    """Of the slowest motion's time, with ten faster torsions beside those of the process."""
    rng, covered = np.random.default_rng(0), []
    others = WrappedOUSum(np.zeros(10), [times[0] / 10], [0.1 * np.eye(10)])
    for _ in range(runs):
        paths = [draw(rng) for _ in range(replicas)]
        paths = [np.hstack([own, others.simulate(1, len(own) - 1, rng)]) for own in paths]
        first = slow_motions(paths, 1)[0]
        covered.append(first.low <= times[0] <= first.high)
    return float(np.mean(covered))


def coverage(runs: int = 200) -> None:
    header("Process", "Right count", "Covered", "Lower bound")
    for name, process in PROCESSES.items():
        show(
            name,
            *(
                f"{share:.1%}".replace("nan%", "")
                for share in time_coverage(*process, runs).values()
            ),
        )
    header("Jumps", "Rate covered")
    for time, frames, replicas in (50, 10_000, 1), (300, 5000, 1), (1000, 500, 30), (10, 5000, 1):
        name = f"time {time}, {replicas} × {frames} frames"
        show(name, f"{rate_coverage(time, frames, replicas, 2 * runs):.1%}")
    header("Slowest motion", "Covered")
    for name in "two components", "100 jumps":
        show(name, f"{motion_coverage(*PROCESSES[name], runs // 2):.1%}")


def residue_paths(trajectories: list[Path], topology: Path, names=("phi", "psi")) -> list[list]:
    """For each residue that has any of these angles, its replicas (frames, angles) in radians."""
    table, residues = torsions(trajectories, topology).select("resnum", "structure", *names), []
    for rows in table.partition_by("resnum"):
        if present := [pl.col(name).radians() for name in names if rows[name].count()]:
            residues.append([r.select(present).to_numpy() for r in rows.partition_by("structure")])
    return residues


def autocorrelation(replicas: list[np.ndarray], longest: int) -> np.ndarray:
    """Of the cosines and sines at every lag, by Fourier transform: independent of our estimator."""
    points = [np.exp(1j * each) for each in replicas]
    mean, sums, counts = np.concatenate(points).mean(axis=0), 0, 0
    size = 1 << (max(map(len, points)) + longest).bit_length()
    for each in points:
        power = (np.abs(np.fft.fft(each - mean, size, axis=0)) ** 2).sum(axis=1)
        sums = sums + np.fft.ifft(power).real[: longest + 1]
        counts = counts + len(each) - np.arange(longest + 1)
    return sums / counts / (sums[0] / counts[0])


def matches(replicas: list[np.ndarray], simulations: int) -> tuple[bool, bool, bool, float]:
    """How the model's simulated autocorrelation meets the observed one, up to a quarter of a run.

    Returns whether it is everywhere within 0.1; within that or two standard deviations of equally
    long simulated runs; and within that or the band that holds 95% of those runs at all lags at
    once. Last comes the share of the model's own runs that pass the second test.
    """
    model, rng = WrappedOUSum.fit(replicas, 1).model, np.random.default_rng(0)
    longest = min(map(len, replicas)) // 4
    runs = (
        [model.simulate(1, len(each) - 1, rng) for each in replicas] for _ in range(simulations)
    )
    curves = np.array([autocorrelation(each, longest) for each in runs])[:, 1:]
    centre, spread = curves.mean(axis=0), curves.std(axis=0)
    own, errors = np.abs(curves - centre), np.abs(autocorrelation(replicas, longest)[1:] - centre)
    widths = 0, 2, np.quantile((own / spread).max(axis=1), 0.95)
    passed = [(errors < np.maximum(0.1, width * spread)).all() for width in widths]
    return *passed, (own < np.maximum(0.1, 2 * spread)).all(axis=1).mean()


def shuffled(residues: list[list]) -> int:
    """How many residues get a time scale although their frames are in random order."""
    rng = np.random.default_rng(0)
    paths = (rng.permutation(np.vstack(replicas)) for replicas in residues)
    return sum(len(WrappedOUSum.fit(path, 1).times) > 0 for path in paths)


def held_out(replicas: list[np.ndarray]) -> tuple[float, float]:
    """The largest errors on the odd replicas: of the even ones' model, and of their own curve."""
    longest = min(map(len, replicas)) // 4
    seen, unseen = (autocorrelation(replicas[first::2], longest) for first in (0, 1))
    fitted = WrappedOUSum.fit(replicas[::2], 1).model.autocorrelation(np.arange(longest + 1))
    return np.abs(fitted - unseen).max(), np.abs(seen - unseen).max()


def real() -> None:
    gb3, md = DATA / "simulations/gb3", DATA / "ensembles/md"
    peptide = [md / "peptide10.xtc"], md / "peptide10.pdb.gz"
    example = ROOT / "config/example/peptide"
    sets = {
        "gb3": residue_paths(sorted(gb3.glob("run*.xtc")), gb3 / "topology.pdb"),
        "peptide10": residue_paths(*peptide),
        "peptide10, χ": residue_paths(*peptide, ("chi1", "chi2", "chi3", "chi4")),
        "the example": residue_paths(sorted(example.glob("*.xtc")), example / "peptide.pdb"),
    }
    header(
        "Simulation",
        "Residues",
        "Within 0.1",
        "Or 2 SD",
        "Or the 95% band",
        "Own runs within 2 SD",
        "Shuffled",
    )
    for name, residues in sets.items():
        found = np.sum([matches(each, 4 if name == "gb3" else 100) for each in residues], axis=0)
        show(
            name,
            len(residues),
            *found[:3].astype(int),
            f"{found[3] / len(residues):.0%}",
            shuffled(residues),
        )
    model, scatter = np.transpose([held_out(each) for each in sets["gb3"]])
    header("gb3, held-out replicas", "Mean of the largest errors", "Largest")
    for name, errors in ("the model", model), ("the other half's own curve", scatter):
        show(name, f"{errors.mean():.3f}", f"{errors.max():.3f}")


def markov_times(replicas: list[np.ndarray], lags: list[int], states: int = 100) -> list[float]:
    """The slowest time of deeptime's Markov model at each lag."""
    from deeptime.clustering import KMeans
    from deeptime.markov.msm import MaximumLikelihoodMSM

    features = [np.hstack([np.cos(each), np.sin(each)]) for each in replicas]
    clusters = KMeans(states, max_iter=200, fixed_seed=1, n_jobs=1).fit_fetch(
        np.vstack(features)[::3]
    )
    labels = [clusters.transform(each) for each in features]
    return [MaximumLikelihoodMSM(lagtime=lag).fit_fetch(labels).timescales(1)[0] for lag in lags]


def markov(folder: str) -> None:
    example = ROOT / "config/example/peptide"
    sets = {
        "capped alanine": (sorted(Path(folder).glob("*.xtc")), Path(folder) / "alanine.pdb"),
        "the example": (sorted(example.glob("*.xtc")), example / "peptide.pdb"),
    }
    lags = [5, 10, 20, 40]
    header("Slowest time (ps)", "Ours", *(f"Markov, lag {lag}" for lag in lags))
    for name, files in sets.items():
        residues = residue_paths(*files)
        for number, replicas in enumerate(residues, 1):
            times = WrappedOUSum.fit(replicas, 1).times[0], *markov_times(replicas, lags)
            show(f"{name}, residue {number}", *(f"{time:.1f}" for time in times))
        whole = [np.hstack(each) for each in zip(*residues, strict=True)]
        times = slow_motions(whole, 1)[0].time, *markov_times(whole, lags)
        show(f"{name}, molecule", *(f"{time:.1f}" for time in times))


if __name__ == "__main__":
    studies = {"coverage": lambda runs=200: coverage(int(runs)), "real": real, "markov": markov}
    studies[sys.argv[1]](*sys.argv[2:])
