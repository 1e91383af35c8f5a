# The run's settings, and the functions that rules share.

import os
import re
import sysconfig

from proteinang.pipeline.collector import collect_less_often
from proteinang.pipeline.run import Run
from proteinang.pipeline.stages import code_digest
from proteinang.store import listing, run_files
from proteinang.store.schemas import align, diffuse, fit, form
from proteinang.store.summaries import summary_path

collect_less_often()
RUN = Run(workflow.configfiles, workflow.config_settings.config)
RUN.discard_stale_untracked_results(workflow.output_settings.dryrun)
RESULTS = RUN.results
FAMILY = RESULTS / "{family}"
ENVIRONMENT = "../environment.yaml"

# Jobs use this installation even if it is not activated. Snakemake limits BLAS threads itself.
os.environ.update(PATH=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]))
shell.prefix("export POLARS_MAX_THREADS=$OMP_NUM_THREADS RAYON_NUM_THREADS=$OMP_NUM_THREADS; ")


wildcard_constraints:
    family="|".join(map(re.escape, RUN.families)),
    batch="[0-9a-f]+",


def folder(wildcards):
    return RESULTS / wildcards.family


def settings_and_code(stage):
    return lambda wildcards: RUN.depends_on(stage, wildcards.family)


def results_of(stage, schemas):
    return [summary_path(FAMILY, stage), *(FAMILY / table.file for table in schemas.TABLES)]


def fetched(wildcards):
    return listing.read_candidates(Path(checkpoints.fetch.get(family=wildcards.family).output[0]))


def batches(wildcards):
    names = sorted({candidate.batch for candidate in fetched(wildcards)} - {None})
    return [listing.batch_residues(folder(wildcards), name) for name in names]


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


def families_with_jobs():
    return {job.wildcards.get("family") for job in workflow.dag.needrun_jobs()} - {None}


MEMORY = scaled(1000, 30, most=4000)
MINUTES = scaled(10, 0.1)
