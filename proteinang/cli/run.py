"""`proteinang run`: the workflow, from the installed package."""

import os
import sys

import click

from proteinang.pipeline.bundle import SNAKEFILE

# On a cluster, --cores would cap the cores of all jobs together at this machine's.
LIMITS = ("-c", "--cores", "-j", "--jobs", "-e", "--executor", "--profile")


@click.command("run", context_settings={"ignore_unknown_options": True})
@click.argument("snakemake_options", nargs=-1, type=click.UNPROCESSED)
def command(snakemake_options: tuple[str, ...]) -> None:
    """Run the workflow, with any of Snakemake's options.

    It reads config/config.yaml, or the file given with --configfile, and uses all cores unless
    --cores says otherwise. With neither file it runs the example.
    """
    snakemake = [sys.executable, "-m", "snakemake", "--snakefile", str(SNAKEFILE)]
    sets_limit = any(option.startswith(LIMITS) for option in snakemake_options)
    if not (sets_limit or "SNAKEMAKE_PROFILE" in os.environ):
        snakemake.append("--cores=all")
    os.execv(sys.executable, [*snakemake, *snakemake_options])
