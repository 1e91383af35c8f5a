"""A finding, and the lists of residues that findings hold."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl
from markupsafe import Markup

from proteinang.report.results import Results
from proteinang.report.wording import link, listed

Row = dict[str, Any]


@dataclass(frozen=True)
class Finding:
    topic: str
    sentence: str  # escaped in the page, unless it is Markup
    leads: bool = True  # it goes at the top of the report, and not in its section
    is_urgent: bool = False  # it qualifies all the others, and so comes before them


@dataclass(frozen=True)
class Writer:
    results: Results
    top: int

    def residue(self, position: int, at: str = "residue", **view: str) -> Markup:
        label = self.results.labels[position]
        return link(label, residue=label.split(" ")[0], at=at, **view)

    def linked(self, sentence: str, positions: list[int]) -> Markup:
        """A stage's sentence, with a link wherever it names one of these positions."""
        links = {self.results.labels[each].split(" ")[0]: self.residue(each) for each in positions}
        return Markup().join(links.get(word, word) for word in re.split(r"([\s,.]+)", sentence))

    def residues(
        self,
        rows: pl.DataFrame,
        detail: Callable[[Row], str] | None = None,
        most: int | None = None,
        at: str = "residue",
    ) -> Markup:
        """Links to the first rows' positions, each with its detail, and how many more there are."""
        items = [
            self.residue(row["position"], at)
            + (Markup(' <span class="detail">{}</span>').format(detail(row)) if detail else "")
            for row in rows.head(min(most or self.top, self.top)).iter_rows(named=True)
        ]
        return listed(items, rows.height)
