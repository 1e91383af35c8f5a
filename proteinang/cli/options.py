"""What several commands take alike: how to read structures, and an output's kind."""

from collections.abc import Callable
from pathlib import Path

import click

from proteinang.config.reading import Reading
from proteinang.errors import UserError
from proteinang.structures.file_names import is_writable_structure

INPUT = click.Path(path_type=Path, readable=False)
OUTPUT = click.Path(path_type=Path, dir_okay=False)
READING = (
    click.option(
        "--topology", type=INPUT, help="Names the trajectories' atoms: PDB, GRO, PSF, TPR, …"
    ),
    click.option("--stride", default=Reading.stride, help="Keep every nth frame of a trajectory."),
    click.option("--start-ps", type=float, help="Leave out frames before this time."),
    click.option("--stop-ps", type=float, help="Leave out frames after this time."),
    click.option(
        "--timestep-ps", type=float, help="The time between frames, in place of the file's."
    ),
    click.option(
        "--min-plddt",
        default=Reading.min_plddt,
        show_default=True,
        help="Predicted residues below this are of low confidence.",
    ),
    click.option(
        "--predicted/--experimental",
        default=None,
        help="Whether B-factors are pLDDT.  [default: as each file says]",
    ),
)


def reading_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add `--topology`, and an option for each field of `Reading`."""
    for option in reversed(READING):
        function = option(function)
    return function


def is_table(output: Path) -> bool:
    """Whether the name asks for a table rather than a structure. Any other name is refused."""
    from proteinang.store.tables import TABLE_SUFFIXES

    table = output.suffix.lower() in TABLE_SUFFIXES
    if not table and not is_writable_structure(output):
        raise UserError(f"{output}: the name must end in .tsv, .csv, .parquet, .pdb or .cif")
    return table
