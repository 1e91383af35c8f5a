"""Options of the `diffuse` stage."""

from typing import Literal

from pydantic import Field

from proteinang.config.section import Section


class Diffuse(Section):
    clock: Literal["auto", "none", "time", "divergence"] = Field(
        default="auto",
        description="What rates are measured against. `auto` takes a trajectory's time, else "
        "sequence divergence if the family is diverse enough, else no clock. A family that lacks "
        "the clock named here gets no rates, and its report says why.",
    )
    frame_ps: float | None = Field(
        default=None,
        gt=0,
        allow_inf_nan=False,
        description="Time between consecutive frames or models, in ps, for files that store no "
        "times or wrong ones. By default: the times in the trajectory.",
    )
    max_pairs: int = Field(
        default=300,
        ge=50,
        le=5000,
        description="The most pairs of homologues that the divergence clock compares.",
    )
