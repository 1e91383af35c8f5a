"""Users' tables: CSV, TSV, Excel and Parquet, as spreadsheets and other programs save them.

The Snakefile reads member sheets at every start, so text files are read without Polars.
`numeric_columns` reads long tables of numbers.
"""

import csv
import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

from proteinang.errors import UserError

if TYPE_CHECKING:
    import polars as pl

SEPARATORS = "\t,;|"
MOST_ROWS_ABOVE_HEADER = 100  # room for any title or block of comments
EXCEL_WORKBOOKS = (".xlsx", ".xlsm")
OTHER_WORKBOOKS = (".xls", ".ods", ".numbers")
UNDECODED = "\N{REPLACEMENT CHARACTER}"
SAVE_AS = 'save it as "CSV UTF-8"'
ANGLE_UNIT = re.compile(rf"\s*[(\[](deg(rees?)?|rad(ians?)?|°|{UNDECODED})[)\]]$")


class Sheet(NamedTuple):
    """Rows are keyed by their number as a spreadsheet shows it; an empty cell is ""."""

    header: list[str]
    rows: dict[int, dict[str, str]]
    title: str  # the file's name and, for a workbook, the worksheet that was read


class Delimited(NamedTuple):
    header: list[str]
    separator: str
    first_row: int
    body: str
    typed_header: list[str]  # as the user spelt it
    title: str


def normalise(header: str) -> str:
    """The name under which a column is returned: ` Phi (deg)` is `phi`, `PDB id` is `pdb_id`."""
    plain = unicodedata.normalize("NFKC", header).casefold().strip().lstrip("#").strip()
    return "_".join(ANGLE_UNIT.sub("", plain).split())


def read_text(path: Path, known: Collection[str]) -> Sheet:
    """Every cell as trimmed text under normalised headers, without the empty rows.

    The header is the row with most of the `known` names; the caller checks for those it needs.
    `NA` stays text, since it can be a chain.
    """
    names = [normalise(name) for name in known]
    rows = {}
    with _explaining(path):
        if is_parquet(path):
            table, header = read_parquet(path, names)
            first_row, title = 1, path.name
            records: Iterator[list[str]] = (
                ["" if cell is None else str(cell) for cell in row] for row in table.iter_rows()
            )
        else:
            header, separator, first_row, body, _, title = read_delimited(path, names)
            records = _split(io.StringIO(body), separator, strict=True)
        for number, cells in enumerate(records, first_row):
            if "".join(cells[len(header) :]).strip():
                raise too_many_cells(path, number, separator)
            row = dict.fromkeys(filter(None, header), "")
            row |= {name: cell.strip() for name, cell in zip(header, cells, strict=False) if name}
            if garbled := [name for name in names if UNDECODED in row.get(name, "")]:
                raise UserError(f"{path}, row {number}, column {garbled[0]} is garbled; {SAVE_AS}")
            if any(row.values()):
                rows[number] = row
    return Sheet(list(filter(None, header)), rows, title)


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def read_parquet(path: Path, known: Sequence[str]) -> tuple["pl.DataFrame", list[str]]:
    """The table as it is stored, and its normalised header."""
    import polars as pl

    with _explaining(path, pl.exceptions.PolarsError), path.open("rb") as file:
        table = pl.read_parquet(file)
    return table, _checked(path, [normalise(name) for name in table.columns], known)


def read_delimited(path: Path, known: Sequence[str]) -> Delimited:
    """Find the header of a text table or workbook, and return the text below it."""
    if path.suffix.lower() in OTHER_WORKBOOKS:
        raise UserError(f"{path} is a kind of workbook that is not read; {SAVE_AS}, or as .xlsx")
    if path.suffix.lower() in EXCEL_WORKBOOKS:
        return _best_worksheet(path, known)
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with _explaining(path), opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        return _below_header(path, file, known, path.name)


def _best_worksheet(path: Path, known: Sequence[str]) -> Delimited:
    """The first of the worksheets whose headers have most of the `known` names."""
    from proteinang.store.workbook import worksheets

    tables, faults = [], []
    with _explaining(path):
        for name, text in worksheets(path):
            title = f"{path.name} (worksheet {name})"
            try:
                tables.append(_below_header(path, io.StringIO(text), known, title))
            except UserError as error:
                faults.append(error)
    if not tables:
        raise faults[0] if faults else UserError(f"{path} is empty")
    return max(tables, key=lambda table: len(set(table.header) & set(known)))


def _below_header(path: Path, file: IO[str], known: Sequence[str], title: str) -> Delimited:
    top = list(islice(file, MOST_ROWS_ABOVE_HEADER + 1))
    line, separator, header = _find_header(path, top, known)
    body = "".join(top[line + 1 :]) + file.read()
    typed = next(_split(iter([top[line]]), separator))
    return Delimited(_checked(path, header, known), separator, line + 2, body, typed, title)


def too_many_cells(path: Path, row: int, separator: str) -> UserError:
    return UserError(
        f"{path}, row {row} has more cells than the header; "
        f"put quotes round any value that holds a {separator!r}"
    )


def listed(names: Sequence[str]) -> str:
    """Names for a message, cut short if they are long or many."""
    return ", ".join(name[:40] for name in names[:40] if name) + (", …" if len(names) > 40 else "")


@contextmanager
def _explaining(path: Path, *parser_errors: type[Exception]) -> Iterator[None]:
    unreadable: tuple[type[Exception], ...] = (OSError, EOFError, zlib.error, csv.Error)
    try:
        yield
    except FileNotFoundError:
        raise UserError(f"{path} does not exist") from None
    except unreadable + parser_errors as error:
        raise UserError(f"{path} cannot be read as a table: {error}") from None


def _split(lines: Iterator[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _checked(path: Path, header: list[str], known: Sequence[str]) -> list[str]:
    if repeated := [name for name in known if header.count(name) > 1]:
        raise UserError(f"{path} has more than one column called '{repeated[0]}'")
    return header


def _find_header(path: Path, lines: list[str], known: Sequence[str]) -> tuple[int, str, list[str]]:
    """The line and separator that give most known names and, on a tie, most columns."""
    if "\0" in "".join(lines[:1]):
        raise UserError(f"{path} is not UTF-8 text; {SAVE_AS}")
    readings = [
        (index, separator, [normalise(cell) for cell in cells])
        for index, line in enumerate(lines)
        for separator in SEPARATORS
        if separator in line or separator == SEPARATORS[0]
        for cells in _split(iter([line]), separator)
        if "".join(cells).strip()
    ]
    if not readings:
        raise UserError(f"{path} is empty")
    best = max(readings, key=lambda each: (len(set(each[2]) & set(known)), len(each[2])))
    if set(best[2]).isdisjoint(known):
        raise UserError(
            f"{path} has no header row naming any of {listed(known)}; "
            f"row {best[0] + 1} holds {listed(best[2])}"
        )
    return best
