"""The fit stage's couplings and contrasts, and what `sample` needs beyond the position models."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from proteinang.alignment.aligned import AlignedFamily
from proteinang.family.contrasts import contrast_table
from proteinang.family.couplings import coupling_table
from proteinang.family.discovery import SIGNIFICANT
from proteinang.family.template import chain_template
from proteinang.store.schemas.comparisons import CONTRASTS, COUPLINGS


def write_comparisons(folder: Path, family: AlignedFamily, mode_of: np.ndarray) -> dict[str, Any]:
    """Write both tables. Returns notes, headline counts, and `sampling` for the model file.

    `mode_of` (observations, positions) numbers each residue's mode from 0, and is −1 for none.
    """
    couplings, contrasts, sampling = COUPLINGS.empty(), CONTRASTS.empty(), None
    notes: list[str] = []
    if family.is_one_family:
        modelled = list(family.angle_names)
        names = modelled + ["omega"] * (family.polymer == "protein")
        theta, previous = family.angles(names), family.previous_columns()
        couplings, notes = coupling_table(
            theta[..., : len(modelled)],
            modelled,
            previous,
            family.observations,
            family.unit_kind == "block",
        )
        contrasts, more = contrast_table(theta, names, family.observations, family.positions)
        notes += more
        sampling = chain_template(family, theta, previous, mode_of)
    COUPLINGS.write(couplings, folder)
    CONTRASTS.write(contrasts, folder)
    return {
        "notes": notes,
        "couplings": _counts(couplings) | {"network": "conditional" in couplings["kind"]},
        "contrasts": _counts(contrasts),
        "sampling": sampling,
    }


def _counts(table: pl.DataFrame) -> dict[str, int]:
    return {"listed": table.height, "significant": table.filter(pl.col("q") < SIGNIFICANT).height}
