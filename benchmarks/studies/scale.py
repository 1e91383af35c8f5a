"""Whole runs at scale: `python -m benchmarks.studies.scale many|large|ribosomal [COUNT]`."""

import json
import os
import resource
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import gemmi
import numpy as np

from benchmarks.harness import DATA, command, measure, timed
from benchmarks.torsion_peers import biopython_phi_psi
from proteinang.structures import read_structure, write_structure
from proteinang.structures.file_names import is_structure

NOISE = 0.03  # Å, which moves torsions by about 3°
BIOPYTHON_STRIDE = 23  # it is timed on a sample, and scaled


def write_copies(template: Path, paths: list[Path], seed: int) -> None:
    rng, flat = np.random.default_rng(seed), gemmi.FlatStructure(read_structure(template))
    original = flat.pos.copy()
    for path in paths:
        flat.pos[:] = original + rng.normal(0, NOISE, original.shape)
        write_structure(flat.generate_structure(), path)


def write_families(folder: Path, sources: list[str], members: int) -> None:
    """Each family is perturbed copies of the whole entries of a real one, or of one entry."""
    config, copies = {}, {}
    for index, source in enumerate(sources):
        name = f"{index}_{Path(source).name.partition('.')[0]}"
        config[name] = {"structures": [name]}
        real = DATA / "families" / source
        templates = (
            sorted(filter(is_structure, real.iterdir())) if real.is_dir() else [Path(source)]
        )
        for member, template in zip(range(members), cycle(templates)):
            copies.setdefault(template, []).append(folder / name / f"{member}_{template.name}")
    with ProcessPoolExecutor() as pool:
        list(pool.map(write_copies, copies, copies.values(), range(len(copies))))
    (folder / "my.yaml").write_text(json.dumps({"families": config}))


def run_workflow(folder: Path) -> None:
    command("-m", "proteinang", "run", "--cores", 2, "--configfile", "my.yaml", cwd=folder)()


def empty_snakefile(folder: Path) -> Callable[[], None]:
    folder.mkdir()
    (folder / "Snakefile").touch()
    return command("-m", "snakemake", "--cores", 2, cwd=folder)


def seconds_by_stage(folder: Path) -> dict[str, float]:
    """Summed over jobs, from Snakemake's own records."""
    jobs = {}
    for path in (folder / ".snakemake/metadata").rglob("*"):
        if path.is_file():
            record = json.loads(path.read_bytes())
            job = record["rule"], record["job_hash"]
            jobs[job] = max(jobs.get(job, 0), record["endtime"] - record["starttime"])
    rules = sorted({rule for rule, _ in jobs})
    return {name: sum(time for (rule, _), time in jobs.items() if rule == name) for name in rules}


def prepare(folder: Path, kind: str, count: int | None) -> None:
    if kind == "many":
        real = sorted(path.name for path in (DATA / "families").iterdir())
        write_families(folder, list(islice(cycle(real), count or 100)), members=100)
    elif kind == "large":
        write_families(folder, ["serine_proteases"], members=count or 5000)
    else:
        write_families(folder, [str(DATA / "corpus/6zu5.cif.gz")], members=count or 20)


def time_run(folder: Path) -> None:
    paths = sorted(folder.glob("*/*.gz"))
    seconds, _ = timed(lambda: run_workflow(folder))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    stages = ", ".join(f"{rule} {time:.0f}" for rule, time in seconds_by_stage(folder).items())
    again = measure(lambda: run_workflow(folder))[0]
    empty = measure(empty_snakefile(folder / "empty"))[0]
    sample = paths[::BIOPYTHON_STRIDE]
    peer = timed(lambda: biopython_phi_psi(sample))[0] * len(paths) / len(sample)
    largest = max(path.stat().st_size for path in folder.glob("results/*/report.html")) / 1e6
    print(f"{len(paths):,} structures to reports on two cores: {seconds:.0f} s")
    print(f"Seconds by stage: {stages}")
    print(f"Largest job: {peak:.2f} GB. Largest report: {largest:.1f} MB")
    print(f"Biopython's φ/ψ on one core: {peer:.0f} s; ratio {seconds / peer:.2f}")
    print(f"Nothing to do: {again:.1f} s; empty Snakefile {empty:.1f} s; ratio {again / empty:.1f}")


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as scratch:
        prepare(Path(scratch), sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else None)
        time_run(Path(scratch))
