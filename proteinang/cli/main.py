"""The `proteinang` command: finds the subcommands and reports users' mistakes."""

import os
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import click

import proteinang.cli
from proteinang.errors import UserError


class Mistake(click.ClickException):
    exit_code = 2


class Subcommands(click.Group):
    """Each module of `proteinang.cli` that defines `command` is a subcommand."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name.replace("_", "-") for module in iter_modules(proteinang.cli.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = import_module(f"proteinang.cli.{cmd_name.replace('-', '_')}")
        return getattr(module, "command", None)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (UserError, OSError) as error:
            raise Mistake(str(error)) from error


@click.group(cls=Subcommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="proteinang")
def main() -> None:
    """Statistics of protein and RNA backbones."""
    # Matrices here are small, and one thread gives one answer whatever the number of cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
