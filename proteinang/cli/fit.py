"""`proteinang fit`: a von Mises mixture for any table of angles."""

from pathlib import Path
from typing import Any

import click

FILE = click.Path(path_type=Path, dir_okay=False)


@click.command()
@click.argument("table", type=FILE)
@click.option("--angles", required=True, help="The columns to fit, such as phi,psi.")
@click.option("-o", "--output", required=True, type=FILE, help="The model, such as model.json.")
@click.option("--components", type=click.IntRange(min=1), help="[default: chosen on held-out data]")
@click.option(
    "--radians/--degrees",
    default=None,
    help="The table's unit.  [default: degrees, refusing what looks like radians]",
)
@click.option("--weights", metavar="COLUMN", help="The rows' weights.")
@click.option(
    "--clusters",
    metavar="COLUMN",
    help="Rows that share a value are not independent.  [default: entry, structure or pdb_id; "
    "for one structure its residues; for a trajectory blocks of time]",
)
@click.option("--independent", is_flag=True, help="Take every row as independent.")
@click.option(
    "--assignments",
    type=FILE,
    help="Also write the table's rows with each one's component and its probability "
    "(.tsv, .csv, .parquet).",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
def command(table: Path, output: Path, **request: Any) -> None:
    """Fit a mixture of von Mises distributions to the angles in TABLE.

    TABLE is CSV, TSV or Parquet, from `proteinang extract` or anywhere else. Empty cells are
    missing angles. Load the result in Python with `proteinang.load_mixture`.
    """
    if request["clusters"] and request["independent"]:
        raise click.UsageError("give --clusters or --independent, not both")
    from proteinang.angle_table.fitting import Request, fit_table

    click.echo("\n".join(fit_table(table, output, Request(**request))))
