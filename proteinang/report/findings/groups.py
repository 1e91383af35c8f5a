"""What differs between the groups."""

from collections.abc import Iterator

import polars as pl
from markupsafe import Markup

from proteinang.report.findings.finding import Finding, Row, Writer
from proteinang.report.results import DISCOVERY_Q, Results
from proteinang.report.wording import degrees
from proteinang.store.schemas.comparisons import CONTRASTS


def comparisons(results: Results) -> list[Row]:
    pairs = results[CONTRASTS].select("group_1", "group_2").unique(maintain_order=True)
    return pairs.with_columns(label=pl.format("{} against {}", "group_1", "group_2")).to_dicts()


def findings(writer: Writer) -> Iterator[Finding]:
    contrasts = writer.results.sure(CONTRASTS).drop_nulls("distance")
    for pair in comparisons(writer.results):
        rows = contrasts.filter(group_1=pair["group_1"], group_2=pair["group_2"])
        rows = rows.sort("distance", descending=True, maintain_order=True)
        if not (found := rows.filter(pl.col("q") < DISCOVERY_Q)).is_empty():
            sentence = "<b>{}</b> and <b>{}</b> differ at {} (false discovery rate 5%)."
        else:
            found = rows.head(writer.top)
            sentence = (
                "No difference between <b>{}</b> and <b>{}</b> was shown. The largest are at {}."
            )
        links = writer.residues(found, lambda row: degrees(row["distance"]))
        yield Finding("Groups", Markup(sentence).format(pair["group_1"], pair["group_2"], links))
