# The run's settings, and the functions that rules share.

import re

from proteinang.config.stages import STAGES, stages_before
from proteinang.pipeline.run import Run
from proteinang.pipeline.stages import code_digest
from proteinang.store import listing, run_files

RUN = Run(workflow)
RESULTS = RUN.results
FAMILY = RESULTS / "{family}"
ANALYSES = [name for name in STAGES if "extract" in stages_before(name)]


wildcard_constraints:
    family="|".join(map(re.escape, RUN.families)),
    batch="[0-9a-f]+",


def folder(wildcards):
    return RESULTS / wildcards.family


def settings_and_code(stage):
    return lambda wildcards: RUN.depends_on(stage, wildcards.family)


def outputs(*stages):
    return [FAMILY / file for stage in stages for file in STAGES[stage].outputs]


def inputs(stage):
    return [batches if name == "extract" else outputs(name) for name in STAGES[stage].after]


def batches(wildcards):
    fetched = Path(checkpoints.fetch.get(family=wildcards.family).output[0])
    names = {candidate.batch for candidate in listing.read_candidates(fetched)} - {None}
    return [listing.batch_residues(folder(wildcards), name) for name in sorted(names)]


def megabytes_extracted(wildcards):
    """The size of what `extract` wrote, by which later stages' needs are judged."""
    tables = (folder(wildcards) / listing.BATCHES).glob("*.parquet")
    return sum(path.stat().st_size for path in tables) / 1e6


def megabytes_in_batch(wildcards):
    candidates = listing.read_candidates(folder(wildcards) / listing.FETCHED)
    paths = {Path(each.path) for each in candidates if each.batch == wildcards.batch}
    return sum(path.stat().st_size for path in paths if path.exists()) / 1e6


def scaled(base, per_megabyte, megabytes=megabytes_extracted, most=float("inf")):
    """A resource that grows with the job's data, and doubles on each retry."""
    return lambda wildcards, attempt: int(
        min(base + per_megabyte * megabytes(wildcards), most) * 2 ** (attempt - 1)
    )
