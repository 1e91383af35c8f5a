"""The work of `proteinang fit`."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from proteinang.angle_table.assignments import with_components
from proteinang.angle_table.dependence import LABELS, Dependence, codes, find_dependence, present
from proteinang.angle_table.model import content_of, summary
from proteinang.angle_table.reading import in_radians, unreliable_rows
from proteinang.errors import UserError
from proteinang.stats import result
from proteinang.stats.mixture.model import VonMisesMixture
from proteinang.stats.mixture.standard_errors import unsupported
from proteinang.store.atomic import refuse_to_overwrite
from proteinang.store.model_file import write_model
from proteinang.store.numeric_columns import ROW, columns_note, read_numbers, refuse
from proteinang.store.spreadsheet import normalise
from proteinang.store.tables import table_format, write_table


@dataclass(frozen=True)
class Request:
    """The options of `proteinang fit`."""

    angles: str
    components: int | None
    radians: bool | None
    weights: str | None
    clusters: str | None
    independent: bool
    seed: int
    assignments: Path | None = None


def angle_names(text: str) -> list[str]:
    names = [name for name in map(normalise, text.split(",")) if name]
    if not names or len(set(names)) < len(names):
        raise UserError(f"--angles must name each column once, such as phi,psi; not {text!r}")
    return names


def usable_rows(path: Path, names: list[str], request: Request) -> tuple[pl.DataFrame, list[str]]:
    """The rows that have an angle and a weight, in radians, and notes on the others."""
    weight = [normalise(request.weights)] if request.weights else []
    cluster = [normalise(request.clusters)] if request.clusters else []
    table = read_numbers(path, names + weight, [*cluster, *LABELS, "unreliable"])
    if cluster and cluster[0] not in table:
        raise UserError(f"{path} has no column '{cluster[0]}', which --clusters names")
    table, notes = in_radians(path, table, names, request.radians)
    doubtful = unreliable_rows(table)
    table = table.filter(pl.any_horizontal(pl.col(names).is_not_null()))
    for name in weight + cluster:
        refuse(path, table, name, pl.col(name).is_null(), "is an empty cell, beside an angle")
    for name in weight:
        refuse(path, table, name, pl.col(name) < 0, "is a negative weight")
        table = table.filter(pl.col(name) > 0)
    if count := len(table) - len(table := table.filter(~pl.col(ROW).is_in(doubtful))):
        notes.append(f"Left out {count:,} residues at or beside unobserved or low-confidence ones.")
    if table.is_empty():
        raise UserError(" ".join([f"{path} has no usable rows.", *notes]))
    return table, notes


def fit_table(path: Path, output: Path, request: Request) -> list[str]:
    """Write the model, and return lines that describe it."""
    refuse_to_overwrite(output, [path])
    if request.assignments:
        table_format(request.assignments)
        refuse_to_overwrite(request.assignments, [path])
        if request.assignments.resolve() == output.resolve():
            raise UserError(f"{output}: the model and the assignments need a file each")
    names = angle_names(request.angles)
    table, notes = usable_rows(path, names, request)
    theta = table.select(names).to_numpy(order="c")
    dependence = Dependence("rows") if request.independent else find_dependence(table, theta)
    if request.clusters:
        column = normalise(request.clusters)
        used = dependence.columns if np.ndim(dependence.weights) else ()
        clusters, unit = codes(table, [column]), f"values of {column}"
        dependence = Dependence(unit, clusters, dependence.weights, columns=(column, *used))
    weights = np.ones(len(theta)) * dependence.weights
    if request.weights:
        weights = table[normalise(request.weights)].to_numpy()
    elif weights.min() < 1:
        notes.append("The models and chains that repeat a residue share one row's weight.")
    used = (*names, request.weights or "", *dependence.columns, *present(table, "unreliable"))
    notes.append(columns_note(path, [name for name in used if name]))

    fit = VonMisesMixture.fit(theta, request.components, request.seed, weights, dependence.clusters)
    if dependence.too_short:
        fit = replace(fit, se=unsupported(fit.model.to_components()), status=result.TOO_SHORT)
    units, log_density = int(fit.dof) + 1, np.average(fit.model.logpdf(theta), weights=weights)
    sample = {"n": len(theta), "independent_units": units, "unit": dependence.unit}
    content = {"angles": names, **content_of(fit), **sample, "mean_log_density": log_density}
    write_model(content | {"seed": request.seed, "notes": notes}, "mixture", output)
    if request.assignments:
        write_table(with_components(path, names, table[ROW], fit.model, theta), request.assignments)

    chosen = ", chosen on held-out data" if fit.held_out else ""
    return [
        f"Rows: {len(theta):,}. Taken as independent: {units:,} {dependence.unit}.",
        *notes,
        f"Components: {fit.model.n_components}{chosen}. Status: {fit.status}.",
        f"Mean log density: {log_density:.4f} nats, with angles in radians.",
        "",
        *summary(fit, names),
    ]
