"""Options of the extract stage."""

from typing import Self

from pydantic import Field, model_validator

from proteinang.config.reading import Reading
from proteinang.config.section import Section


class Extract(Section):
    """How structures and trajectories are read."""

    stride: int = Field(
        default=Reading.stride,
        description="Keep every nth frame of a trajectory, from the first one in the time range.",
    )
    start_ps: float | None = Field(
        default=None, description="Leave out frames before this time, in ps."
    )
    stop_ps: float | None = Field(
        default=None, description="Leave out frames after this time, in ps."
    )
    timestep_ps: float | None = Field(
        default=None,
        description="The time between a trajectory's stored frames, in ps. It replaces the file's "
        "own times, with the first frame at 0; give it when those are missing or wrong.",
    )
    min_plddt: float = Field(
        default=Reading.min_plddt,
        description="Residues of a predicted structure with a pLDDT (0–100) below this are left "
        "out of models.",
    )
    predicted: bool | None = Field(
        default=None,
        description="Whether the B-factor column holds pLDDT. By default each file's header "
        "decides, or its name if that is one AlphaFold or ColabFold gives.",
    )

    @property
    def reading(self) -> Reading:
        return Reading(**dict(self))

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        Reading(**dict(self))
        return self
