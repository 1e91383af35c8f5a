"""What a family's results were made from, for the changes that Snakemake would miss.

Its records are in `.snakemake`, filed by path: once they are lost or the results are moved, it
takes all it finds for up to date. Nor does it repeat a failed job while later jobs' outputs exist.
"""

import json
import os
from hashlib import sha256
from pathlib import Path
from typing import Any

from proteinang.store.atomic import write_json
from proteinang.store.listing import BATCHES, FETCHED, LISTED
from proteinang.store.schemas.align import OBSERVATIONS

PROVENANCE = "work/provenance.json"
RECEIPTS = Path(".snakemake/proteinang")
# `all` does not ask for what `fetch` and `extract` write. Without the later files, something does.
LATER_FILES = {
    "members": (FETCHED, OBSERVATIONS.file),
    "fetch": (OBSERVATIONS.file,),
    "extract": (OBSERVATIONS.file,),
}


def record(folder: Path, made_from: dict[str, Any]) -> None:
    """Call before a family's jobs, with all that each stage depends on."""
    before = _read(folder / PROVENANCE)
    for stage, files in LATER_FILES.items():
        if before and before["made_from"][stage] != made_from[stage]:
            for file in files:
                (folder / file).unlink(missing_ok=True)
    token = before.get("token", os.urandom(8).hex())
    if not before:  # every job will run, so Snakemake will have a record of each
        write_json({"token": token}, _receipt(folder))
    write_json({"token": token, "made_from": made_from}, folder / PROVENANCE)


def is_untracked(folder: Path) -> bool:
    """Whether there are results of which this working directory's Snakemake has no record."""
    token = _read(folder / PROVENANCE).get("token")
    return folder.is_dir() and _read(_receipt(folder)) != {"token": token}


def is_made_from(made_from: dict[str, Any], folder: Path) -> bool:
    return _read(folder / PROVENANCE).get("made_from") == made_from


def discard(folder: Path) -> None:
    """Without these files every stage runs again. Others in the folder may be the user's."""
    files = (OBSERVATIONS.file, LISTED, FETCHED, PROVENANCE)
    for path in [*(folder / BATCHES).glob("*"), *(folder / file for file in files)]:
        path.unlink(missing_ok=True)


def _receipt(folder: Path) -> Path:
    return RECEIPTS / sha256(os.fsencode(folder)).hexdigest()


def _read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.exists() else {}
