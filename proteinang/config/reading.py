"""The options of `extract` as a plain record, for commands that cannot wait to import pydantic."""

import math
from dataclasses import dataclass

from proteinang.errors import UserError


@dataclass(frozen=True)
class Reading:
    """`config.extract.Extract` describes each field."""

    stride: int = 1
    start_ps: float | None = None
    stop_ps: float | None = None
    timestep_ps: float | None = None
    min_plddt: float = 70.0
    predicted: bool | None = None

    def __post_init__(self) -> None:
        if self.stride < 1:
            raise UserError(f"stride must be at least 1, not {self.stride}")
        if self.timestep_ps is not None and not 0 < self.timestep_ps < math.inf:
            raise UserError(f"timestep_ps must be a positive number, not {self.timestep_ps}")
        if not 0 <= self.min_plddt <= 100:
            raise UserError(f"min_plddt must be from 0 to 100, not {self.min_plddt}")
        start, stop = self.time_range
        if not start <= stop:
            raise UserError(f"start_ps ({start:g}) must not come after stop_ps ({stop:g})")

    @property
    def time_range(self) -> tuple[float, float]:
        return (
            -math.inf if self.start_ps is None else self.start_ps,
            math.inf if self.stop_ps is None else self.stop_ps,
        )
