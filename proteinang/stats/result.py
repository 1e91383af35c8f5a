"""What every `fit` returns."""

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np

from proteinang.errors import UserError
from proteinang.stats.uncertainty import MIN_BLOCKS, t_quantile

Model = TypeVar("Model")

OK = "ok"
TOO_FEW = "too few observations"
IDENTICAL = "identical observations"
COLLINEAR = "collinear angles"
UNIFORM = "uniform"
NOT_CONVERGED = "not converged"
TOO_SHORT = "run too short"


def shortage(units: int, time_series: bool) -> str | None:
    """The status of a sample with too few independent units for any standard error."""
    if time_series:
        return TOO_SHORT if units < MIN_BLOCKS else None
    return TOO_FEW if units < 2 else None


def check_method(method: str, p: int, max_angles: dict[str, int]) -> None:
    if method not in max_angles:
        raise UserError(f"method must be one of {', '.join(max_angles)}, not {method!r}")
    if p > max_angles[method]:
        limits = ", ".join(f"{name} {limit}" for name, limit in max_angles.items())
        raise UserError(f"theta has {p} angles (columns), too many for {method}; limits: {limits}")


class StandardErrors(dict[str, Any]):
    """Errors under the model's parameter names, as `se.kappa` or `se["kappa"]`.

    An error that the data cannot support is infinite, and the fit's status says why.
    """

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


@dataclass(frozen=True)
class Fit(Generic[Model]):
    model: Model
    se: StandardErrors
    status: str = OK
    dof: float = np.inf  # of Student's t: the number of independent units less one
    # The bias of asinh κ, where a jackknife measured it.
    kappa_bias: Any = field(default=0.0, repr=False, kw_only=True)

    def interval(self, name: str, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper confidence limits for a parameter. Those of `mu` are not wrapped.

        Those of `kappa` are symmetric in asinh κ, which is log 2κ but for small κ.
        """
        estimate = np.asarray(getattr(self.model, name))
        margin = t_quantile(self.dof, level) * np.asarray(self.se[name])
        if name != "kappa":
            return estimate - margin, estimate + margin
        centre, margin = np.arcsinh(estimate) - self.kappa_bias, margin / np.hypot(1, estimate)
        with np.errstate(over="ignore"):
            return np.maximum(np.sinh(centre - margin), 0), np.sinh(centre + margin)
