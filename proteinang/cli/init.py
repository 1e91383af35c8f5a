"""`proteinang init`: a folder with the example, ready to edit and run."""

import shutil
from pathlib import Path

import click

from proteinang.errors import UserError
from proteinang.pipeline.bundle import BUNDLE
from proteinang.store.atomic import write_text

COPIED = ("config", "profiles", "workflow/profiles")
SNAKEFILE = """\
# The rules come from the installed package, so they follow its upgrades.
from proteinang.pipeline.bundle import SNAKEFILE

# Unlike `include:`, this takes its default target too.
workflow.include(SNAKEFILE, overwrite_default_target=True)
"""


@click.command("init")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def command(folder: Path) -> None:
    """Put the example in FOLDER, ready to edit and run."""
    for name in (*COPIED, "Snakefile"):
        if (folder / name).exists():
            raise UserError(f"{folder / name} already exists; nothing was changed")
    for name in COPIED:
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(BUNDLE / name, folder / name, ignore=ignored, copy_function=shutil.copyfile)
    write_text(SNAKEFILE, folder / "Snakefile")
    click.echo(f"Edit {folder / 'config/config.yaml'}, then run `proteinang run` in {folder}.")
