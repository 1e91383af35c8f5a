"""The parts that keep their form between two groups, and how each moves against the largest."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from proteinang.compare.backbone import interval_columns
from proteinang.compare.pairs import Pair
from proteinang.compare.shape.changes import shift_between, turn_between
from proteinang.geometry.rigid_parts import rmsd
from proteinang.geometry.rotations import kabsch, move


def part_rows(
    places: np.ndarray, means: np.ndarray, part: np.ndarray, pair: Pair
) -> list[dict[str, Any]]:
    """A row of `rigid_parts.tsv` for each part, without the names of its groups and residues.

    Parameters
    ----------
    places : (the pair's observations, residues, 3), with NaN where a residue is absent.
    means : (2, residues, 3), the groups' mean forms.
    part : (residues,), from 0 for the largest, or −1.
    """
    inside = [part == number for number in range(part.max(initial=-1) + 1)]
    rows: list[dict[str, Any]] = [
        {"part": number, "positions": int(own.sum()), "rmsd": rmsd(*means[:, own])}
        for number, own in enumerate(inside, 1)
    ]
    poses = [_poses(means[0, own], places[:, own]) for own in inside]
    for row, own, (rotation, translation) in zip(rows[1:], inside[1:], poses[1:], strict=True):
        # Each observation is brought back by its first part's motion, and so judged against that.
        back, offset = poses[0][0].mT, poses[0][1]
        centre = move(means[0, own].mean(axis=0, keepdims=True), rotation, translation)
        shift = shift_between(pair.groups, ((centre - offset[:, None]) @ back.mT)[:, None])
        turn = turn_between(pair.groups, (back @ rotation)[:, None])
        sizes = interval_columns("angle", turn.size) | interval_columns("shift", shift.size)
        row |= {name: float(each[0]) for name, each in sizes.items()}
        if row["angle"] > 0:
            axis = Rotation.from_matrix(turn.means[1, 0] @ turn.means[0, 0].T).as_rotvec()
            names = ("axis_x", "axis_y", "axis_z")
            row |= dict(zip(names, (axis / np.linalg.norm(axis)).tolist(), strict=True))
    return rows


def _poses(form: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The motion from a part's `form` to each observation; NaN if that lacks half of the part."""
    present = ~np.isnan(places[..., 0])
    lacking = 2 * present.sum(axis=1) < len(form)
    rotation, translation = kabsch(np.nan_to_num(places), form, 1.0 * (present | lacking[:, None]))
    rotation[lacking] = translation[lacking] = np.nan
    return rotation, translation
