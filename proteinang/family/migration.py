"""Bringing a family's `model.json` from an earlier format to the present one."""

from typing import Any

import numpy as np

from proteinang.stats.robust.estimator import TAIL_SHARE


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """The same model in the present format. It gives the same scores."""
    if stored["format_version"] > 1:
        return stored
    modes, calibration = _with_columns(stored["modes"]), stored["calibration"]
    # Format 1 kept the modes' populations, but not the weights and tails that assign residues to
    # them. As in a fit, about one member's share is left for residues that are in no mode.
    members = len(stored["sequences"])
    modes["weights"] = np.multiply(modes["population"], members / (members + 1))
    modes["tail"] = np.full(len(modes["column"]), TAIL_SHARE)
    components = _with_columns(stored["density"]["components"])
    components["weights"] = components["population"]
    return stored | {
        "modes": modes,
        "density": stored["density"] | {"components": components},
        "tuning": {
            "scale_weights": stored["scale_weights"],
            "background_factor": stored["caution"],
            "calibration": {"nominal": calibration["typicality"], "p": calibration["p"]},
        },
    }


def _with_columns(components: dict[str, Any]) -> dict[str, Any]:
    return components | {"column": np.subtract(components["position"], 1)}
