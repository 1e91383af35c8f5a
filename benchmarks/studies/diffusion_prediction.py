"""Held-out prediction by the homologue model, and coverage of its rates.

`python -m benchmarks.studies.diffusion_prediction [RUNS]`
"""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from benchmarks.aligned_families import align_family
from benchmarks.harness import DATA
from benchmarks.studies.diffusion import header, show
from proteinang.alignment.aligned import AlignedFamily
from proteinang.alignment.identity import pairwise_identity
from proteinang.alignment.weights import member_weights
from proteinang.dynamics.divergence import homologue_angles
from proteinang.dynamics.given import Homologue
from proteinang.dynamics.homologues import compared_pairs, divergence
from proteinang.stats.diffusion.jump_fitting import fit_jumps
from proteinang.stats.diffusion.jumps import Basins, Transitions

FOLDS = 5
BASINS = Basins(
    np.array([0.5, 0.35, 0.15]),
    np.array([[-1.1, -0.7], [-2.1, 3.0], [1.1, 0.6]]),
    np.array([[[0.04, -0.02], [-0.02, 0.05]], [[0.15, 0.02], [0.02, 0.1]], 0.05 * np.eye(2)]),
)


def held_out_homologues(family: AlignedFamily) -> dict[str, float]:
    """Each member given three others, by a model fitted without its fifth of the family."""
    angles, scores = family.angles(), defaultdict(list)
    complete, rng = np.isfinite(angles).all(axis=2), np.random.default_rng(0)
    times = divergence(pairwise_identity(family.sequences))
    for fold in range(FOLDS):
        train = np.delete(np.arange(len(angles)), np.s_[fold::FOLDS])
        basins = Basins.fit(angles[train][complete[train]])
        fit = fit_jumps(basins, angles[train], *compared_pairs(family.sequences[train]))
        own = np.exp(fit.positions.logs)
        shared = np.broadcast_to(np.exp(fit.family.logs), own.shape)
        for member in range(fold, len(angles), FOLDS):
            for turn, other in enumerate(rng.choice(train, 3, replace=False)):
                columns = np.flatnonzero(complete[member] & complete[other])
                theta, time = angles[member, columns], times[member, other]
                scores["basins alone"].append(np.log(basins.evaluate(theta)[0]))
                for name, rates in ("family's rates", shared), ("positions' rates", own):
                    given = Homologue("", angles[other], basins, rates, (0, np.inf))
                    scores[name].append(given.log_density(theta, columns, time))
                if turn == 0 and member < 2 * FOLDS:
                    p = given.score(theta, columns, time)[1]
                    scores["p ≤ 0.05"].append(p <= 0.05)
                    scores["p ≤ 0.01"].append(p <= 0.01)
    return {name: float(np.concatenate(values).mean()) for name, values in scores.items()}


def weighted_clock_gain(family: AlignedFamily) -> float:
    """Held-out nats per residue that the clock gains when relatives are weighted down.

    Each homologue is predicted from its nearest relative and from three others.
    """
    members, angles = homologue_angles(family, 4, 500)
    n, rng, sequences = len(members), np.random.default_rng(0), family.sequences[members]
    times, weights = (
        divergence(pairwise_identity(sequences)),
        member_weights(sequences, np.arange(n), 1),
    )
    others = np.argsort(times + 99 * np.eye(n), axis=1)[:, :-1]
    sources = np.column_stack([others[:, 0], rng.permuted(others, axis=1)[:, :3]]).ravel()
    targets, complete = np.repeat(np.arange(n), 4), np.isfinite(angles).all(axis=2)
    pair, position = np.nonzero(complete[sources] & complete[targets])
    source, target, row = sources[pair], targets[pair], np.cumsum(complete).reshape(n, -1) - 1
    points = angles[complete]
    steps = Transitions(Basins.fit(points), points, row[source, position], row[target, position])
    mass = weights[source] * weights[target]

    def loss(logs: np.ndarray, clock: np.ndarray, shares: np.ndarray) -> tuple:
        terms = steps.derivatives(np.exp(logs) * clock[:, None]) @ shares
        return -terms[0], -terms[1:3]

    gain = 0.0
    for sign, clock in (1, times[source, target]), (-1, np.ones(len(pair))):
        for test in target % 2 == 0, target % 2 == 1:
            train = mass * ~test / mass[~test].sum()
            logs = minimize(loss, np.log([0.5, 0.3]), (clock, train), "L-BFGS-B", jac=True).x
            gain -= sign * loss(logs, clock, mass * test / mass.sum())[0]
    return gain


def star_family(rates: np.ndarray, members: int, rng: np.random.Generator) -> tuple:
    """Angles, pairs and times for descendants of one ancestor, with `rates` (positions, 2)."""
    ancestor = BASINS.step(np.zeros((len(rates), 2)), np.full(rates.shape, 99.0), 1, rng)[:, 0]
    branches = rng.uniform(0.1, 0.7, members)
    angles = np.array([BASINS.step(ancestor, rates * t, 1, rng)[:, 0] for t in branches])
    pairs, _ = compared_pairs(np.full((members, len(rates)), "A"))
    return angles, pairs, branches[pairs].sum(axis=1)


def rate_coverage(runs: int, members: int, positions: int = 150) -> dict[str, float]:
    """Of 95% intervals: the family's when all positions are alike, and positions' when not."""
    rng, usual, covered = np.random.default_rng(members), np.array([0.4, 0.27]), defaultdict(list)
    for _ in range(runs):
        low, high = fit_jumps(
            BASINS, *star_family(np.tile(usual, (positions, 1)), members, rng)
        ).family.interval()
        covered["family"].append(((low <= usual) & (usual <= high))[0])
        rates = usual * np.exp(rng.normal(0, 0.8, (positions, 2)))
        low, high = fit_jumps(BASINS, *star_family(rates, members, rng)).positions.interval()
        covered["positions"].append(((low <= rates) & (rates <= high)).mean(axis=0))
    return {
        f"{level} {rate}": share
        for level, values in covered.items()
        for rate, share in zip("aγ", np.mean(values, axis=0), strict=True)
    }


def table(first: str, rows: dict[str, dict[str, float]]) -> None:
    header(first, *next(iter(rows.values())))
    for name, values in rows.items():
        show(name, *(f"{value:.3f}" for value in values.values()))


def main(runs: int) -> None:
    scores = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in "serine_proteases", "globins":
            sheet = DATA / "families" / name / "members.tsv"
            supplied = next(sheet.parent.glob("*.a2m"), None)
            family = align_family(Path(scratch) / name, members=sheet, alignment=supplied)
            scores[name] = held_out_homologues(family)
            scores[name]["weighted clock's gain"] = weighted_clock_gain(family)
    table("Family", scores)
    table("Members", {str(members): rate_coverage(runs, members) for members in (10, 40)})


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 60)
