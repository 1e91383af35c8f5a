"""Switches in the regions that the user names."""

from dataclasses import replace

import numpy as np
import polars as pl

from proteinang.errors import UserError
from proteinang.sources.ranges import within
from proteinang.stats.clusters.agreement import adjusted_rand, cross_table
from proteinang.switches.finding.motions import Motion, find_motions
from proteinang.switches.finding.sample import Sample
from proteinang.switches.finding.search import find_switches
from proteinang.switches.finding.switch import Switch

SAME_CONFORMERS = 0.9  # the adjusted Rand index at which a region's switch is one already found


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
    marks = numbered.select("position", inside=pl.Series(inside))
    marked, mark = (
        positions.join(marks, "position", "left", maintain_order="left"),
        pl.col("inside"),
    )
    return marked.filter(mark.forward_fill() & mark.backward_fill())["position"].to_numpy() - 1


def search_region(
    sample: Sample, name: str, columns: np.ndarray, level: float
) -> tuple[list[Switch], list[Motion]]:
    """A region's switches, the most prominent first; or else its largest continuous motion.

    Only the measures that touch the region are tested, so a weaker switch passes than elsewhere.
    A distance also changes when its other end moves, which is no switch of the region.
    """
    own = sample.region(columns)
    found = find_switches(own, level)
    switches = [
        replace(switch, columns=inside, region=name)
        for switch in found
        if len(inside := np.intersect1d(switch.columns, columns))
    ]
    motions = [
        replace(motion, columns=inside, region=name)
        for motion in ([] if switches else find_motions(own, found))
        if len(inside := np.intersect1d(motion.columns, columns))
    ]
    return switches, motions[:1]


def with_region(switches: list[Switch], own: list[Switch]) -> list[Switch]:
    """Give a region's name to those of `switches` that are its `own`, and add its first if new."""

    def is_same(switch: Switch, other: Switch) -> bool:
        agreement = adjusted_rand(cross_table(switch.labels, other.labels))
        return bool(agreement >= SAME_CONFORMERS and switch.moving & other.moving)

    named = [
        replace(switch, region=", ".join(filter(None, [switch.region, own[0].region])))
        if any(is_same(switch, other) for other in own)
        else switch
        for switch in switches
    ]
    return named if any(is_same(switch, own[0]) for switch in switches) else [*named, own[0]]
