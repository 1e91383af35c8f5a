"""What a family's results were made from, kept where it travels with them.

Snakemake notices a changed option or member through records in `.snakemake`, filed by path. Once
the results are moved, or those records are lost, it takes whatever it finds for up to date.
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


def record(folder: Path, made_from: Any) -> None:
    """Call before a family's jobs. Snakemake will know them all only if they start afresh."""
    if not (token := _read(folder / PROVENANCE).get("token")):
        token = os.urandom(8).hex()
        write_json({"token": token}, _receipt(folder))
    write_json({"token": token, "made_from": made_from}, folder / PROVENANCE)


def is_untracked(folder: Path) -> bool:
    """Whether there are results of which this working directory's Snakemake has no record."""
    token = _read(folder / PROVENANCE).get("token")
    return folder.is_dir() and _read(_receipt(folder)) != {"token": token}


def discard_unless_made_from(made_from: Any, folder: Path) -> None:
    """Without these files every stage runs again. Others in the folder may be the user's."""
    if _read(folder / PROVENANCE).get("made_from") != made_from:
        files = (OBSERVATIONS.file, LISTED, FETCHED, PROVENANCE)
        for path in [*(folder / BATCHES).glob("*"), *(folder / file for file in files)]:
            path.unlink(missing_ok=True)


def _receipt(folder: Path) -> Path:
    return RECEIPTS / sha256(os.fsencode(folder)).hexdigest()


def _read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.exists() else {}
