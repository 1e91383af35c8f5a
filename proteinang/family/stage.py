"""The fit stage: from an aligned family to its models, their tables and their checks."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from proteinang.alignment.aligned import AlignedFamily, load_family
from proteinang.alignment.identity import strings
from proteinang.config.fit import Fit
from proteinang.errors import UserError
from proteinang.family.background import Background
from proteinang.family.baseline import compare_with_kernel
from proteinang.family.calibration import USUAL_CAUTION, USUAL_SCALE_WEIGHTS, Calibration
from proteinang.family.comparisons import write_comparisons
from proteinang.family.components import Components
from proteinang.family.density_fit import fit_density, pooled_density
from proteinang.family.model import FamilyModel
from proteinang.family.modes import find_modes
from proteinang.family.outliers import member_scores, scored_residues
from proteinang.family.pooled import fit_pooled
from proteinang.family.pooled_tables import misfit, pooled_check, pooled_table
from proteinang.family.position_tables import position_tables
from proteinang.family.residue_kinds import KINDS, residue_kinds
from proteinang.family.states import find_states
from proteinang.family.torsions import Torsions
from proteinang.family.validation import cross_validate
from proteinang.stats.uncertainty import MIN_BLOCKS
from proteinang.store.schemas import fit as schemas
from proteinang.store.summaries import write_summary


def family_torsions(family: AlignedFamily) -> Torsions:
    unit, weight, member = (
        family.observations[name].to_numpy() for name in ("unit", "weight", "member_index")
    )
    if family.unit_kind == "block":
        # Frames forget their place within a mode sooner than they change mode, so they say more
        # about its shape than their effective number does. Errors come from the blocks alone.
        weight = weight / np.sqrt(weight.mean())
    kinds = residue_kinds(family.sequences, KINDS[family.polymer])
    torsions = Torsions.of(family.angles(), unit, weight, kinds[member])
    if not len(torsions):
        raise UserError(
            f"{family.folder.name}: no residue has a usable {' or '.join(family.angle_names)}; "
            "backbone atoms are missing, unobserved or of low confidence"
        )
    return torsions


def run(folder: Path, options: Fit) -> None:
    whole = load_family(folder)
    family = whole.thinned(options.max_frames)
    torsions, kinds = family_torsions(family), KINDS[family.polymer]
    names, by_position = family.angle_names, family.is_one_family
    units = int(np.count_nonzero(np.bincount(torsions.unit)))

    pooled = fit_pooled(torsions.theta, torsions.weight, options.pooled_components)
    background = Background.around(pooled, torsions.theta, torsions.kind, len(kinds))
    check = pooled_check(pooled, torsions.theta, torsions.weight, names)
    folded = _with_units_to_hold_out(family, torsions, units)
    held_out = cross_validate(folded, len(kinds), options.pooled_components, by_position)
    scored = scored_residues(family, torsions, held_out) if held_out else schemas.OUTLIERS.empty()
    tables = [
        (schemas.POOLED, pooled_table(pooled, names)),
        (schemas.POOLED_CHECK, check),
        (schemas.OUTLIERS, scored),
        (schemas.MEMBER_SCORES, member_scores(scored, options.outlier_p)),
    ]

    mode_of = np.full((family.observations.height, torsions.n_columns), -1, np.int8)
    if by_position:
        modes = find_modes(torsions, options.max_modes)
        components, density = modes.components, fit_density(torsions, [torsions.weight], background)
        ranks = np.append(components.rank(), -1)
        mode_of[torsions.observation, torsions.column] = ranks[modes.mode_of]
        tables += position_tables(family, torsions, modes, find_states(family))
    else:
        components, density = Components.none(len(names)), pooled_density(background)
        absent = schemas.POSITIONS, schemas.MODES, schemas.STATES, schemas.ASSIGNMENTS
        tables += [(table, table.empty(names)) for table in absent]
    for table, rows in tables:
        table.write(rows, folder)
    comparisons = write_comparisons(folder, family, mode_of)

    # With one unit only the background was validated, and it says nothing of position models.
    validated = held_out if np.ptp(folded.unit) or not by_position else None
    FamilyModel(
        polymer=family.polymer,
        angle_names=names,
        is_one_family=by_position,
        positions=family.positions if by_position else family.positions.clear(),
        sequences=dict(zip(family.members, strings(family.sequences), strict=True)),
        modes=components,
        pooled=pooled,
        residue_kinds=kinds,
        density=density,
        scale_weights=validated.scale_weights if validated else USUAL_SCALE_WEIGHTS,
        caution=validated.caution if validated else USUAL_CAUTION,
        calibration=validated.calibration if validated else Calibration.none(),
        is_calibrated=validated is not None,
        sampling=comparisons.pop("sampling"),
    ).save(folder)

    scores = compare_with_kernel(folded, validated) if validated and by_position else None
    counts = _counts(whole, family, torsions)
    summary = {
        **comparisons,
        "notes": _notes(family, units, counts, scores) + comparisons["notes"],
        "angle_names": names,
        "is_one_family": by_position,
        "unit_kind": family.unit_kind,
        "units": units,
        "outlier_p": options.outlier_p,
        "held_out": scores,
        "pooled": {
            "components": pooled.n_components,
            "residues": len(torsions),
            "misfit": misfit(check),
        },
        "counts": counts,
    }
    write_summary(summary, folder, "fit")


def _with_units_to_hold_out(family: AlignedFamily, torsions: Torsions, units: int) -> Torsions:
    """A run too short for independent blocks is still validated, on equal stretches of time."""
    if family.unit_kind != "block" or units >= MIN_BLOCKS:
        return torsions
    frame = family.observations.select(pl.struct("structure", "model").rank("dense") - 1)
    order = frame.to_series().to_numpy().astype(int)
    return replace(torsions, unit=(order * MIN_BLOCKS // (order.max() + 1))[torsions.observation])


def _counts(whole: AlignedFamily, family: AlignedFamily, torsions: Torsions) -> dict[str, int]:
    """Residues are counted over the models used. The four that are left out do not overlap."""
    residues = family.residues(["unreliable"])
    aligned, reason = residues.drop_nulls("position"), pl.col("unreliable")
    cells = aligned["observation"].to_numpy(), aligned["position"].to_numpy() - 1
    modelled = np.zeros((family.observations.height, torsions.n_columns), bool)
    modelled[torsions.observation, torsions.column] = True
    unused = aligned.filter(~modelled[cells])
    return {
        "observations": family.observations.height,
        "observations_skipped": whole.observations.height - family.observations.height,
        "residues": residues.height,
        "modelled": len(torsions),
        "modelled_in_part": int(np.count_nonzero(~torsions.complete)),
        "unobserved": unused.filter(reason == "unobserved").height,
        "low_confidence": unused.filter(reason == "low confidence").height,
        "no_angle": unused["unreliable"].null_count(),
        "unaligned": residues.height - aligned.height,
    }


def _notes(
    family: AlignedFamily, units: int, counts: dict[str, int], scores: dict[str, Any] | None
) -> list[str]:
    notes = []
    if not family.is_one_family:
        notes.append("Residues are scored against the pooled mixture for their type.")
    elif family.unit_kind == "block" and units < MIN_BLOCKS:
        notes.append(
            f"The simulation holds too few independent blocks of time ({units}) for "
            "intervals; a longer run or more replicas would give them. Held-out scores and p come "
            f"from {MIN_BLOCKS} stretches of it, which are not independent."
        )
    elif units == 1:
        notes.append(
            "With one independent unit there are no intervals and no held-out score. Its residues "
            "are scored against the pooled mixture of the rest of its chain. `score` will compare "
            "a new structure with this one, but its p cannot be calibrated."
        )
    if counts["observations_skipped"]:
        total = counts["observations"] + counts["observations_skipped"]
        notes.append(
            f"Position models use {counts['observations']:,} evenly spaced models or frames of "
            f"{total:,}; `fit.max_frames` sets that number."
        )
    reasons = {
        "unobserved": "with unobserved atoms",
        "low_confidence": "predicted with low confidence",
        "no_angle": "with no usable angle",
        "unaligned": "in no alignment column",
    }
    left_out = [f"{counts[key]:,} {reason}" for key, reason in reasons.items() if counts[key]]
    if left_out:
        notes.append(f"Residues left out of the models: {', '.join(left_out)}.")
    if scores and scores["gain"] < -2 * (scores["se_gain"] or 0):
        notes.append(
            f"The position models predict held-out residues {-scores['gain']:.2f} nats worse than "
            "a kernel estimate does, so their shapes fit this family only roughly."
        )
    return notes
