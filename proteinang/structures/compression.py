"""A file's bytes, inflated if need be, within a size limit."""

import bz2
import io
import lzma
import zlib
from pathlib import Path
from typing import IO, Any, Literal

from isal import igzip
from isal.igzip_lib import IsalError

from proteinang.errors import UserError

MAX_BYTES = 2**30  # several times the largest entry of the PDB
# Beyond this a file is measured before it is kept, so that refusing it takes little memory.
UNMEASURED_BYTES = 2**26
PIECE_BYTES = 2**21  # most structures come whole in the first piece
OPENERS: dict[bytes, Any] = {b"\x1f\x8b": igzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
DAMAGE: tuple[Any, ...] = (OSError, EOFError, IsalError, lzma.LZMAError, zlib.error)


def _opener(start: bytes) -> Any:
    """Compression is told from the content, since downloads are often named otherwise."""
    return next((OPENERS[magic] for magic in OPENERS if start.startswith(magic)), None)


def opened(path: Path) -> IO[bytes]:
    """A stream of the file's inflated bytes."""
    with path.open("rb") as file:
        return (_opener(file.read(8)) or open)(path, "rb")


def archive_kind(start: bytes) -> Literal["zip", "tar"] | None:
    """The kind of archive that begins with these 512 or more inflated bytes, if any."""
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "zip"
    return "tar" if start[257:263] in (b"ustar\0", b"ustar ") and b"\0" in start[:257] else None


def read_bytes(path: Path) -> bytes:
    """One file's inflated content. Raises UserError if it is damaged, too large or an archive."""
    content = _inflated(path)
    if kind := archive_kind(content):
        raise UserError(
            f"is a {kind} archive, not one structure; an archive is read as a folder, "
            f"if its name ends in .{kind}{' or .tar.gz' if kind == 'tar' else ''}"
        )
    return content


def _inflated(path: Path) -> bytes:
    too_large = UserError(f"holds more than {MAX_BYTES >> 20:,} MiB, the limit for one structure")
    if path.stat().st_size > MAX_BYTES:
        raise too_large
    content = path.read_bytes()
    if (opener := _opener(content)) is None:
        return content
    try:
        with opener(io.BytesIO(content)) as stream:
            pieces = [stream.read(PIECE_BYTES)]
            while len(pieces[-1]) == PIECE_BYTES and stream.tell() < UNMEASURED_BYTES:
                pieces.append(stream.read(PIECE_BYTES))
            if len(pieces[-1]) < PIECE_BYTES:
                return b"".join(pieces)
            stream.seek(MAX_BYTES)
            if stream.read(1):
                raise too_large
        with opener(io.BytesIO(content)) as stream:
            return stream.read()
    except EOFError:
        raise UserError("the archive is truncated; download or copy it again") from None
    except DAMAGE as error:
        raise UserError(f"the archive is corrupt ({error})") from None
