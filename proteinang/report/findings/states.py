"""Which states there are."""

from collections.abc import Iterator

import polars as pl
from markupsafe import Markup

from proteinang.report.findings.finding import Finding, Row, Writer
from proteinang.report.results import DISCOVERY_Q, Results
from proteinang.report.wording import link, listed, measure_name, measured, percent, residues_named
from proteinang.store.schemas.switches import (
    CONFORMERS,
    CONTINUOUS_MOTIONS,
    SWITCH_AGREEMENT,
    SWITCH_PAIRS,
    SWITCHES,
)

LEADING_SWITCHES = 3
FEW_MEMBERS = 4  # of a conformer, which are then named
STABLE = 0.75  # Hennig's (2007) threshold on a cluster's mean Jaccard index
AGREES = 0.5  # an adjusted Rand index at which two partitions are more alike than not


def findings(writer: Writer) -> Iterator[Finding]:
    results = writer.results
    switches = results[SWITCHES].partition_by("switch")
    # After the first, a switch that only sorts sequences or may be misalignment is no headline.
    leading = [
        rows
        for rank, rows in enumerate(switches[:LEADING_SWITCHES])
        if rank == 0 or not (rows["follows_sequence"][0] or rows["doubtful"][0])
    ]
    for rows in leading:
        name = f"Switch {rows['switch'][0]}"
        topic = link(name, switch=name, colour="Switch", at="states")
        yield Finding(
            topic, Markup("{} {}").format(_conformers(results, rows), qualities(results, rows))
        )
    if others := [rows for rows in switches if not any(rows is own for own in leading)]:
        following = sum(bool(rows["follows_sequence"][0]) for rows in others)
        sentence = Markup("{} under {}{}.").format(
            f"{len(others):,} more {'is' if len(others) == 1 else 'are'}",
            link("States", at="states"),
            f"; {following:,} of them only follow{'s' * (following == 1)} the sequence"
            * (following > 0),
        )
        yield Finding("Other switches", sentence)
    for row in results[CONTINUOUS_MOTIONS].head(LEADING_SWITCHES).iter_rows(named=True):
        ends = [measured(row[end], row["measure_unit"]) for end in ("measure_from", "measure_to")]
        text = Markup("{}, with no distinct states: {} runs from {} to {}.").format(
            residues_named(row["residues"]), measure_name(row["measure"]), *ends
        )
        yield Finding("A continuous range", text, leads=row["motion"] == 1)


def _conformers(results: Results, rows: pl.DataFrame) -> str:
    first = rows.row(0, named=True)
    parts: list[str] = []
    for row in rows.to_dicts():
        facts = [percent(row["population"])]
        if row["measure_mean"] is not None:
            name = f"{measure_name(row['measure'])} " * (not parts)
            facts.append(name + measured(row["measure_mean"], row["measure_unit"]))
        if parts and (names := _few_members(results, row)):
            facts.append(names)
        parts.append(f"{row['conformer']} ({'; '.join(facts)})")
    region = f" ({first['region']})" if first["region"] else ""
    return Markup("{}{}, with {} conformers: {}.").format(
        residues_named(first["residues"]), region, rows.height, listed(parts)
    )


def _few_members(results: Results, conformer: Row) -> str:
    """The names of a rare conformer's structures; nothing for a common one, or for models."""
    own = results[CONFORMERS].filter(switch=conformer["switch"], conformer=conformer["conformer"])
    names = own["member"].unique(maintain_order=True)
    return ", ".join(names) if len(names) <= FEW_MEMBERS and not results.model_nouns else ""


def qualities(results: Results, rows: pl.DataFrame) -> str:
    """What a switch agrees with, and any reason to doubt it. `rows` are its conformers."""
    number, sentences = rows["switch"][0], []
    agrees = (pl.col("adjusted_rand") >= AGREES) & (pl.col("q") < DISCOVERY_Q)
    for row in results[SWITCH_AGREEMENT].filter(agrees, switch=number).head(2).to_dicts():
        how = "exactly " * (row["adjusted_rand"] == 1)
        sentences.append(
            f"Found without labels, it {how}matches “{row['column']}” ({row['matches']})."
        )
    pairs = results[SWITCH_PAIRS].filter(agrees)["switch", "other_switch"].rows()
    if partners := sorted(sum(pair) - number for pair in pairs if number in pair):
        sentences.append(
            f"It goes with switch{'es' * (len(partners) > 1)} {listed(map(str, partners))}."
        )
    if rows["follows_sequence"][0]:
        sentences.append("It follows the sequence: no protein was seen in two of its conformers.")
    if rows["doubtful"][0]:
        sentences.append("It shows only in doubtful columns, so it may be a misalignment.")
    if weak := rows.filter(pl.col("stability") < STABLE)["conformer"].to_list():
        sentences.append(f"Resampling does not reliably find {listed(weak)} again.")
    return " ".join(sentences)


def cards(results: Results) -> list[dict]:
    """Each switch's conformers and qualities, for the panel beside the molecule."""
    return [
        rows.row(0, named=True)
        | {"conformers": rows.to_dicts(), "qualities": qualities(results, rows)}
        for rows in results[SWITCHES].partition_by("switch")
    ]
