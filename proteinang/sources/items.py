"""The items that a family's config and member sheet name, before any is looked for."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from proteinang.errors import UserError
from proteinang.sources.ranges import normal_ranges
from proteinang.sources.selection import parse_selection
from proteinang.store.spreadsheet import listed, read_text

if TYPE_CHECKING:
    from proteinang.config.family import Family

# The headers that mean each field. Of several in one sheet, the first that is filled counts.
HEADERS = {
    "structure": ("file", "structure", "files", "structures", "path", "pdb_id", "pdb"),
    "chain": ("chain", "chains", "chain_id"),
    "residues": ("residues", "range", "residue_range"),
    "group": ("group", "groups"),
    "name": ("name",),
    "entry": ("entry",),
}
# How R, pandas and Excel write a missing value. NA can be a chain, so chains keep it.
MISSING = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>"}


class Item(NamedTuple):
    origin: str  # the key or row, for messages
    source: str  # a file, pattern, folder or identifier
    chain: str | None = None  # may list several
    residues: str | None = None
    folder: str = ""  # what a relative source is relative to
    group: str | None = None
    name: str | None = None
    entry: str | None = None

    @property
    def chains(self) -> list[str]:
        return sorted(set(re.findall(r"[^\s,;/+|]+", self.chain or "")))


def family_items(family: "Family") -> Iterator[Item]:
    for key, texts in (("structures", family.structures), ("trajectories", family.trajectories)):
        for text in texts:
            try:
                yield Item(key, *parse_selection(text))
            except UserError as error:
                raise UserError(f"{key}: {error}") from None
    if family.members:
        yield from sheet_items(family.members)


def sheet_items(path: Path) -> Iterator[Item]:
    header, rows = read_text(path, [name for names in HEADERS.values() for name in names])
    columns = [(field, name) for field in HEADERS for name in HEADERS[field] if name in header]
    if "structure" not in dict(columns):
        raise UserError(f"{path} needs a column 'structure' or 'file'; it has {listed(header)}")
    if not rows:
        raise UserError(f"{path} has no rows below its header")
    sheet, folder = str(path), str(path.parent) if path.parent.parts else ""
    for number, row in rows.items():
        if next(iter(row.values())).startswith("#"):
            continue
        cells = {
            field: row[name]
            for field, name in reversed(columns)
            if row[name] and (field == "chain" or row[name] not in MISSING)
        }
        origin = f"{sheet}, row {number}"
        try:
            yield _row_item(cells, origin, folder)
        except UserError as error:
            raise UserError(f"{origin}: {error}") from None


def _row_item(cells: dict[str, str], origin: str, folder: str) -> Item:
    if "structure" not in cells:
        raise UserError("no structure is named")
    source, chain, residues = parse_selection(cells["structure"], folder)
    given_chain = cells.get("chain", chain)
    given_residues = normal_ranges(cells["residues"]) if "residues" in cells else residues
    if given_residues and given_residues.isdigit():
        raise UserError(f"residues must be a range like 16-245, not the number {given_residues}")
    if chain not in (None, given_chain) or residues not in (None, given_residues):
        raise UserError(f"'{cells['structure']}' disagrees with the row's chain or residues")
    labels = (" ".join(cells.get(key, "").split()) or None for key in ("group", "name", "entry"))
    return Item(origin, source, given_chain, given_residues, folder, *labels)
