"""`proteinang run`: the workflow, from the installed package."""

import os
import sys

import click

from proteinang.pipeline.bundle import SNAKEFILE


@click.command("run", context_settings={"ignore_unknown_options": True})
@click.argument("snakemake_options", nargs=-1, type=click.UNPROCESSED)
def command(snakemake_options: tuple[str, ...]) -> None:
    """Run the workflow, with any of Snakemake's options.

    It reads config/config.yaml, or the file given with --configfile, and uses all cores unless
    --cores says otherwise. With neither file it runs the example.
    """
    snakemake = [sys.executable, "-m", "snakemake", "--snakefile", str(SNAKEFILE)]
    os.execv(sys.executable, [*snakemake, *snakemake_options])
