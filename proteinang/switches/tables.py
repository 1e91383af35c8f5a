"""The rows that one switch or motion adds to the stage's tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from proteinang.stats.angles import wrap
from proteinang.stats.clusters.mixture import OUTSIDE
from proteinang.stats.populations import populations
from proteinang.switches.agreement import conformer_labels
from proteinang.switches.description import plainest_measure, without_holes
from proteinang.switches.finding.candidates import Kind
from proteinang.switches.finding.motions import Motion
from proteinang.switches.finding.moving import move_within_proteins
from proteinang.switches.finding.sample import SEPARATION, Sample
from proteinang.switches.finding.switch import LOOP_GAP, Switch
from proteinang.switches.model import CONFORMER_NAMES, SwitchModel, in_units
from proteinang.switches.observed import Observed

Rows = list[dict[str, Any]]
LONGEST_LOOP = 15  # residues; a longer stretch that moves is a part with a shape of its own
CONTRASTS_SHOWN = 10  # for each conformer; later ones repeat them with a neighbouring residue


@dataclass(frozen=True)
class ReportedSwitch:
    """A switch with its rank `number`, applied to every observation."""

    number: int
    switch: Switch
    observed: Observed

    @property
    def sample(self) -> Sample:
        return self.switch.sample

    @cached_property
    def columns(self) -> np.ndarray:
        if self.switch.splits[0].kind == Kind.SIDE_CHAIN:
            return self.switch.columns
        return without_holes(self.switch.columns, self.observed.occupied)

    @cached_property
    def is_torsion(self) -> bool:
        """Whether it is a loop that a torsion shows best, or moves little beyond what turns."""
        if (
            self.sample.features.measures.circular[self.switch.rows[0]]
            and len(self.columns) <= LONGEST_LOOP
        ):
            return True
        apart = np.abs(self.switch.columns[:, None] - self.switch.turned)
        return bool(np.mean((apart <= LOOP_GAP).any(axis=1)) > 0.5)

    @cached_property
    def hinges(self) -> np.ndarray:
        if self.is_torsion:
            return self.columns[:0]
        return self.observed.hinges(self.switch.labels, self.columns)

    @cached_property
    def side_chains(self) -> np.ndarray:
        """The columns whose side chains turn with the switch."""
        measures, found = self.sample.features.measures, []
        for split in self.switch.splits:
            turning = measures.in_side_chain & self.sample.sure & (split.separations >= SEPARATION)
            columns = np.unique(measures.column[turning])
            found.append(columns[move_within_proteins(self.sample, split.sides, columns, True)])
        return np.unique(np.concatenate(found))

    @cached_property
    def model(self) -> SwitchModel:
        own, mixture = self.sample.features[self.switch.rows], self.switch.mixture
        positions = self.observed.ensemble.family.positions
        plainest = plainest_measure(own.measures, own.values, mixture, self.is_torsion, positions)
        return SwitchModel(own.measures, mixture, plainest)

    @cached_property
    def conformers(self) -> pl.DataFrame:
        """Its rows of `conformers.tsv`."""
        ensemble = self.observed.ensemble
        members = ensemble.family.observations.select("member", "model", switch=self.number)
        return members.hstack(self.model.assign(ensemble.places, self.observed.torsions))

    @cached_property
    def labels(self) -> np.ndarray:
        """The conformer of each modelled observation, from 0, or `OUTSIDE`."""
        return conformer_labels(self.conformers["conformer"])[
            : self.observed.modelled.observations.height
        ]

    def conformer_rows(self, stability: np.ndarray) -> Rows:
        """Its rows of `switches.tsv`."""
        switch, model, names, family = (
            self.switch,
            self.model,
            self.observed.names,
            self.observed.modelled,
        )
        shared = {
            "switch": self.number,
            "kind": "torsion" if self.is_torsion else "space",
            "residues": names.residues(self.columns),
            "hinges": names.residues(self.hinges),
            "side_chains": names.residues(self.side_chains),
            **names.measure(model.measures, model.plainest),
            "follows_sequence": switch.follows_sequence,
            "doubtful": switch.doubtful,
            "q": switch.q,
            "region": switch.region,
        }
        found = populations(self.labels[:, None], switch.conformers, family.units, family.weights)
        # A missing measure counts as two standard deviations off, so whole structures win.
        off = np.nan_to_num(
            switch.mixture.standardised(self.sample.features.values[switch.rows]) ** 2, nan=4
        )
        values, rows = self.sample.features.values[switch.rows[model.plainest]], []
        is_angle = model.measures.circular[model.plainest]
        for index in range(switch.conformers):
            inside = switch.labels == index
            nearest = self.observed.rows[np.where(inside, off[index].mean(axis=0), np.inf).argmin()]
            members = family.observations.filter(self.labels == index)
            mean = switch.mixture.mean[index, model.plainest]
            deviations = values[inside & ~np.isnan(values)] - mean
            deviations = np.degrees(wrap(deviations)) if is_angle else deviations
            rows.append(
                shared
                | {
                    "conformer": CONFORMER_NAMES[index],
                    "population": found.share[0, index],
                    "population_low": found.low[0, index],
                    "population_high": found.high[0, index],
                    "entries": members.select(pl.coalesce("replica", "entry").n_unique()).item(),
                    "proteins": members["protein"].n_unique(),
                    "representative": family.observations["member"][int(nearest)],
                    "representative_model": family.observations["model"][int(nearest)],
                    "stability": stability[index],
                    "measure_mean": float(in_units(mean, is_angle)),
                    "measure_sd": float(deviations.std(ddof=1)) if len(deviations) > 1 else None,
                }
            )
        return rows

    def residue_rows(self) -> Rows:
        """Its rows of `switch_residues.tsv`."""
        labels = np.where(self.switch.labels <= 1, self.switch.labels, OUTSIDE)
        shift = np.linalg.norm(np.diff(self.sample.mean_places(labels), axis=0)[0], axis=1)
        measures = self.sample.features.measures
        roles = {"side chain": self.side_chains, "moves": self.columns, "hinge": self.hinges}
        role = {column: name for name, own in roles.items() for column in own.tolist()}
        columns = np.array(sorted(role))
        angles = np.flatnonzero(measures.circular & np.isin(measures.column, columns))
        turn = np.full(len(shift), np.nan)
        if len(angles):
            mean = self.sample.mixture(angles, labels).mean
            np.fmax.at(turn, measures.column[angles], np.degrees(np.abs(wrap(mean[1] - mean[0]))))
        return [
            {
                "switch": self.number,
                "position": column + 1,
                "shift": shift[column],
                "turn": turn[column],
            }
            | {"role": role[column]}
            for column in columns.tolist()
        ]

    def contrast_rows(self) -> Rows:
        """Its rows of `conformer_contrasts.tsv`."""
        rows, labels, measures = [], self.switch.labels, self.sample.features.measures
        for index in range(1, self.switch.conformers):
            sides = np.select([labels == 0, labels == index], [0, 1], OUTSIDE)
            separations = self.sample.separations(sides)
            best = np.argsort(-separations, kind="stable")[:CONTRASTS_SHOWN]
            best = best[separations[best] > 0]
            mean = in_units(self.sample.mixture(best, sides).mean, measures.circular[best])
            rows += [
                {
                    "switch": self.number,
                    "conformer": CONFORMER_NAMES[index],
                    "position": measures.column[row] + 1,
                    "partner": None if measures.circular[row] else measures.partner[row] + 1,
                    **self.observed.names.measure(measures, row),
                    "mean_a": mean[0, rank],
                    "mean": mean[1, rank],
                    "separation": separations[row],
                }
                for rank, row in enumerate(best)
            ]
        return rows


def motion_rows(motions: list[Motion], observed: Observed) -> Rows:
    """The rows of `continuous_motions.tsv`."""
    rows, names = [], observed.names
    for number, motion in enumerate(motions, 1):
        columns = without_holes(motion.columns, observed.occupied)
        rows.append(
            {
                "motion": number,
                "residues": names.residues(columns),
                "hinges": names.residues(observed.hinges(motion.sides, columns)),
                **names.measure(motion.measure, 0),
                "measure_from": motion.limits[0],
                "measure_to": motion.limits[1],
                "share": motion.share,
                "region": motion.region,
            }
        )
    return rows
