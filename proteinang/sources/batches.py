"""Groups files into the batches that `extract` reads, each named by its contents."""

import os
from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple

from proteinang.sources.named.local import Stamp, digest
from proteinang.structures.file_names import COMPRESSION_SUFFIXES

MOST_TEXT_BYTES = 400_000_000  # keeps a batch of large files as short as one of 200 usual ones
TEXT_PER_PACKED_BYTE = 5  # gzip packs coordinates four- to fivefold


class File(NamedTuple):
    path: str
    structures: str  # the names of those that are read from it
    stamp: Stamp
    topology: str | None
    topology_stamp: Stamp | None

    @property
    def text_bytes(self) -> int:
        packed = self.path.lower().endswith((*COMPRESSION_SUFFIXES, ".bcif"))
        return self.stamp[0] * (TEXT_PER_PACKED_BYTE if packed else 1)


def batch_of_path(files: list[File], batch_size: int) -> dict[str, str]:
    """A file that is added, removed or edited renames its own batch and no other."""
    hashed = [
        (int.from_bytes(sha256(os.fsencode(file.path)).digest()), file)
        for file in files
        if not file.topology
    ]
    batches = [*_halved(hashed, batch_size), *([file] for file in files if file.topology)]
    names = [digest(str(tuple(file)) for file in batch) for batch in batches]
    return {file.path: name for name, batch in zip(names, batches, strict=True) for file in batch}


def _halved(hashed: list[tuple[int, File]], batch_size: int, bit: int = 0) -> Iterator[list[File]]:
    """Split the files by one more bit of their paths' hashes, until each part is small enough."""
    files = [file for _, file in hashed]
    fits = len(files) <= batch_size and sum(file.text_bytes for file in files) <= MOST_TEXT_BYTES
    if fits or len(files) == 1:
        yield files
        return
    for side in (0, 1):
        yield from _halved(
            [pair for pair in hashed if pair[0] >> bit & 1 == side], batch_size, bit + 1
        )
