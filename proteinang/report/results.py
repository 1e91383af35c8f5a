"""A family's stored results, read once for its report."""

from functools import cached_property
from pathlib import Path

import polars as pl

from proteinang.alignment.aligned import load_family
from proteinang.config.stages import STAGES, stages_before
from proteinang.store.run_files import read_settings
from proteinang.store.schemas.fit import POSITIONS
from proteinang.store.schemas.labels import MEMBERS
from proteinang.store.summaries import read_summary
from proteinang.store.tables import Table

DISCOVERY_Q = 0.05  # the false discovery rate at which a difference or a coupling is reported
# Headlines speak only of these positions, so that a rare insertion does not lead.
WELL_COVERED = pl.col("n") >= pl.max("n") / 2
STAGES_SHOWN = [STAGES[name] for name in stages_before("report")]


class Results:
    """`results[table]` gives a stored table, and `results.summaries[stage]` a stage's summary."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.settings = read_settings(folder)
        self.summaries = {
            stage.name: read_summary(folder, stage.name)
            for stage in STAGES_SHOWN
            if stage.has_summary
        }
        self.align, self.fit = self.summaries["align"], self.summaries["fit"]
        self.family = load_family(folder).with_shown()
        self.angle_names = self.fit["angle_names"]
        self.labels: dict[int, str] = dict(self.family.positions["position", "label"].iter_rows())
        self._tables: dict[str, pl.DataFrame] = {}

    def __getitem__(self, table: Table) -> pl.DataFrame:
        if table.file not in self._tables:
            self._tables[table.file] = table.read(self.folder)
        return self._tables[table.file]

    @cached_property
    def positions(self) -> pl.DataFrame:
        """`positions.tsv`, with all that the alignment says of each column."""
        stored = self[POSITIONS]
        return stored.hstack(self.family.positions.drop(stored.columns, strict=False))

    @cached_property
    def track(self) -> list[int]:
        """The positions on the tracks: the reference's, and the insertions of most members."""
        shown = pl.col("resnum").is_not_null() | WELL_COVERED
        return self.positions.filter(shown)["position"].to_list()

    def sure(self, table: Table) -> pl.DataFrame:
        """The rows of a table that a finding may name: well covered and surely aligned."""
        return self[table].filter(pl.col("position").is_in(self._sure_positions))

    @cached_property
    def _sure_positions(self) -> pl.Series:
        return self.positions.filter(WELL_COVERED, ~pl.col("doubtful"))["position"].implode()

    @cached_property
    def model_nouns(self) -> dict[str, str]:
        """For each member that has several models, whether to call one a "frame" or a "model"."""
        noun = pl.when(pl.first("kind") == "frame").then(pl.lit("frame"))
        nouns = self.family.observations.group_by("member", maintain_order=True).agg(
            pl.len(), noun=noun.otherwise(pl.lit("model"))
        )
        return dict(nouns.filter(pl.col("len") > 1)["member", "noun"].iter_rows())

    @property
    def has_frames(self) -> bool:
        return self.align["observation_kind"] == "frame"

    @property
    def is_nmr(self) -> bool:
        return self.align["observation_kind"] == "NMR model"

    @property
    def behaviours(self) -> dict[str, str]:
        """What to call each stored `behaviour`. NMR models show precision, and not motion."""
        steady, loose = ("well defined", "poorly defined") if self.is_nmr else ("rigid", "flexible")
        return {"rigid": steady, "flexible": loose, "several states": "several states"}

    def notes(self, stages: list[str]) -> list[str]:
        """The stages' notes, less the one on units, which the findings give."""
        notes = [note for stage in stages for note in self.summaries[stage]["notes"]]
        return [note for note in notes if note != self.align["units_sentence"]]

    def name_of(self, member: str, model: int) -> str:
        """`1GVL:A`, or `frame 120 of run3` for a member that has several models."""
        noun = self.model_nouns.get(member)
        return f"{noun} {model} of {member}" if noun else member

    @cached_property
    def members(self) -> pl.DataFrame:
        return self[MEMBERS].filter(status="included")


def judged(positions: pl.DataFrame) -> pl.DataFrame:
    """The well-covered positions that have enough data to be called rigid or otherwise."""
    return positions.filter(pl.col("behaviour").is_not_null(), WELL_COVERED)
