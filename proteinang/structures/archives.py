"""Tar and zip archives, which stand for the files in them as folders do.

An archive is unpacked in one pass, into a folder of ours. Only regular files are written.
"""

import errno
import os
import re
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, cast

from proteinang.errors import UserError
from proteinang.structures.compression import DAMAGE, archive_kind, opened
from proteinang.structures.file_names import (
    format_suffix,
    is_archive_name,
    is_structure,
    is_trajectory,
    structures_among,
    trajectories_among,
)

MOST_FILES = 500_000  # as many as a pattern may match
# Coordinates pack about fivefold, so only an archive that would fill the disk passes both limits.
ALWAYS_ALLOWED_BYTES = 2**31
MOST_BYTES_PER_PACKED_BYTE = 100
LARGEST_READ = 2**24  # files are copied in small pieces, so only a tar header can ask for more
# Most of a prediction job's bytes are alignments, scores and pictures, which nothing here reads.
NOT_UNPACKED = (".json", ".a3m", ".sto", ".pkl", ".pickle", ".npz", ".npy", ".png", ".log")


def is_archive(path: str | Path) -> bool:
    """Whether a file is a tar or zip, by its name or, if that says nothing, by its first bytes."""
    if is_structure(path) or is_trajectory(path) or not Path(path).is_file():
        return False
    if is_archive_name(path):
        return True
    try:
        with opened(Path(path)) as stream:
            return archive_kind(stream.read(tarfile.BLOCKSIZE)) is not None
    except DAMAGE:
        return False


def split_at_archive(path: str, root: str = "") -> tuple[str, str]:
    """`job.zip/models/*.cif` as `job.zip` and `models/*.cif`. Other paths have no second part."""
    parts = path.split("/")
    for end in range(1, len(parts)):
        if is_archive_name(parts[end - 1]) and not Path(root, "/".join(parts[:end])).is_dir():
            return "/".join(parts[:end]), "/".join(parts[end:])
    return path, ""


def unpack(archive: Path, folder: Path) -> None:
    """Write the archive's files under `folder`. Raises UserError if it is damaged or too large."""
    allowed = max(ALWAYS_ALLOWED_BYTES, MOST_BYTES_PER_PACKED_BYTE * archive.stat().st_size)
    names: dict[Path, str] = {}
    total = 0
    folder.mkdir(parents=True, exist_ok=True)
    try:
        for count, (name, size, open_file) in enumerate(_entries(archive), 1):
            total += size
            if count > MOST_FILES:
                raise UserError(f"the archive holds over {MOST_FILES:,} files; unpack it yourself")
            if total > allowed:
                raise UserError(f"the archive holds over {allowed >> 20:,} MiB; unpack it yourself")
            parts = _confined(name)
            if not (open_file and parts) or format_suffix(name) in NOT_UNPACKED:
                continue
            target = folder.joinpath(*parts)
            # Under the very same name, a later file is an update that `tar -r` appended.
            if names.setdefault(target, name) != name:
                raise UserError(f"the archive holds two files called {'/'.join(parts)}")
            target.parent.mkdir(parents=True, exist_ok=True)
            with open_file() as source, target.open("wb") as copy:
                shutil.copyfileobj(source, copy)
    except (*DAMAGE, tarfile.TarError, zipfile.BadZipFile, UnicodeError, RuntimeError) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
            raise  # the disk's fault, which is no reason to exclude a member
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"the archive cannot be unpacked ({cause})") from None


def _confined(name: str) -> list[str]:
    """A name's parts without its root and its steps upwards, so that it leads out of no folder."""
    return [part for part in name.replace("\\", "/").split("/") if part.strip(".")]


def _entries(archive: Path) -> Iterator[tuple[str, int, Callable[[], IO[bytes]] | None]]:
    """Each entry's name, its size and, if it is a regular file, a function that opens it."""
    with opened(archive) as stream:
        kind = archive_kind(stream.read(tarfile.BLOCKSIZE))
    if kind == "zip":
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                if info.flag_bits & 1:
                    raise UserError("the archive needs a password; unpack it yourself")
                is_link = info.external_attr >> 28 == 0o12
                regular = not (is_link or info.filename.endswith(("/", "\\")))
                yield info.filename, info.file_size, partial(zipped.open, info) if regular else None
        return
    with opened(archive) as stream:
        watched = _WatchedStream(stream)
        with tarfile.TarFile(fileobj=cast(IO[bytes], watched)) as tar:
            for entry in tar:
                open_file = cast(Callable[[], IO[bytes]], partial(tar.extractfile, entry))
                yield entry.name, entry.size, open_file if entry.isreg() else None
        if watched.last_read != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it is cut short or damaged")
        stream.read(LARGEST_READ)  # the checksum is tested at the end of the stream


class _WatchedStream:
    """`tarfile` takes a cut or damaged header for the end, and reads a header of any size."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.seek, self.tell = stream, stream.seek, stream.tell
        self.last_read = b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= LARGEST_READ:
            raise tarfile.ReadError("a header is too long")
        self.last_read = self._stream.read(size)
        return self.last_read


def files_under(folder: Path) -> list[str]:
    """What an unpacked archive offers: its files at any depth, outside hidden folders.

    A prediction job's templates are left out, since they are other structures than its models.
    """
    files, templates = list[str](), list[str]()
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        inside = Path(parent).relative_to(folder).parts
        is_template = any(re.fullmatch(r"templates(_\d+)?", part) for part in inside)
        (templates if is_template else files).extend(f"{parent}/{name}" for name in names)
    return sorted(files if any(map(is_structure, files)) else files + templates)


def _refuse(path: Path, reason: str) -> None:
    raise UserError(f"{path}: {reason}")


@contextmanager
def opened_archives(
    paths: Iterable[Path],
    on_fault: Callable[[Path, str], object] = _refuse,
    has_topology: bool = False,
) -> Iterator[dict[Path, Path]]:
    """The files to read for `paths`, in order, each with the path to show for it in messages.

    An archive gives its structure files, and `job.zip/a.cif` gives that file. They lie in a
    temporary folder that lasts as long as the block. Any other path stands for itself.
    `on_fault` is told the path and the reason if an archive gives nothing. An archive gives its
    trajectories instead if the caller `has_topology` for them, or if it holds no structures.
    """
    files: dict[Path, Path] = {}
    roots: dict[Path, Path | None] = {}
    with ExitStack() as stack:
        for path in paths:
            outer, inner = split_at_archive(str(path))
            if not is_archive(archive := Path(outer)):
                files[path] = path
                continue
            if (key := archive.resolve()) not in roots:
                scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="proteinang-"))
                roots[key] = None
                try:
                    unpack(archive, Path(scratch, archive.name))
                    roots[key] = Path(scratch, archive.name)
                except UserError as error:
                    on_fault(archive, str(error))
            if (root := roots[key]) is None:
                continue
            start = root.joinpath(*_confined(inner))
            inside = files_under(start)
            runs, structures = trajectories_among(inside), structures_among(inside)
            found = (runs or structures) if has_topology else (structures or runs)
            found = [str(start)] if start.is_file() else found
            if not found:
                on_fault(path, f"the archive holds no {'such' if inner else 'structure'} file")
            files |= {Path(file): archive / Path(file).relative_to(root) for file in found}
        yield files
