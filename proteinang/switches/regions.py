"""Switches in the regions that the user names."""

from dataclasses import replace

import numpy as np
import polars as pl

from proteinang.errors import UserError
from proteinang.sources.ranges import within
from proteinang.switches.motions import Motion, find_motions
from proteinang.switches.sample import Sample
from proteinang.switches.search import Switch, find_switches


def region_columns(name: str, ranges: str, positions: pl.DataFrame) -> np.ndarray:
    """The columns, from 0, of `ranges` in the reference's numbers, with the insertions inside."""
    numbered = positions.drop_nulls("resnum")
    inside = within(ranges, numbered["resnum"].to_list(), numbered["icode"].fill_null("").to_list())
    if not any(inside):
        first, last = numbered["resnum"].min(), numbered["resnum"].max()
        raise UserError(
            f"regions.{name}: the reference has no residue in {ranges}; "
            f"its numbers run from {first!s} to {last!s}"
        )
    marked = positions.join(
        numbered.select("position", inside=pl.Series(inside)), "position", "left"
    )
    mark = pl.col("inside")
    chosen = marked.filter(mark.forward_fill() & mark.backward_fill())
    return np.sort(chosen["position"].to_numpy()) - 1


def search_region(
    sample: Sample, name: str, columns: np.ndarray, level: float
) -> tuple[list[Switch], list[Motion]]:
    """The most prominent switch of a region or, failing that, its largest continuous motion.

    Only the measures that touch the region are tested, so a weaker switch passes than elsewhere.
    A distance also changes when its other end moves, which is no switch of the region.
    """
    ends = sample.features.measures.ends
    own = sample.only(np.isin(ends, columns).any(axis=0))

    def moves(found: Switch | Motion) -> bool:
        return bool(np.isin(columns, found.columns).any())

    switches = find_switches(own, level)
    for switch in filter(moves, switches):
        return [replace(switch, columns=np.intersect1d(switch.columns, columns), region=name)], []
    for motion in filter(moves, find_motions(own, switches)):
        return [], [replace(motion, columns=np.intersect1d(motion.columns, columns), region=name)]
    return [], []
