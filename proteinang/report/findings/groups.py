"""What differs between the groups."""

from collections.abc import Iterator

import polars as pl
from markupsafe import Markup

from proteinang.report.findings.finding import Finding, Row, Writer
from proteinang.report.results import DISCOVERY_Q, Results
from proteinang.report.wording import degrees, link, percent
from proteinang.store.schemas.compare import CONTRASTS
from proteinang.store.schemas.rotamers import ROTAMER_CONTRASTS

LEADING_COMPARISONS = 3
MOST_RESIDUES = 6  # of each kind of difference
PAIR = ("by", "group_1", "group_2")


def comparisons(results: Results) -> list[Row]:
    """The pairs of groups that were compared, each with a `label` for menus."""
    pairs = results.summaries["compare"]["comparisons"]
    names_column = len({pair["by"] for pair in pairs}) > 1
    return [
        pair
        | {"label": f"{pair['by']}: " * names_column + "{group_1} against {group_2}".format(**pair)}
        for pair in pairs
    ]


def findings(writer: Writer) -> Iterator[Finding]:
    """The largest pair of each column leads, and so does any other that differs."""
    columns, leading = set(), 0
    for pair in comparisons(writer.results):
        differences = list(_differences(writer, pair, only_significant=True))
        leads = leading < LEADING_COMPARISONS and (bool(differences) or pair["by"] not in columns)
        if differences:
            verdict = "At a false discovery rate of 5%, they differ"
        else:
            differences = list(_differences(writer, pair, only_significant=False))
            verdict = (
                "No difference was shown, which is not to say that there is none. "
                * pair["can_be_significant"]
            )
            verdict += "The largest differences, which may be chance, are" * bool(differences)
        sentence = Markup("{} {} {}").format(
            pair["sentence"], verdict, Markup("; ").join(differences)
        )
        topic = link(pair["label"], comparison=pair["label"], at="groups")
        yield Finding(topic, sentence + "." * bool(differences), leads)
        columns.add(pair["by"])
        leading += leads


def _differences(writer: Writer, pair: Row, only_significant: bool) -> Iterator[Markup]:
    """A clause for each kind of difference. Each table comes in the order of its own merit."""
    kinds = [
        (CONTRASTS, "in backbone torsions", lambda row: degrees(row["distance"])),
        (ROTAMER_CONTRASTS, "in side chains", _rotamer_change),
    ]
    for table, kind, detail in kinds:
        rows = writer.results.sure(table).filter(**{key: pair[key] for key in PAIR})
        if only_significant:
            rows = rows.filter(pl.col("q") < DISCOVERY_Q)
        else:
            rows = rows.head(min(writer.top, MOST_RESIDUES) // 2 + 1)
        if rows.height:
            yield Markup("<b>{}</b> at {}").format(
                kind, writer.residues(rows, detail, MOST_RESIDUES)
            )


def _rotamer_change(row: Row) -> str:
    """Each group's commonest rotamer, and its share."""
    sides = [(row[f"rotamer_{n}"], row[f"share_{n}"]) for n in (1, 2)]
    return " → ".join(f"{name} {percent(share)}" if name else "?" for name, share in sides)
