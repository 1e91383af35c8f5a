"""`proteinang run`: the workflow, from the installed package."""

import os
import sys
from pathlib import Path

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
    _check_config_files(snakemake_options)
    snakemake = [sys.executable, "-m", "snakemake", "--snakefile", str(SNAKEFILE)]
    sets_limit = any(option.startswith(LIMITS) for option in snakemake_options)
    if not (sets_limit or "SNAKEMAKE_PROFILE" in os.environ):
        snakemake.append("--cores=all")
    os.execv(sys.executable, [*snakemake, *snakemake_options])


def _check_config_files(options: tuple[str, ...]) -> None:
    """Snakemake reads them before the workflow can, and names neither the file nor the line."""
    from argparse import ArgumentParser

    from proteinang.config.yaml_file import read_config

    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="*", type=Path, default=[])
    for path in parser.parse_known_args(options)[0].configfile:
        read_config(path)
