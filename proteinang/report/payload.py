"""The data that a report's plots and tables are drawn from, packed into the page."""

import base64
import gzip
import json
import re
from typing import Any

import polars as pl
import polars.selectors as cs

from proteinang.report.coverage import on_tracks
from proteinang.report.densities import outlines_by_row, pooled_contours
from proteinang.report.findings import DISCOVERY_Q, NEARBY
from proteinang.report.observations import observations
from proteinang.report.results import Results
from proteinang.report.wording import GREEK
from proteinang.store.schemas import align, comparisons, diffuse, fit, form
from proteinang.store.tables import FORMULA_START, Table

DIGITS = 4
MOST_CELLS = 150_000  # of one table, which keeps a report under 10 MB
# Left to the stored tables. RNA has 42 columns of λ alone.
DETAIL = cs.starts_with("se_", "lambda_", "kappa_", "spread_low_", "spread_high_")
TABLES = [
    align.MEMBERS,
    fit.POSITIONS,
    fit.MODES,
    fit.STATES,
    fit.OUTLIERS,
    fit.MEMBER_SCORES,
    fit.POOLED,
    fit.POOLED_CHECK,
    *comparisons.TABLES,
    form.FORM,
    *diffuse.TABLES,
]
PLOTTED_WHOLE = [align.MEMBERS, fit.POSITIONS, fit.MODES, fit.STATES, form.FORM, diffuse.DIVERGENCE]


def payload(results: Results) -> str:
    """Gzipped JSON in base64, which no text of a user's can break out of."""
    is_protein = results.align["polymer"] == "protein"
    modes = results[fit.MODES]
    content = {
        "family": results.folder.name,
        "polymer": results.align["polymer"],
        "angles": results.angle_names,
        "symbols": GREEK,
        "labels": results.labels,
        "track": on_tracks(results[fit.POSITIONS]).to_list(),
        "discoveryQ": DISCOVERY_Q,
        "formulaStart": FORMULA_START,
        "tables": {table.file: _embedded(table, results) for table in TABLES},
        "observations": observations(results),
        "outlines": outlines_by_row(modes) if is_protein and not modes.is_empty() else None,
        "pooled": pooled_contours(results[fit.POOLED]) if is_protein else None,
    }
    text = json.dumps(content, allow_nan=False, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0)).decode()


def _embedded(table: Table, results: Results) -> dict[str, Any]:
    stored = results[table]
    rows = stored.select(~DETAIL)
    if table is fit.OUTLIERS:
        rows = rows.filter(pl.col("p") < results.fit["outlier_p"]).head(2000)
    elif table is fit.POSITIONS:
        rows = rows.select(~cs.starts_with("mu_", "margin_", "spread_"))  # as in the modes' table
    elif table is comparisons.COUPLINGS:
        rows = rows.filter(NEARBY | (pl.col("q") < DISCOVERY_Q))
        rows = _within_budget(rows, "q")
    elif table is diffuse.DIFFUSION:
        rows = rows.filter(pl.col("angle_1") == pl.col("angle_2"))
        rows = rows.select(column for column in rows if column.null_count() < max(rows.height, 1))
    if table not in PLOTTED_WHOLE:
        rows = rows.head(MOST_CELLS // max(rows.width, 1))
    finite = pl.when(cs.float().is_finite()).then(cs.float().round_sig_figs(DIGITS))
    return {
        "about": table.about,
        "stored": stored.height,
        "help": {name: _help(table, name) for name in rows.columns},
        "columns": rows.with_columns(finite).to_dict(as_series=False),
    }


def _within_budget(rows: pl.DataFrame, rank: str) -> pl.DataFrame:
    """The rows that rank first, in their stored order."""
    place = pl.col(rank).fill_null(float("inf")).rank("ordinal")
    return rows.filter(place <= MOST_CELLS // rows.width)


def _help(table: Table, column: str) -> str:
    for name, (_, about) in table.columns.items():
        if re.fullmatch(re.sub(r"\{\w+\}", "[a-z]+", name), column):
            return about
    return ""
