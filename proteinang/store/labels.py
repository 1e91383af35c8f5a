"""The group and the sheet's other columns, for each member of a family."""

import json
import re
from pathlib import Path
from typing import Any

import polars as pl

from proteinang.store.listing import LABELS
from proteinang.store.schemas.align import MEMBERS


def read_labels(folder: Path) -> pl.DataFrame:
    """A row per row of the members' table: `member`, `group`, then the sheet's other columns.

    All are text, and null where the sheet gives nothing. Columns are named as
    `spreadsheet.normalise` spells their headers. A simulation's name is its members' group.
    """
    members = MEMBERS.read(folder)
    if not (folder / LABELS).exists():  # results of the first release, which kept only the group
        return members.select("member", "group")
    by_structure: dict[str, list[dict[str, Any]]] = {}
    for candidate in json.loads((folder / LABELS).read_bytes())["candidates"]:
        by_structure.setdefault(candidate["structure"], []).append(candidate)
    rows = [
        _labels_of(member, chain, by_structure.get(structure, [])) | {"member": member}
        for member, structure, chain in members.select("member", "structure", "chain").iter_rows()
    ]
    columns = dict.fromkeys(["member", "group", *(name for row in rows for name in row)], pl.String)
    return pl.DataFrame(rows, columns)


def read_sheet_notes(folder: Path) -> list[str]:
    """Sentences that say which of the sheet's columns were used, and how."""
    path = folder / LABELS
    return json.loads(path.read_bytes())["notes"] if path.exists() else []


def _labels_of(member: str, chain: str | None, candidates: list[dict[str, Any]]) -> dict[str, str]:
    """A row that names the member's chain or range overrides one for its whole structure."""
    names = (member, re.sub(r"#\d+$", "", member))  # molecules that share a chain id are numbered
    chains = {candidate["chain"] for candidate in candidates}
    labels: dict[str, str] = {}
    for each in sorted(candidates, key=lambda each: (bool(each["residues"]), bool(each["chain"]))):
        # A chain is found in the other letter case only if the file lacks it as typed.
        typed = (each["chain"] or "") if chain in chains else (each["chain"] or "").swapcase()
        has_chain = not typed or typed == chain
        has_range = not each["residues"] or any(
            name == each["name"] or name.endswith(f":{each['residues']}") for name in names
        )
        if has_chain and has_range:
            labels |= each["labels"]
    return labels
