"""The diffuse stage: wrapped-normal diffusions for a fitted family, by the best clock it has."""

from pathlib import Path

import polars as pl

from proteinang.alignment.aligned import load_family
from proteinang.config.diffuse import Diffuse
from proteinang.dynamics.rows import Findings
from proteinang.dynamics.stationary import add_stationary_laws
from proteinang.family.model import FamilyModel
from proteinang.store.atomic import write_json
from proteinang.store.schemas.diffuse import DIFFUSION, HOMOLOGUE_MODEL, TABLES
from proteinang.store.summaries import write_summary


def run(folder: Path, options: Diffuse) -> None:
    family = load_family(folder)
    findings = Findings(summary={"clock": "none", "sma": None, "time": None, "divergence": None})
    add_stationary_laws(findings, folder, FamilyModel.load(folder))
    for table in TABLES:
        rows = findings.table(table, family.positions)
        if table is DIFFUSION:
            rows = rows.with_columns(clock=pl.lit(findings.summary["clock"]))
        table.write(rows, folder)
    write_json(None, folder / HOMOLOGUE_MODEL)
    write_summary({"notes": findings.notes, **findings.summary}, folder, "diffuse")
