"""Chunks of rows written to one table as they come."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from proteinang.store.tables import Compression, write_table


def write_chunks(
    chunks: Iterator[pl.DataFrame],
    empty: pl.DataFrame,
    path: Path,
    compression: Compression = "zstd",
) -> None:
    """Whatever `chunks` raises is raised here, and then nothing is written."""
    first = list(islice(chunks, 2))
    if len(first) < 2:
        write_table(first[0] if first else empty, path, compression)
        return
    raised: list[BaseException] = []

    def source(*_: object) -> Iterator[pl.DataFrame]:
        try:
            yield from chain(first, chunks)
        except BaseException as error:
            raised.append(error)
            raise

    try:
        write_table(register_io_source(source, schema=empty.schema), path, compression)
    except Exception:
        if raised:  # Polars wraps it in an error of its own
            raise raised[0] from None
        raise
