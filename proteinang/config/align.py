"""Options of the align stage."""

from typing import Literal

from pydantic import Field

from proteinang.config.section import Section


class Align(Section):
    evalue: float = Field(
        default=0.01,
        gt=0,
        le=10,
        description="A chain that was not named belongs to the family if its local alignment has "
        "at most this E-value; a hundredth of it, if another chain of its structure belongs.",
    )
    one_family: bool = Field(
        default=False,
        description="Align and model the members position by position even if their sequences "
        "do not show that they are related.",
    )
    mode: Literal["auto", "accurate", "fast"] = Field(
        default="auto",
        description="Kalign's mode; `auto` is accurate up to about 80 sequences of 225 residues.",
    )
    use_structure: bool = Field(
        default=True,
        description="Correct a computed alignment of distant members by superposing them.",
    )
    redundancy: float = Field(
        default=0.33,
        ge=0,
        le=1,
        description="Each of n entries with one sequence has the weight n^−redundancy: at 0 all "
        "entries count alike, at 1 all sequences do.",
    )
