"""Bringing a family's `model.json` from an earlier format to the present one."""

from typing import Any

import numpy as np

from proteinang.stats.robust.estimator import TAIL_SHARE


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """The same model in the present format. It gives the same scores."""
    if stored["format_version"] > 1:
        return stored
    # Format 1 kept the modes' populations, but not the weights and tails that assign residues to
    # them. As in a fit, about one member's share is left for residues that are in no mode.
    population, members = np.array(stored["modes"]["population"]), len(stored["sequences"])
    fitted = {"weights": population * members / (members + 1), "tail": 0 * population + TAIL_SHARE}
    # It knew only the consensus letter, and had no measure of doubt about a column.
    positions = stored["positions"]
    labels = [
        None if number is None else f"{letter}{number}{code or ''}"
        for letter, number, code in zip(
            positions["consensus"], positions["resnum"], positions["icode"], strict=True
        )
    ]
    calibration = stored["calibration"]
    return stored | {
        "positions": positions | {"label": labels, "doubtful": [False] * len(labels)},
        "modes": stored["modes"] | fitted,
        "background_factor": stored["caution"],
        "calibration": {"nominal": calibration["typicality"], "p": calibration["p"]},
        "shape": None,
        "side_chains": None,
        "contacts": None,
        "chain": None,
    }
