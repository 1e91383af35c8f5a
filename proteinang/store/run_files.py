"""The files that say what a run was asked to do and how it ended."""

import json
from pathlib import Path
from typing import Any

REPORT = "report.html"
INDEX = "index.html"
INDEX_LOG = "index.log"
LOCK = ".lock"
FAMILY_NAMES = "index.json"  # in the results folder: the families that the config names
COMPLETE = ".complete"  # there too, unless a family failed: the index is written either way
SETTINGS = "settings.json"  # in a family's folder: its resolved config
PROVENANCE = "work/provenance.json"  # which files are ours, and what they were made from
LOG = "logs/{stage}.log"
BATCH_LOGS = "logs/extract"
FAILURE = "work/failure.json"  # the stage that last failed, and its message


def read_settings(folder: Path) -> dict[str, Any]:
    return json.loads((folder / SETTINGS).read_bytes())


def read_failure(folder: Path) -> dict[str, Any] | None:
    path = folder / FAILURE
    return json.loads(path.read_bytes()) if path.exists() else None
