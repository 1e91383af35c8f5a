"""The group and the sheet's other columns, for each member of a family."""

from pathlib import Path

import polars as pl

from proteinang.store.schemas.labels import LABELS, MEMBERS


def read_labels(folder: Path) -> pl.DataFrame:
    """A row per row of `members.tsv`: `member`, `group`, then the sheet's other columns.

    All are text, and null where the sheet gives nothing. Columns are named as
    `spreadsheet.normalise` spells their headers.
    """
    if (folder / LABELS.file).exists():
        return LABELS.read(folder)
    return MEMBERS.read(folder).select("member", "group")  # the first release kept only the group
