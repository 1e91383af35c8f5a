"""A mixture's `model.json`, and its summary for a terminal."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from proteinang.errors import UserError
from proteinang.stats.mixture.fitting import MixtureFit
from proteinang.stats.mixture.model import VonMisesMixture
from proteinang.store.model_file import read_model


def load_mixture(path: str | Path) -> VonMisesMixture:
    """The model that `proteinang fit` wrote. It takes radians, in the order of `--angles`."""
    content = read_model(Path(path), "mixture")
    try:
        return VonMisesMixture.from_dict(content)
    except KeyError as error:
        raise UserError(f"{path} has no {error}") from None
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def content_of(fit: MixtureFit) -> dict[str, Any]:
    errors = {name: np.ma.masked_invalid(se).tolist() for name, se in fit.se.items()}
    return {
        "status": fit.status,
        "n_components": fit.model.n_components,
        **fit.model.to_dict(),
        "se": errors,
        "dof": int(fit.dof),
        "held_out": [asdict(score) for score in fit.held_out],
    }


def with_error(value: float, error: float, decimals: int) -> str:
    """At least `decimals`, and enough for the error's first digit."""
    if not 0 < error < np.inf:
        return f"{value:.{decimals}f}"
    decimals = min(max(decimals, -int(np.floor(np.log10(error)))), 6)
    return f"{value:.{decimals}f} ± {error:.{decimals}f}"


def summary(fit: MixtureFit, names: list[str]) -> list[str]:
    """A line for each component: its weight, means in degrees, and concentrations."""
    model, se = fit.model, fit.se
    columns = {"weight": (model.weights, se.weights, 3)}
    for j, name in enumerate(names):
        columns[f"{name} (°)"] = np.degrees(model.mu[:, j]), np.degrees(se.mu[:, j]), 1
    for j, name in enumerate(names):
        columns[f"kappa {name}"] = model.kappa[:, j], se.kappa[:, j], 1
    if len(names) == 2:
        columns["lambda"] = model.lam[:, 0, 1], se.lam[:, 0, 1], 1
    cells = [
        [title, *(with_error(*pair, decimals) for pair in zip(values, errors, strict=True))]
        for title, (values, errors, decimals) in columns.items()
    ]
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
    return ["   ".join(row) for row in zip(*padded, strict=True)]
