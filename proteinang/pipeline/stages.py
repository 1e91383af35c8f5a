"""Each stage's code and the settings that it reads."""

import hashlib
import re
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from proteinang.pipeline.bundle import PACKAGE

MODULES = {
    "members": "sources.members_stage",
    "fetch": "sources.fetch_stage",
    "extract": "structures.stage",
    "align": "alignment.stage",
    "form": "form.stage",
    "fit": "family.stage",
    "diffuse": "dynamics.stage",
    "report": "report.stage",
    "index": "report.index",
}
ALIGN_KEYS = ("alignment", "reference")
IMPORT = re.compile(r"^ *from proteinang\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


def arguments(stage: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that a stage reads. They are its rule's `params`, so only they rerun it."""
    family = settings["family"]
    match stage:
        case "members":
            unused = (
                {"alignment"} if family["max_members"] else ALIGN_KEYS
            )  # a cap spares the reference
            source = {key: value for key, value in family.items() if key not in unused}
            return {"family": source, "downloads": settings["downloads"]}
        case "fetch":
            return {"downloads": settings["downloads"], **settings["fetch"]}
        case "align":
            return {"options": settings["align"], **{key: family[key] for key in ALIGN_KEYS}}
    return {"options": settings[stage]}


def run_stage(stage: str, folder: Path, given: dict[str, Any]) -> None:
    """Call the stage's `run`, whose annotations turn the plain settings back into objects."""
    from pydantic import validate_call

    validate_call(import_module(f"proteinang.{MODULES[stage]}").run)(folder=folder, **given)


@cache
def code_digest(stage: str) -> str:
    """Changes with any file that the stage imports: Snakemake does not watch packages."""
    files, pending = set(), _files_of(MODULES[stage])
    if stage in ("report", "index"):
        pending += (PACKAGE / "report" / "assets").iterdir()
    while pending:
        if (path := pending.pop()) not in files:
            files.add(path)
            pending += _imported_by(path)
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()[:16]


@cache
def _imported_by(path: Path) -> list[Path]:
    return [
        file
        for module, names in IMPORT.findall(path.read_text(encoding="utf-8"))
        for name in re.findall(r"(\w+)(?: as \w+)?", names)
        for file in _files_of(f"{module}.{name}") or _files_of(module)
    ]


def _files_of(module: str) -> list[Path]:
    """A module's file, or all the files of a package, whose exports may be lazy."""
    path = PACKAGE.joinpath(*module.split("."))
    if path.is_dir():
        return list(path.rglob("*.py"))
    return [file] if (file := path.with_suffix(".py")).exists() else []
