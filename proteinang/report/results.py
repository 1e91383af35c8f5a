"""A family's stored results, read once for its report."""

from pathlib import Path

import polars as pl

from proteinang.alignment.aligned import MODELLED_ANGLES
from proteinang.store.run_files import read_settings
from proteinang.store.schemas.fit import POSITIONS
from proteinang.store.summaries import read_summary
from proteinang.store.tables import Table

STAGES = ("members", "align", "form", "fit", "diffuse")


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.settings = read_settings(folder)
        self.summaries = {stage: read_summary(folder, stage) for stage in STAGES}
        self.align, self.fit = self.summaries["align"], self.summaries["fit"]
        self.diffuse = self.summaries["diffuse"]
        self.angle_names = MODELLED_ANGLES[self.align["polymer"]]
        self._tables: dict[str, pl.DataFrame] = {}
        self.labels = position_labels(self[POSITIONS])

    def __getitem__(self, table: Table) -> pl.DataFrame:
        if table.file not in self._tables:
            self._tables[table.file] = table.read(self.folder)
        return self._tables[table.file]


def position_labels(positions: pl.DataFrame) -> dict[int, str]:
    """`D194` in the reference's numbering; `G60+2` for the second column that it skips after 60."""
    labels, number, skipped = {}, "start", 0
    rows = positions.select("position", "consensus", "resnum", "icode").iter_rows()
    for position, consensus, resnum, icode in rows:
        if resnum is None:
            skipped += 1
        else:
            number, skipped = f"{resnum}{icode or ''}", 0
        space = " " if number == "start" else ""
        labels[position] = f"{consensus or ''}{space}{number}{f'+{skipped}' if skipped else ''}"
    return labels
