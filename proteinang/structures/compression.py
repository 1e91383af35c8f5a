"""A file's bytes, inflated if need be, within a size limit."""

import bz2
import io
import lzma
from pathlib import Path

from isal import igzip
from isal.igzip_lib import IsalError

from proteinang.errors import UserError

MAX_BYTES = 2**30
# Beyond this a file is measured before it is kept, so that refusing it takes little memory.
UNMEASURED_BYTES = 2**26
PIECE_BYTES = 2**21
OPENERS = {b"\x1f\x8b": igzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}


def read_bytes(path: Path) -> bytes:
    """Compression is told from the content, since downloads are often named otherwise."""
    too_large = UserError(f"holds more than {MAX_BYTES >> 20:,} MiB, the limit for one structure")
    if path.stat().st_size > MAX_BYTES:
        raise too_large
    content = path.read_bytes()
    opener = next((OPENERS[magic] for magic in OPENERS if content.startswith(magic)), None)
    if opener is None:
        return content
    try:
        with opener(io.BytesIO(content)) as stream:  # type: ignore[operator]
            pieces = [stream.read(PIECE_BYTES)]
            while len(pieces[-1]) == PIECE_BYTES and stream.tell() < UNMEASURED_BYTES:
                pieces.append(stream.read(PIECE_BYTES))
            if len(pieces[-1]) < PIECE_BYTES:
                return b"".join(pieces)
            stream.seek(MAX_BYTES)
            if stream.read(1):
                raise too_large
        with opener(io.BytesIO(content)) as stream:  # type: ignore[operator]
            return stream.read()
    except EOFError:
        raise UserError("the archive is truncated; download or copy it again") from None
    except (OSError, IsalError, lzma.LZMAError) as error:  # type: ignore[misc]
        raise UserError(f"the archive is corrupt ({error})") from None
