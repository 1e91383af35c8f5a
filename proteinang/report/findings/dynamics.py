"""How fast it moves."""

from collections.abc import Iterator

import polars as pl
from markupsafe import Markup

from proteinang.report.findings.finding import Finding, Row, Writer
from proteinang.report.wording import counted, duration, listed, rounded
from proteinang.store.schemas.diffuse import SLOW_MOTIONS

MOST_RESIDUES = 5


def findings(writer: Writer) -> Iterator[Finding]:
    time = writer.results.summaries["diffuse"]["time"] or {}
    groups = time.get("groups", [])
    for group in groups:
        suffix = f", {group['group']}" if len(groups) > 1 else ""
        for torsions, topic in (
            ("backbone", "Slowest residues"),
            ("side chain", "Slowest side chains"),
        ):
            if slowest := group["slowest"].get(torsions):
                rows = pl.DataFrame(slowest[:MOST_RESIDUES], infer_schema_length=None)
                sentence = writer.residues(rows, _time, at="relaxation") + "."
                if torsions == "backbone":
                    sentence += f" {_run_length(group)}"
                yield Finding(topic + suffix, sentence, leads=torsions == "backbone")
        motions = writer.results[SLOW_MOTIONS].filter(pl.col("group").eq_missing(group["group"]))
        for row in motions.iter_rows(named=True):
            topic = "Slowest motion" if row["rank"] == 1 else f"Slow motion {row['rank']}"
            yield Finding(topic + suffix, _slow_motion(writer, row), leads=row["rank"] == 1)
    if differences := time.get("differences"):
        links = writer.residues(
            pl.DataFrame(differences),
            lambda row: (
                f"{row['torsions']}, {rounded(row['ratio'])} times slower in {row['slower']}"
            ),
            MOST_RESIDUES,
            at="relaxation",
        )
        yield Finding(
            "Changes of pace", Markup("The groups' intervals do not overlap at {}.").format(links)
        )


def _time(row: Row) -> str:
    if row["lower_bound"]:
        return f"at least {duration(row['time_ps'])}"
    ends = [row["time_ps_low"], row["time_ps_high"]]
    return duration(row["time_ps"]) + (
        f" ({' to '.join(map(duration, ends))})" if all(ends) else ""
    )


def _run_length(group: Row) -> str:
    data = f"With {counted(group['runs'], 'run')} ({duration(group['total_ps'])} in all)"
    if not group["lower_bounds"]:
        return f"{data}, no backbone's main time scale is only a bound."
    return (
        f"{data}, the simulation is too short to fix the main time scale of "
        f"{group['lower_bounds']:,} of {counted(group['residues'], 'residue')}."
    )


def _slow_motion(writer: Writer, row: Row) -> str:
    positions = [int(position) for position in row["positions"].split(",")]
    names = listed(
        (writer.residue(each, "relaxation") for each in positions[: writer.top]), len(positions)
    )
    ends = [writer.results.name_of(row[f"member_{n}"], row[f"model_{n}"]) for n in (1, 2)]
    check = {"passed": "", "depends on the lag": " The time depends on the lag, so it is rough."}
    return Markup("It takes {}, and is carried by {}. Its ends are like {} and {}.{}").format(
        _time(row),
        names,
        *ends,
        check.get(row["lag_check"], " It could not be checked against the lag."),
    )
