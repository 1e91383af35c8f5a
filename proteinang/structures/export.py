"""The torsion table of many files, streamed to disk on several cores."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import polars.selectors as cs

from proteinang.config.reading import Reading
from proteinang.errors import UserError
from proteinang.store.atomic import refuse_to_overwrite
from proteinang.store.schemas.extract import ANGLES
from proteinang.store.tables import table_format
from proteinang.structures.extraction import Extraction, list_sources, torsion_columns
from proteinang.structures.file_names import is_trajectory
from proteinang.structures.streaming import write_chunks
from proteinang.structures.table import assemble
from proteinang.structures.workers import parallel_map


def export_torsions(
    files: Sequence[Path],
    output: Path,
    topology: Path | None,
    options: Reading,
    angles: Sequence[str] | None,
    skip_bad: bool,
    cores: int | None,
) -> None:
    suffix = table_format(output)
    columns = torsion_columns(angles)
    sources = list_sources(files, topology, _warn)
    paths = [source.path for source in sources]
    refuse_to_overwrite(output, [*paths, *filter(None, [topology])])
    structures = [path for path in paths if not is_trajectory(path)]
    with parallel_map(structures, cores) as map_files, _progress(len(paths)) as advance:
        extraction = Extraction(
            options,
            columns,
            on_no_angles=_warn,
            on_remark=_warn,
            on_progress=advance,
            map_files=map_files,
        )
        if skip_bad:
            extraction.on_unreadable = lambda fault: _warn(f"skipped {fault}")
        chunks = _not_empty(extraction.chunks(sources))
        if suffix != ".parquet":
            chunks = map(_for_text, chunks)
        write_chunks(chunks, assemble({}, columns, 0), output)


def _for_text(rows: pl.DataFrame) -> pl.DataFrame:
    """Four decimals are beyond any structure's precision. A blank is left empty, not quoted."""
    angles = cs.by_name(*ANGLES, require_all=False).round(4)
    return rows.with_columns(
        pl.when(angles == -180).then(-angles).otherwise(angles),
        pl.when(pl.col("chain", "icode") != "").then(pl.col("chain", "icode")),
    )


def _not_empty(chunks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    count = 0
    for rows in chunks:
        count += len(rows)
        yield rows
    if not count:
        raise UserError("no file holds a protein or nucleic acid chain, so nothing was written")


def _warn(remark: object) -> None:
    over_progress_bar = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(f"{over_progress_bar}Warning: {remark}", file=sys.stderr)


@contextmanager
def _progress(file_count: int) -> Iterator[Callable[[float], object]]:
    if not sys.stderr.isatty():  # then tqdm is not worth its import
        yield float
        return
    from tqdm import tqdm

    layout = "{l_bar}{bar}| {n:.1f}/{total} files [{elapsed}<{remaining}]"
    with tqdm(total=file_count, delay=0.5, bar_format=layout) as bar:
        yield lambda done: bar.update(min(done, file_count - bar.n))
