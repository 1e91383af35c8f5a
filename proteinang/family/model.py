"""A fitted family, as `model.json` keeps it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from proteinang.errors import UserError
from proteinang.family.calibration import Calibration
from proteinang.family.components import Components
from proteinang.family.density import Density
from proteinang.stats.mixture.model import VonMisesMixture
from proteinang.store.model_file import read_model, write_model
from proteinang.store.run_files import read_failure

LEADING_STAGES = ("members", "fetch", "extract", "align", "fit")
FILE = "model.json"
POSITION_SCHEMA = {
    "position": pl.Int32,
    "resnum": pl.Int32,
    "icode": pl.String,
    "consensus": pl.String,
}
CHUNK = 1 << 16


@dataclass(frozen=True)
class FamilyModel:
    """`modes` are the rows of `modes.tsv`, in radians. `density` predicts new residues: it keeps
    strays and heavy tails that the modes leave out. A set that is not one family has neither
    positions nor modes.
    """

    polymer: str
    angle_names: tuple[str, ...]
    is_one_family: bool
    positions: pl.DataFrame
    sequences: dict[str, str]  # aligned, by member
    modes: Components
    pooled: VonMisesMixture
    residue_kinds: list[str]
    density: Density
    scale_weights: np.ndarray
    caution: float
    calibration: Calibration
    is_calibrated: bool  # false if no unit could be held out to check p
    sampling: dict[str, Any]

    def score(
        self, theta: np.ndarray, columns: np.ndarray, kinds: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Log densities and p for `theta` (n, p); NaN for a residue with no angle.

        `columns` count from 0, and −1 scores a residue by the pooled background alone.
        `kinds` are indices into `residue_kinds`.
        """
        log_density, p = np.full((2, len(theta)), np.nan)
        usable = np.flatnonzero(~np.isnan(theta).all(axis=1))
        for start in range(0, len(usable), CHUNK):
            rows = usable[start : start + CHUNK]
            terms = self.density.terms(theta[rows], columns[rows], kinds[rows])
            terms = terms.with_caution(self.caution)
            log_density[rows] = np.log(terms.density(self.scale_weights))
            p[rows] = self.calibration(self.density.typicality(terms, self.scale_weights))
        return log_density, p

    def save(self, folder: Path) -> None:
        content = {
            **vars(self),
            "positions": self.positions.to_dict(as_series=False),
            "modes": self.modes.to_dict(),
            "pooled": self.pooled.to_dict(),
            "density": self.density.to_dict(),
            "scale_weights": self.scale_weights.tolist(),
            "calibration": self.calibration.to_dict(),
        }
        write_model(content, "family", folder / FILE)

    @classmethod
    def load(cls, folder: Path | str) -> "FamilyModel":
        """From a family's results folder, or the path of its `model.json`."""
        path = Path(folder)
        if not path.is_file():
            failure, path = read_failure(path), path / FILE
            if failure and failure["stage"] in LEADING_STAGES:
                raise UserError(
                    f"{folder}: the last run failed at {failure['stage']} ({failure['message']}), "
                    f"so any model there is an earlier one; to use it, name {path}"
                )
        stored = read_model(path, "family")
        try:
            return cls(
                stored["polymer"],
                tuple(stored["angle_names"]),
                stored["is_one_family"],
                pl.DataFrame(stored["positions"], POSITION_SCHEMA),
                stored["sequences"],
                Components.from_dict(stored["modes"], len(stored["angle_names"])),
                VonMisesMixture.from_dict(stored["pooled"]),
                stored["residue_kinds"],
                Density.from_dict(stored["density"]),
                np.array(stored["scale_weights"], float),
                stored["caution"],
                Calibration.from_dict(stored["calibration"]),
                stored["is_calibrated"],
                stored["sampling"],
            )
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(f"{path} is damaged ({error!r}); run the workflow again") from None
