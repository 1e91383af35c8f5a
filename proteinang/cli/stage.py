"""`proteinang stage`: what each of the workflow's rules calls."""

from pathlib import Path

import click

from proteinang.errors import UserError
from proteinang.pipeline.stages import MODULES, arguments, run_stage
from proteinang.store import run_files
from proteinang.store.atomic import write_json


@click.command("stage")
@click.argument("name", type=click.Choice(list(MODULES)), metavar="NAME")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--batch", help="The batch of files to read, for the extract stage.")
def command(name: str, folder: Path, batch: str | None) -> None:
    """Run one stage of the workflow.

    FOLDER is a family's results, or all the results for the index.
    """
    given = {} if name == "index" else arguments(name, run_files.read_settings(folder))
    if (name == "extract") != (batch is not None):
        raise UserError("--batch goes with the extract stage, and only with it")
    try:
        run_stage(name, folder, given | ({"batch": batch} if batch else {}))
    except (UserError, OSError) as error:
        write_json({"stage": name, "message": str(error)}, folder / run_files.FAILURE)
        raise
