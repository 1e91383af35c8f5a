"""A member sheet: which of its columns mean what, and the item that each row names."""

import os
import re
from contextlib import suppress
from pathlib import Path

from proteinang.config.ranges import normal_ranges
from proteinang.errors import UserError
from proteinang.sources.identifiers import parse_identifier
from proteinang.sources.named.items import Item
from proteinang.sources.selection import parse_selection
from proteinang.store.spreadsheet import listed, read_text
from proteinang.structures.file_names import format_suffix, is_structure

# The headers that mean each field. Of several in one sheet, the first that is filled counts.
HEADERS = {
    "structure": (
        *("file", "structure", "files", "structures", "path"),
        *("trajectory", "trajectories", "pdb_id", "pdb"),
    ),
    "chain": ("chain", "chains", "chain_id"),
    "residues": ("residues", "range", "residue_range"),
    "group": ("group", "groups"),
    "name": ("name",),
    "entry": ("entry",),
    "topology": ("topology",),
    "replica": ("replica", "replicate"),
}
KNOWN = [name for names in HEADERS.values() for name in names]
# How R, pandas and Excel write a missing value. NA can be a chain, so chains keep it.
MISSING = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>"}
MISSING |= {"#VALUE!", "#REF!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"}
ROW_NUMBER = re.compile(r"#\s*\d+|#\d+\W.*")  # such as "#1" or "#2 apo"


class MemberSheet:
    """`columns` gives the headers that hold each field, and `label_columns` all the others."""

    def __init__(self, path: Path) -> None:
        self.path = path
        header, rows, self._title = read_text(path, KNOWN)
        self.columns = {
            field: present
            for field, names in HEADERS.items()
            if (present := [name for name in names if name in header])
        }
        if "structure" not in self.columns:
            raise UserError(f"{path} needs a column 'structure' or 'file'; it has {listed(header)}")
        self.rows = {number: row for number, row in rows.items() if not self._is_comment(row)}
        self.comments = sorted(rows.keys() - self.rows.keys())
        if not self.rows:
            raise UserError(f"{path} has no rows below its header")
        self.label_columns = [name for name in dict.fromkeys(header) if name not in KNOWN]
        if "condition" in header:
            self.columns.setdefault("group", ["condition"])
        if "residue" in header and "residues" not in self.columns and self._has_ranges("residue"):
            self.columns["residues"] = ["residue"]
            self.label_columns.remove("residue")

    def _is_comment(self, row: dict[str, str]) -> bool:
        """A row that starts with `#`, unless that is a spreadsheet's error or a row's number."""
        column, first = next(iter(row.items()))
        if not first.startswith("#"):
            return False
        is_value = first in MISSING or (
            column not in self.columns["structure"] and ROW_NUMBER.fullmatch(first)
        )
        return not (is_value and any(list(row.values())[1:]))

    def _has_ranges(self, column: str) -> bool:
        """A column headed `Residue` may instead hold a label, such as a mutated site."""
        cells = {row[column] for row in self.rows.values()} - MISSING - {""}
        with suppress(UserError):
            return bool(cells) and not any(normal_ranges(cell).isdigit() for cell in cells)
        return False

    def items(self, topology: str | None) -> list[Item]:
        """An item per row. `topology` is the family's, for the rows that name none."""
        items = []
        for number, row in self.rows.items():
            origin = f"{self.path}, row {number}"
            try:
                items.append(self._item(row, origin, topology))
            except UserError as error:
                raise UserError(f"{origin}: {error}") from None
        return items

    def _item(self, row: dict[str, str], origin: str, topology: str | None) -> Item:
        cells = {
            field: row[name]
            for field, names in self.columns.items()
            for name in reversed(names)
            if row[name] and (row[name] not in MISSING or (field, row[name]) == ("chain", "NA"))
        }
        if "structure" not in cells:
            raise UserError("no structure is named")
        folder = str(self.path.parent) if self.path.parent.parts else ""
        source, chain, residues = parse_selection(cells["structure"], folder)
        given_chain = cells.get("chain", chain)
        given_residues = normal_ranges(cells["residues"]) if "residues" in cells else residues
        if given_residues and given_residues.isdigit():
            raise UserError(
                f"residues must be a range like 16-245, not the number {given_residues}"
            )
        if chain not in (None, given_chain) or residues not in (None, given_residues):
            raise UserError(f"'{cells['structure']}' disagrees with the row's chain or residues")
        if "topology" in cells:
            own = os.path.expanduser(cells["topology"].replace("\\", "/"))  # noqa: PTH111
            topology = str(Path(folder, own))
        words = {field: " ".join(cell.split()) for field, cell in cells.items()}
        labels = {name: " ".join(row[name].split()) for name in self.label_columns}
        labels["group"] = words.get("group", "")
        return Item(
            origin,
            source,
            given_chain,
            given_residues,
            folder,
            name=words.get("name"),
            entry=words.get("entry"),
            topology=topology,
            replica=words.get("replica"),
            is_trajectory="topology" in cells and _is_run(source, "replica" in cells),
            labels={name: text for name, text in labels.items() if text and text not in MISSING},
        )

    def notes(self) -> list[str]:
        """Sentences that say what became of every column, and of the rows that were skipped."""
        used = [
            field if names == [field] else f"{' or '.join(names)} (as {field})"
            for field, names in self.columns.items()
        ]
        notes = [f"Columns of {self._title} that were used: {', '.join(used)}."]
        if others := [name for name in self.label_columns if [name] != self.columns.get("group")]:
            notes.append(
                "Its other columns are labels, used only where compare.by names them and to "
                f"describe switches: {listed(others)}."
            )
        if self.comments:
            rows = listed([str(number) for number in self.comments])
            notes.append(f"Its rows that start with # were skipped as comments: {rows}.")
        return notes


def _is_run(source: str, has_replica: bool) -> bool:
    """Whether a row with a topology is a simulation, and not a crystal with the cell filled in."""
    if is_structure(source):  # Amber's trajectories share .crd with CHARMM's structures
        return has_replica or format_suffix(source) == ".crd"
    return not parse_identifier(source)
