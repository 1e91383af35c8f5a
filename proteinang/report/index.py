"""The page that compares a run's families, and says which failed."""

import json
from pathlib import Path
from typing import Any

from proteinang.report.pages import render, write_page
from proteinang.report.results import judged
from proteinang.store.run_files import FAMILY_NAMES, INDEX, REPORT, read_failure
from proteinang.store.schemas.fit import POSITIONS
from proteinang.store.summaries import read_summary


def run(folder: Path) -> None:
    names = json.loads((folder / FAMILY_NAMES).read_bytes())
    finished = [name for name in names if (folder / name / REPORT).exists()]
    body = render(
        "index.html",
        families={name: _headlines(folder / name) for name in finished},
        failures={name: read_failure(folder / name) for name in names if name not in finished},
    )
    write_page(folder / INDEX, "Families", body, "index.js")


def _headlines(folder: Path) -> dict[str, Any]:
    held_out = read_summary(folder, "fit")["held_out"]
    positions = judged(POSITIONS.read(folder))
    switches = read_summary(folder, "switches")
    return {
        **read_summary(folder, "align"),
        "variation": positions["variation"].median(),
        "switching": (positions["behaviour"] == "several states").sum()
        if positions.height
        else None,
        "switches": switches["switches"] if switches["methods"] else None,  # none were sought
        "gain": held_out and held_out["gain"],
    }
