"""`file-or-id[:chain[:range]]`, the way users name a structure or a part of it."""

import os
from pathlib import Path
from typing import NamedTuple

from proteinang.config.ranges import normal_ranges
from proteinang.errors import UserError


class Selection(NamedTuple):
    source: str
    chain: str | None = None
    residues: str | None = None


def parse_selection(text: str, folder: str = "") -> Selection:
    """Split `text` at its colons, except those in the name of a file relative to `folder`.

    `file::16-245` gives a range without a chain. Parts that are not given are None.

    >>> parse_selection("3PTB:A:16..245")
    Selection(source='3PTB', chain='A', residues='16-245')
    """
    if ":" not in text:
        return Selection(text)
    if "://" in text:
        raise UserError(f"'{text}' is an address; give a PDB identifier, or download the file")
    parent, slash, name = text.rpartition("/")
    parts = name.split(":")
    sources = {n: parent + slash + ":".join(parts[:n]) for n in range(len(parts), 0, -1)}
    taken = next((n for n in sources if n > 1 and os.path.lexists(Path(folder, sources[n]))), 1)
    chain, residues, *extra = (part.strip() for part in [*parts[taken:], "", ""])
    if any(extra) or not sources[taken].strip():
        raise UserError(f"'{text}' is not of the form file-or-id[:chain[:range]]")
    if chain[1:].count("-") and chain[-1].isdigit() and chain.lstrip("-")[:1].isdigit():
        raise UserError(f"'{text}' has a range in place of its chain; write {parts[0]}:A:{chain}")
    return Selection(
        sources[taken].strip(), chain or None, normal_ranges(residues) if residues else None
    )
