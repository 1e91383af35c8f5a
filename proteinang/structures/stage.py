"""The extract stage: one batch of a family's files becomes one residue table."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from proteinang.config.extract import Extract
from proteinang.errors import UserError
from proteinang.store.atomic import write_json
from proteinang.store.listing import FETCHED, batch_failures, batch_residues, read_candidates
from proteinang.store.schemas.extract import BATCH_RESIDUES
from proteinang.structures.extraction import Extraction, Source
from proteinang.structures.files import UnusableFile, containing_file
from proteinang.structures.streaming import write_chunks


def run(folder: Path, batch: str, options: Extract) -> None:
    """Write one batch's residue table, and the reason for each file that could not be used.

    Parameters
    ----------
    folder
        The family's results folder, in which `fetch` has listed the files.
    batch
        The batch's name in that list.
    options
        How to read the files.
    """
    sources = {
        candidate.path: Source(
            Path(candidate.path),
            candidate.structure,
            Path(candidate.topology) if candidate.topology else None,
            candidate.path,
        )
        for candidate in read_candidates(folder / FETCHED)
        if candidate.batch == batch and candidate.path
    }
    for source in sources.values():
        # Fetch saw every file, so this is the machine's fault and no reason to exclude a member.
        for path in filter(None, (source.path, source.topology)):
            if not containing_file(path).exists():
                raise UserError(
                    f"{path} has vanished since it was fetched, or this machine cannot see it; "
                    "run again with --forcerun fetch"
                )
    failures: dict[str, str] = {}

    def record(fault: UnusableFile) -> None:
        for path, source in sources.items():
            if source.path == fault.path:
                failures[path] = fault.reason
            elif source.topology == fault.path:
                failures[path] = f"its topology {fault}"

    extraction = Extraction(options, list(BATCH_RESIDUES.columns), record, record, on_remark=print)

    def usable_rows() -> Iterator[pl.DataFrame]:
        remaining = [sources[path] for path in sorted(sources) if path not in failures]
        for rows in extraction.chunks(remaining):
            yield rows.filter(~pl.col("source").is_in(list(failures))) if failures else rows

    output = batch_residues(folder, batch)
    while True:
        try:
            write_chunks(usable_rows(), BATCH_RESIDUES.empty(), output, BATCH_RESIDUES.compression)
            break
        except UnusableFile as fault:  # a trajectory, whose first frames may have been written
            record(fault)
    write_json(dict(sorted(failures.items())), batch_failures(folder, batch))
