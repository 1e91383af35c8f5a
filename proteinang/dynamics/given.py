"""Scores of new residues given one homologue's torsions: `proteinang score --given`."""

import json
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import polars as pl

from proteinang.alignment.identity import GAP, letters, pairwise_identity
from proteinang.dynamics.homologues import divergence
from proteinang.errors import UserError
from proteinang.family.model import FamilyModel
from proteinang.family.scoring.placement import MOLECULE, Remark
from proteinang.family.scoring.scores import model_inputs
from proteinang.stats.diffusion.jumps import Basins, Transitions
from proteinang.store.schemas.align import TORSIONS
from proteinang.store.schemas.diffuse import HOMOLOGUE_MODEL
from proteinang.structures.table import without_unreliable

DRAWS = 999  # for each p, which is then at least 0.001
RESIDUES_AT_ONCE = 64  # bounds the memory that their draws take


def member_named(name: str, members: list[str]) -> str:
    """A member's name in any letter case, or its structure's if that has no other member."""
    wanted = name.strip().casefold()
    whole = [each for each in members if each.casefold() == wanted]
    started = [each for each in members if each.casefold().startswith(f"{wanted}:")]
    found = [name] if name in members else whole or started
    if len(found) == 1:
        return found[0]
    if found:
        raise UserError(f"--given {name} could be any of {', '.join(found)}")
    close = get_close_matches(name, members, n=1)
    hint = f"did you mean {close[0]}?" if close else "members.tsv lists them"
    raise UserError(f"--given {name} is not an included member of this family; {hint}")


@dataclass(frozen=True)
class Homologue:
    """One member's `angles` (positions, p), and each position's `rates` of drift and jumps."""

    name: str
    angles: np.ndarray
    basins: Basins
    rates: np.ndarray
    seen: tuple[float, float]  # the least and greatest divergence that the rates were fitted on

    @classmethod
    def load(cls, folder: Path, model: FamilyModel, name: str) -> "Homologue":
        for needed in folder / HOMOLOGUE_MODEL, folder / TORSIONS.file:
            if not needed.exists():
                raise UserError(f"--given needs {needed}; has the workflow finished?")
        stored = json.loads((folder / HOMOLOGUE_MODEL).read_bytes())
        if stored is None:
            raise UserError(
                f"--given needs the divergence clock, and {folder} was not fitted with it; its "
                "report says which clock was used, and why"
            )
        name = member_named(name, list(model.sequences))
        rows = without_unreliable(
            pl.scan_parquet(folder / TORSIONS.file, glob=False)
            .filter(pl.col("member") == name)
            .filter(pl.col("model") == pl.col("model").min(), pl.col("position").is_not_null())
            .collect()
        )
        angles = np.full((model.positions.height, len(model.angle_names)), np.nan)
        angles[rows["position"].to_numpy() - 1] = rows.select(model.angle_names).to_numpy()
        basins, rates = Basins.from_dict(stored["basins"]), np.array(stored["rates"])
        return cls(name, np.radians(angles), basins, rates, tuple(stored["range"]))

    def log_density(self, theta: np.ndarray, columns: np.ndarray, time: float) -> np.ndarray:
        """Of complete `theta` (n, p), at `columns` where the homologue is complete too."""
        used, sources = np.unique(columns, return_inverse=True)
        points = np.concatenate([self.angles[used], theta])
        steps = Transitions(self.basins, points, sources, np.arange(len(used), len(points)))
        return steps.log_density(self.rates[columns] * time)

    def score(self, theta: np.ndarray, columns: np.ndarray, time: float) -> np.ndarray:
        """(2, n): the log density, and the share of the model's own draws that have a lower one."""
        scores, used = np.empty((2, len(theta))), np.unique(columns)
        for some in np.split(used, range(RESIDUES_AT_ONCE, len(used), RESIDUES_AT_ONCE)):
            rng = np.random.default_rng(0)
            draws = self.basins.step(self.angles[some], self.rates[some] * time, DRAWS, rng)
            levels = self.log_density(np.concatenate(draws), np.repeat(some, DRAWS), time)
            rows = np.flatnonzero(np.isin(columns, some))
            scores[0, rows] = self.log_density(theta[rows], columns[rows], time)
            for column, own in zip(some, np.sort(levels.reshape(-1, DRAWS)), strict=True):
                here = rows[columns[rows] == column]
                scores[1, here] = (np.searchsorted(own, scores[0, here]) + 1) / (DRAWS + 1)
        return scores


def _divergences(
    model: FamilyModel, scored: pl.DataFrame, homologue: Homologue, remark: Remark
) -> np.ndarray:
    """Each row's chain's divergence from the homologue, kept within the range seen."""
    times, theirs = np.full(scored.height, np.nan), letters([model.sequences[homologue.name]])
    placed = scored.with_row_index("row").drop_nulls("position")
    for (path, chain, _), rows in placed.group_by(MOLECULE, maintain_order=True):
        ours = np.full(theirs.shape, GAP)
        ours[0, rows["position"].to_numpy() - 1] = rows["code"].to_numpy()
        identity = pairwise_identity(ours, theirs)[0, 0]
        times[rows["row"]] = time = np.clip(divergence(identity), *homologue.seen)
        if abs(time - divergence(identity)) > 0.01:
            remark(
                f"{path}: chain {chain} is {identity:.0%} identical to {homologue.name}, outside "
                f"the range that the rates were fitted on; scored as if {np.exp(-time):.0%}"
            )
    return times.round(2)  # chains about equally far away then share their draws


def with_scores_given(
    model: FamilyModel, scored: pl.DataFrame, homologue: Homologue, remark: Remark
) -> pl.DataFrame:
    """Replace the family's scores where both residues have every angle, and add `divergence`.

    Elsewhere the family's score stays, and `divergence` is null.
    """
    theta, columns, _ = model_inputs(model, scored)
    times = _divergences(model, scored, homologue, remark)
    times[np.isnan(theta + homologue.angles[columns]).any(axis=1)] = np.nan
    scores = scored.select("log_density", "p").to_numpy().T.copy()
    for time in np.unique(times[np.isfinite(times)]):
        rows = times == time
        scores[:, rows] = homologue.score(theta[rows], columns[rows], time)
    if kept := np.count_nonzero(np.isnan(times) & np.isfinite(scores[0])):
        remark(
            f"{kept:,} residues lack an angle or a complete partner in {homologue.name}, and "
            "keep the family's score"
        )
    values = {"log_density": scores[0], "p": scores[1], "divergence": times}
    return scored.with_columns(pl.DataFrame(values, nan_to_null=True))
