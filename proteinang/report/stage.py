"""The report stage: one offline page for a family."""

from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import polars as pl

from proteinang.config.report import Report
from proteinang.report.findings import Findings
from proteinang.report.pages import script, write_page
from proteinang.report.payload import payload
from proteinang.report.results import Results
from proteinang.report.trust import trust
from proteinang.store.run_files import REPORT
from proteinang.store.schemas.align import MEMBERS

SAFE_IDENTITY = 0.9  # above this, sequence alone places the gaps
LIBRARIES = ("gemmi", "biopython", "MDAnalysis", "kalign-python", "numpy", "scipy", "snakemake")
SCRIPTS = ("data", "plots", "tables", "track", "position", "pooled", "comparisons", "dynamics")


def run(folder: Path, options: Report) -> None:
    results = Results(folder)
    excluded = results[MEMBERS].filter(status="excluded").group_by("reason", maintain_order=True)
    plotly = (files("plotly") / "package_data/plotly.min.js").read_text(encoding="utf-8")
    write_page(
        "report.html",
        folder / REPORT,
        [plotly, script(*SCRIPTS, "form", "main")],
        title=options.title or folder.name,
        results=results,
        findings=Findings(results, options.top),
        trust=trust(results),
        excluded=excluded.agg(pl.col("member")).rows(),
        may_be_misaligned=results.align["alignment"] == "computed"
        and results[MEMBERS]["identity"].fill_null(1).lt(SAFE_IDENTITY).any(),
        versions={name: version(name) for name in LIBRARIES},
        payload=payload(results),
    )
