"""What every `fit` returns."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from proteinang.stats.uncertainty import t_quantile

Model = TypeVar("Model")

OK = "ok"
TOO_FEW = "too few observations"
IDENTICAL = "identical observations"
UNIFORM = "uniform"
NOT_CONVERGED = "not converged"
TOO_SHORT = "run too short"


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

    def interval(self, name: str, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper confidence limits for a parameter. Those of `mu` are not wrapped."""
        estimate = np.asarray(getattr(self.model, name))
        margin = t_quantile(self.dof, level) * np.asarray(self.se[name])
        return estimate - margin, estimate + margin
