"""The page that compares a run's families, and says which failed."""

import json
from pathlib import Path
from typing import Any

from proteinang.report.coverage import judged_positions
from proteinang.report.pages import script, write_page
from proteinang.store.run_files import FAMILY_NAMES, INDEX, REPORT, read_failure
from proteinang.store.schemas.fit import POSITIONS
from proteinang.store.summaries import read_summary


def run(folder: Path) -> None:
    names = json.loads((folder / FAMILY_NAMES).read_bytes())
    finished = [name for name in names if (folder / name / REPORT).exists()]
    write_page(
        "index.html",
        folder / INDEX,
        [script("index")],
        title="Families",
        families={name: _headlines(folder / name) for name in finished},
        failures={name: read_failure(folder / name) for name in names if name not in finished},
    )


def _headlines(folder: Path) -> dict[str, Any]:
    held_out = read_summary(folder, "fit")["held_out"]
    judged = judged_positions(POSITIONS.read(folder))
    return {
        **read_summary(folder, "align"),
        "variation": judged["variation"].median(),
        "switching": judged.filter(behaviour="several states").height if judged.height else None,
        "gain": held_out and held_out["gain"],
        "clock": read_summary(folder, "diffuse")["clock"],
    }
