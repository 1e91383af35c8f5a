"""A mixture's `model.json`, and its summary for a terminal."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from proteinang.errors import UserError
from proteinang.stats.mixture.fitting import MixtureFit
from proteinang.stats.mixture.model import VonMisesMixture
from proteinang.store.model_file import read_model

WIDTH = 100  # characters in a line of the terminal


def load_mixture(path: str | Path) -> VonMisesMixture:
    """Read the `model.json` that `proteinang fit` wrote.

    Parameters
    ----------
    path : the file that `-o` named.

    Returns
    -------
    The `VonMisesMixture`, whose angles are in radians and in the order of `--angles`.
    """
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
    """The components' weights, means in degrees and concentrations, as lines for a terminal.

    A few angles give a line per component. More give a line per angle, with as many components
    side by side as fit.
    """
    model, se = fit.model, fit.se
    numbers = [str(number) for number in range(1, model.n_components + 1)]
    weights = _cells(model.weights, se.weights, 3)
    means = list(map(_cells, np.degrees(model.mu.T), np.degrees(se.mu.T)))
    kappas = list(map(_cells, model.kappa.T, se.kappa.T))
    if len(names) <= 2:
        columns = [["component", *numbers], ["weight", *weights]]
        columns += [[f"{name} (°)", *cells] for name, cells in zip(names, means, strict=True)]
        columns += [[f"kappa {name}", *cells] for name, cells in zip(names, kappas, strict=True)]
        if len(names) == 2:
            columns.append(["lambda", *_cells(model.lam[:, 0, 1], se.lam[:, 0, 1])])
        return _side_by_side(columns)
    panels = [[["", "weight", "", *names]]]
    for k, number in enumerate(numbers):
        own = [
            [f"component {number}", weights[k], "mean (°)", *(cells[k] for cells in means)],
            ["", "", "kappa", *(cells[k] for cells in kappas)],
        ]
        if len(panels[-1]) > 1 and max(map(len, _side_by_side(panels[-1] + own))) > WIDTH:
            panels.append(panels[0][:1])
        panels[-1] += own
    return [line for panel in panels for line in ["", *_side_by_side(panel)]][1:]


def _cells(values: np.ndarray, errors: np.ndarray, decimals: int = 1) -> list[str]:
    return [with_error(*pair, decimals) for pair in zip(values, errors, strict=True)]


def _side_by_side(columns: list[list[str]]) -> list[str]:
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    return ["   ".join(row).rstrip() for row in zip(*padded, strict=True)]
