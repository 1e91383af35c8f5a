"""Columns of numbers from a user's table, read fast enough for millions of rows."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

import polars as pl

from proteinang.errors import UserError
from proteinang.store import spreadsheet
from proteinang.store.spreadsheet import listed, normalise

ROW = "#row"  # no normalised header starts with "#"
NO_VALUE = r"(?i)^(#?n/?a|<na>|-?nan|null|none|missing|[-–—.?]|--+)?$"
SUMMARY_LABEL = r"(?i)^\s*((grand |sub)?totals?|sum|mean|average|median)\s*:?\s*$"


def read_numbers(path: Path, columns: Sequence[str], labels: Collection[str] = ()) -> pl.DataFrame:
    """`ROW`, `columns` as floats (null if missing), and as text those `labels` that are present.

    Headers are normalised. Rows with nothing in any of these columns are left out.
    """
    columns, labels = [normalise(name) for name in columns], [normalise(name) for name in labels]
    table = _cells(path, [*columns, *labels])
    if absent := [name for name in columns if name not in table.columns]:
        raise UserError(f"{path} has no column '{absent[0]}'; it has {listed(table.columns[1:])}")
    labels = [name for name in dict.fromkeys(labels) if name in table and name not in columns]
    if lists := [name for name in [*columns, *labels] if table.schema[name].is_nested()]:
        raise UserError(f"{path}: column {lists[0]} holds lists, where one value a row is needed")
    if table.schema[first := table.columns[1]] == pl.String:
        is_summary = pl.col(first).str.contains(SUMMARY_LABEL)
        # A label that recurs is a name, such as that of an average structure.
        refuse(
            path,
            table.filter(is_summary),
            first,
            pl.col(first).is_unique(),
            "sums up other rows; delete that row",
        )
    return table.select(
        ROW,
        *(_numbers(path, table.select(ROW, name), name) for name in dict.fromkeys(columns)),
        *(pl.col(name).cast(pl.String).str.strip_chars().replace("", None) for name in labels),
    ).filter(pl.any_horizontal(pl.exclude(ROW).is_not_null()))


def read_rows(path: Path, known: Sequence[str]) -> pl.DataFrame:
    """`ROW` and every column that has a header, with headers and cells as the user wrote them.

    The header is found by the `known` names. A repeated header gains `_2`.
    """
    return _cells(path, [normalise(name) for name in known], as_typed=True)


def columns_note(path: Path, used: Sequence[str]) -> str:
    """A sentence that says which of a table's columns are among `used`, and which are not."""
    used = [normalise(name) for name in used]
    if spreadsheet.is_parquet(path):
        header, title = spreadsheet.read_parquet(path, used)[1], path.name
    else:
        header, *_, title = spreadsheet.read_delimited(path, used)
    others = listed([name for name in header if name and name not in used])
    note = f"Columns of {title} that were used: {listed([n for n in header if n in used])}."
    return f"{note} Not used: {others}." if others else note


def refuse(path: Path, table: pl.DataFrame, name: str, wrong: pl.Expr, cause: str) -> None:
    """Name the first cell of a column that is `wrong`, if there is one."""
    for row, value in table.select(ROW, name).filter(wrong).head(1).iter_rows():
        raise UserError(f"{path}, row {row}, column {name}: {str(value)[:80]!r} {cause}")


def _numbers(path: Path, cells: pl.DataFrame, name: str) -> pl.Series:
    if not cells.schema[name].is_numeric():
        cells = cells.cast({name: pl.String})
    values = cells[name].cast(pl.Float64, strict=False)
    if values.null_count() > cells[name].null_count():
        text = cells[name].str.strip_chars().str.strip_suffix("°")
        values = text.str.replace_many({"−": "-", ",": "."}).cast(pl.Float64, strict=False)
        unknown = values.is_null() & ~text.str.contains(NO_VALUE)
        refuse(path, cells, name, pl.lit(unknown), "is not a number")
        comma, point = (values.is_not_null() & text.str.contains(m, literal=True) for m in ",.")
        if point.any():
            refuse(path, cells, name, pl.lit(comma), "has a comma, where other rows have a point")
    refuse(path, cells, name, pl.lit(values.is_infinite()), "is not a finite number")
    return values.fill_nan(None)


def _cells(path: Path, known: Sequence[str], as_typed: bool = False) -> pl.DataFrame:
    """`ROW`, then the named columns as they are stored."""
    if spreadsheet.is_parquet(path):
        (table, header), first_row = spreadsheet.read_parquet(path, known), 1
        typed = table.columns
    else:
        text = spreadsheet.read_delimited(path, known)
        table, header, first_row = _split(path, text), text.header, text.first_row
        typed = text.typed_header
    columns: dict[str, pl.Series] = {}
    for index, name in enumerate(map(str.strip, typed) if as_typed else header):
        while as_typed and (name in columns or name == ROW):
            name += "_2"
        if name:
            columns[name] = table.to_series(index)
    return pl.DataFrame(columns).with_row_index(ROW, offset=first_row)


def _split(path: Path, text: spreadsheet.Delimited) -> pl.DataFrame:
    header, separator, first_row, body, *_ = text
    if f'{separator} "' in body:  # Polars takes a quote after a space for part of the value
        body = re.sub(f'([{separator}]) "(?![{separator}\n"])', r'\1"', body)
    # One column more than the header catches rows that a stray separator has shifted.
    slots = [str(index) for index in range(len(header) + 1)]
    try:
        table = pl.read_csv(
            f"{separator.join(slots)}\n{body}".encode(),
            separator=separator,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError:
        raise UserError(f'{path} cannot be read as a table: a quote (") is not closed') from None
    for index in (table[slots[-1]].str.strip_chars() != "").arg_true().head(1):
        raise spreadsheet.too_many_cells(path, first_row + index, separator)
    return table
