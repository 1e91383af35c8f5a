"""`proteinang extract`: the torsion table of any structures or trajectories."""

import os
from pathlib import Path
from typing import Any

import click

from proteinang.cli.options import INPUT, OUTPUT, extract_options, reading_options


@click.command()
@click.argument("files", nargs=-1, required=True, type=INPUT)
@click.option("-o", "--output", required=True, type=OUTPUT, help="A .parquet, .tsv or .csv table.")
@click.option("--angles", help="Only these angle columns, such as phi,psi.  [default: all]")
@reading_options
@click.option("--skip-bad", is_flag=True, help="Warn of an unreadable file, and go on.")
@click.option("-c", "--cores", type=click.IntRange(min=1), help="[default: all]")
def command(
    files: tuple[Path, ...],
    output: Path,
    topology: Path | None,
    angles: str | None,
    skip_bad: bool,
    cores: int | None,
    **reading: Any,
) -> None:
    """Write the torsion angles of FILES, a row per residue and model, in degrees.

    FILES are structures (PDB, mmCIF, BinaryCIF, GRO and others, compressed or not), folders or tar
    or zip archives of them, or trajectories (XTC, TRR, DCD, NetCDF and others).
    """
    if cores:
        os.environ["POLARS_MAX_THREADS"] = str(cores)
    from proteinang.structures.export import export_torsions

    names = None if angles is None else angles.lower().replace(",", " ").split()
    export_torsions(files, output, topology, extract_options(reading), names, skip_bad, cores)
