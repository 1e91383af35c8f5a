"""The command, the workflow and the report."""

import shutil
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from benchmarks.harness import ROOT, Case, command
from benchmarks.studies.scale import empty_snakefile, run_workflow, write_families
from proteinang.config.report import Report
from proteinang.report import stage
from proteinang.report.plotted.tables import TABLES


def cases(scratch: Path) -> Iterator[Case]:
    yield Case(
        "`proteinang --help`",
        "",
        command("-m", "proteinang", "--help"),
        "import click",
        command("-c", "import click"),
    )

    empty = empty_snakefile(scratch / "empty")
    example = command("-m", "proteinang", "run", "--directory", scratch / "example", cwd=ROOT)

    def afresh() -> None:
        shutil.rmtree(scratch / "example", ignore_errors=True)
        example()

    yield Case("The example, two cores", "4 families", afresh, "empty Snakefile", empty, 15)
    yield Case("Rerun with nothing to do", "4 families", example, "empty Snakefile", empty, 3)

    write_families(scratch / "large", ["serine_proteases"], members=1000)
    run_workflow(scratch / "large")
    for size, folder in [
        ("24 members", scratch / "example/results/serine_proteases"),
        ("1,000 members", scratch / "large/results/0_serine_proteases"),
    ]:

        def report(folder: Path = folder) -> str:
            stage.run(folder, Report())
            return f"{(folder / 'report.html').stat().st_size / 1e6:.1f} MB"

        def floor(folder: Path = folder) -> None:
            for table in TABLES:
                table.read(folder)
            shutil.copy(str(files("plotly") / "package_data/plotly.min.js"), scratch)

        yield Case("Report stage", size, report, "read its tables, copy Plotly", floor)
