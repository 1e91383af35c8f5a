"""The worksheets of an Excel workbook, as the CSV text that saving each would give."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import fastexcel

from proteinang.errors import UserError

# The reader holds a workbook's whole text, and a grid that reaches to its farthest filled cell.
MOST_BYTES = 2**29
MOST_CELLS = 30_000_000
FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^<>]*(?<!/)>')


def worksheets(path: Path) -> Iterator[tuple[str, str]]:
    """The name and text of each visible worksheet. Rows keep their numbers."""
    try:
        _refuse_if_too_large(path)
        book = fastexcel.read_excel(path)
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible == "visible" and sheet.width:
                yield name, sheet.to_polars().write_csv(include_header=False, separator="\t")
    except (zipfile.BadZipFile, fastexcel.FastExcelError):
        raise UserError(
            f"{path} cannot be read as an Excel workbook; it may be damaged, locked by a "
            "password, or a file of another kind"
        ) from None


def _refuse_if_too_large(path: Path) -> None:
    with zipfile.ZipFile(path) as book:
        if sum(part.file_size for part in book.infolist()) > MOST_BYTES:
            raise UserError(f"{path} unpacks to over {MOST_BYTES >> 20} MiB; save it as CSV")
        for part in book.namelist():
            rows, last_column = 0, b""
            for cell in FILLED_CELL.finditer(book.read(part) if "worksheets/" in part else b""):
                rows, last_column = max(rows, int(cell[2])), max(last_column, cell[1].rjust(3))
            letters = enumerate(reversed(last_column.strip()))
            if rows * sum((letter - 64) * 26**place for place, letter in letters) > MOST_CELLS:
                raise UserError(
                    f"{path} has cells as far as {last_column.strip().decode()}{rows}, over the "
                    f"limit of {MOST_CELLS:,}; delete the stray ones, or save it as CSV"
                )
