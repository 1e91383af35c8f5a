"""What a stage has to say beside its tables: headline figures and notes for the report."""

import json
from pathlib import Path
from typing import Any

from proteinang.store.atomic import write_json


def summary_path(folder: Path, stage: str) -> Path:
    return folder / "summaries" / f"{stage}.json"


def write_summary(summary: dict[str, Any], folder: Path, stage: str) -> None:
    """`summary["notes"]` is a list of plain sentences that the report shows as they are."""
    write_json(summary, summary_path(folder, stage))


def read_summary(folder: Path, stage: str) -> dict[str, Any]:
    return json.loads(summary_path(folder, stage).read_bytes())
