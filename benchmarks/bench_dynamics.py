"""Diffusions: the processes, their fits, the diffuse stage and `score --given`."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import gemmi
import numpy as np
from MDAnalysis.lib.formats.libmdaxdr import XTCFile

from benchmarks.aligned_families import align_family, extract_family
from benchmarks.bench_structures import MD, repeated
from benchmarks.harness import DATA, Case, command
from benchmarks.studies.diffusion import maximise_numerically, random_diffusion, rate_error
from proteinang import WrappedNormalDiffusion
from proteinang.config.diffuse import Diffuse
from proteinang.config.family import Family
from proteinang.config.fit import Fit
from proteinang.dynamics import stage
from proteinang.family import stage as fit_stage
from proteinang.stats.diffusion.states import StateDiffusion
from proteinang.stats.mixture.fitting import fit_fixed
from proteinang.structures import read_structure, write_structure


def euler_path(model, dt: float, n_steps: int, substeps: int) -> None:
    rng, theta, step = np.random.default_rng(0), model.drift(np.zeros(2)), dt / substeps
    kicks = rng.multivariate_normal(0 * theta, model.diffusion_matrix * step, n_steps * substeps)
    for kick in kicks:
        theta = theta + model.drift(theta) * step + kick


def with_error(truth: WrappedNormalDiffusion, fit: Callable, *args: object) -> str:
    fitted = fit(*args)
    return f"error {rate_error(getattr(fitted, 'model', fitted), truth):.3f}"


def process_cases() -> Iterator[Case]:
    rng = np.random.default_rng(7)
    for p, n in (2, 5000), (2, 50_000), (7, 5000):
        truth, size = random_diffusion(p, rng), f"{p} angles × {n:,} frames"
        path = truth.simulate(truth.mu, 1, n - 1, rng)
        fit = partial(with_error, truth, WrappedNormalDiffusion.fit, path, 1)
        numerical = partial(with_error, truth, maximise_numerically, path, 1)
        yield Case("fit, moments", size, fit, "SciPy on the transition density", numerical, 0.02)
        if n == 5000:
            yield Case("fit, likelihood", size, partial(fit, "mle"), "the same", numerical)
        floor = partial(truth.stationary.logpdf, path)
        density = partial(truth.transition_logpdf, path[1:], path[:-1], 1)
        yield Case("transition_logpdf", size, density, "the stationary density", floor)
        yield Case("drift", size, partial(truth.drift, path), "the stationary density", floor)

    truth = random_diffusion(2, rng)
    for name, model in ("wrapped normal", truth), ("von Mises", truth.to_von_mises()):
        ours, peer = (
            partial(model.simulate, truth.mu, 1, 2000, 0),
            partial(euler_path, model, 1, 2000, 10),
        )
        yield Case(f"simulate, {name}", "2,000 frames", ours, "Euler, 10 substeps", peer)
    path = truth.simulate(truth.mu, 1, 100_000, rng)
    path[:, 1] += 2.5 * (np.cumsum(rng.random(len(path)) < 0.01) % 2)
    ours, floor = partial(StateDiffusion.fit, path, 1), partial(fit_fixed, path, 6)
    yield Case("StateDiffusion.fit", "100,000 frames", ours, "a mixture alone", floor)


def long_simulation(scratch: Path, copies: int = 30, times: int = 20) -> dict:
    """Copies of a real peptide's run, each from another starting frame, as one broken chain.

    Every residue then has several states, which is the stage's worst case.
    """
    structure = read_structure(MD / "peptide10.pdb.gz")
    chain = gemmi.Chain("A")
    for index, residue in enumerate([*structure[0][0]] * copies):
        # A skipped number after each OXT makes the copies one molecule with gaps.
        chain.add_residue(residue).seqid.num = index + index // 10 + 1
    shifts = np.repeat(6.0 * np.array([(*divmod(copy, 6), 0) for copy in range(copies)]), 175, 0)
    del structure[0][:]
    structure[0].add_chain(chain)
    for site, shift in zip(structure[0].all(), shifts, strict=True):
        site.atom.pos += gemmi.Position(*(10 * shift))
    write_structure(structure, scratch / "chain.pdb")
    with XTCFile(shutil.copy(MD / "peptide10.xtc", scratch)) as file:
        nm = np.array([frame.x for frame in file])[:5000]
    with XTCFile(str(scratch / "once.xtc"), "w") as file:
        for frame in range(len(nm)):
            xyz = np.concatenate(nm[(frame + 167 * np.arange(copies)) % len(nm)]) + shifts
            file.write(xyz, 60 * np.eye(3), frame, 10 * frame, 1000)
    path = repeated(scratch / "once.xtc", times, scratch / "long.xtc")
    return {"topology": scratch / "chain.pdb", "trajectories": [str(path)]}


def stage_cases(scratch: Path) -> Iterator[Case]:
    for name in "serine_proteases", "staph_nuclease", "trna":
        folder = scratch / name
        members = align_family(folder, members=DATA / "families" / name / "members.tsv").members
        (fit := partial(fit_stage.run, folder, Fit()))()
        ours = partial(stage.run, folder, Diffuse())
        yield Case("diffuse stage", f"{name}, {len(members)} members", ours, "the fit stage", fit)

    query = next(DATA.glob("families/trypsin_like/1bju*"))
    score = (
        "-m",
        "proteinang",
        "score",
        scratch / "serine_proteases",
        query,
        "-o",
        scratch / "s.tsv",
    )
    ours = command(*score, "--given", "1A0J_A")
    yield Case("score --given", "one chain", ours, "score alone", command(*score))

    keys = long_simulation(scratch)
    align_family(scratch / "long", **keys)
    ours = partial(stage.run, scratch / "long", Diffuse())
    extract = partial(extract_family, scratch / "again", Family(**keys))
    yield Case("diffuse stage", "300 residues × 100,000 frames", ours, "extract stage", extract, 1)


def cases(scratch: Path) -> Iterator[Case]:
    yield from process_cases()
    yield from stage_cases(scratch)
