"""The diffuse stage: wrapped-normal diffusions for a fitted family, by the best clock it has."""

from pathlib import Path

import polars as pl

from proteinang.alignment.aligned import load_family
from proteinang.config.diffuse import Diffuse
from proteinang.dynamics.divergence import add_homologue_rates
from proteinang.dynamics.rows import Findings, NoClock
from proteinang.dynamics.stationary import add_stationary_laws
from proteinang.dynamics.trajectory import add_trajectory_rates
from proteinang.family.model import FamilyModel
from proteinang.store.atomic import write_json
from proteinang.store.schemas.diffuse import DIFFUSION, HOMOLOGUE_MODEL, TABLES
from proteinang.store.summaries import write_summary

FEWEST_HOMOLOGUES = {"auto": 8, "divergence": 4}
NO_RATES = "Without a clock, structures give each mode's mean and covariance, and no rate."


def run(folder: Path, options: Diffuse) -> None:
    family, findings, homologue_model = load_family(folder), Findings(), None
    model, clock = FamilyModel.load(folder), options.clock
    if clock == "auto":
        simulated = family.observations["time_ps"].count() or family.is_simulation
        clock = "time" if simulated else "divergence"
    try:
        if clock == "time":
            add_trajectory_rates(findings, family, model.modes)
        elif clock == "divergence":
            limits = FEWEST_HOMOLOGUES[options.clock], options.max_homologues
            homologue_model = add_homologue_rates(findings, family, *limits)
    except NoClock as reason:
        clock, findings.notes = "none", [str(reason)]
    if clock == "none" and family.is_one_family:
        findings.notes.insert(0, NO_RATES)
    add_stationary_laws(findings, folder, model)

    for table in TABLES:
        rows = findings.table(table, family)
        table.write(rows.with_columns(clock=pl.lit(clock)) if table is DIFFUSION else rows, folder)
    write_json(homologue_model, folder / HOMOLOGUE_MODEL)
    summary = dict.fromkeys(["sma", "time", "divergence"]) | findings.summary
    text = {key: getattr(findings, key) for key in ("notes", "methods", "references")}
    write_summary({**text, "clock": clock, **summary}, folder, "diffuse")
