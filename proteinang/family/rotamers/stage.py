"""The fit stage's work on side chains."""

from typing import Any

from proteinang.alignment.aligned import AlignedFamily
from proteinang.family.rotamers.side_chains import find_locations
from proteinang.family.rotamers.table import rotamer_table
from proteinang.store.schemas.rotamers import ROTAMERS


def write_rotamers(family: AlignedFamily) -> dict[str, Any]:
    """Write `rotamers.tsv`. Returns `notes`, `methods` and `references` for the summary."""
    table = ROTAMERS.empty()
    if family.is_one_family and family.polymer == "protein":
        table = rotamer_table(family, find_locations(family))
    ROTAMERS.write(table, family.folder)
    method = "Side chains were named by the nearest well of each χ angle."
    return {
        "notes": [],
        "methods": [method] if table.height else [],
        "references": ["lovell2000"] if table.height else [],
    }
