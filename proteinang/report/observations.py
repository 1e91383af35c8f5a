"""The members' own angles, as the points that the report draws."""

import base64
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from proteinang.alignment.aligned import load_family
from proteinang.report.results import Results
from proteinang.store.schemas.fit import ASSIGNMENTS

MOST_POINTS = 1000  # in one plot
MOST_ANGLES = 1_200_000  # in one report, which keeps it under 10 MB
MISSING = -32768
RNA_VIEWS = ("eta", "theta", "pucker_phase")


def observations(results: Results) -> dict[str, Any]:
    family = load_family(results.folder)
    names = [*family.angle_names, *(RNA_VIEWS if family.polymer == "RNA" else ())]
    most = int(np.clip(MOST_ANGLES // (family.positions.height * len(names)), 1, MOST_POINTS))
    stride = -(-family.observations.height // most)
    shown = replace(family, observations=family.observations.gather_every(stride))
    tenths = np.nan_to_num(np.rint(10 * np.degrees(shown.angles(names))), nan=MISSING)
    rows = shown.observations
    has_models = family.observations.height > len(family.members)
    noun = "frame" if family.unit_kind == "block" else "model"
    name = pl.format(f"{{}}, {noun} {{}}", "member", "model") if has_models else pl.col("member")
    return {
        "angles": names,
        "total": family.observations.height,
        "names": rows.select(name).to_series().to_list(),
        "groups": rows["group"].to_list(),
        "tenths": _packed(tenths.astype("<i2")),
        "modes": None if has_models else _packed(_modes(results, rows, family.positions.height)),
    }


def _modes(results: Results, members: pl.DataFrame, n_positions: int) -> np.ndarray:
    """(members, positions): the mode that each is in, or 0."""
    assigned = (
        results[ASSIGNMENTS]
        .filter(pl.col("kind") == "mode", pl.col("state") != "none")
        .join(members.select("member").with_row_index(), on="member")
    )
    modes = np.zeros((members.height, n_positions), "<i2")
    modes[assigned["index"], assigned["position"] - 1] = assigned["state"].cast(pl.Int16)
    return modes


def _packed(array: np.ndarray) -> str:
    return base64.b64encode(array.tobytes()).decode()
