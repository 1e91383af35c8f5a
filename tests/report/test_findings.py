"""Findings and Methods say what the stored results support, and no more."""

import re

import polars as pl
import pytest
from markupsafe import Markup

from proteinang.config.stages import STAGES
from proteinang.report import methods
from proteinang.report.findings import findings_by_section
from proteinang.report.results import Results
from proteinang.store.schemas.compare import CONTRASTS
from proteinang.store.schemas.fit import STATES


def sentences(results, section="findings", top=8):
    """Each topic's text."""
    found = findings_by_section(results, top)[section]
    return {Markup(each.topic).striptags(): Markup(each.sentence).striptags() for each in found}


def replace_table(results, table, rows):
    results._tables[table.file] = rows


def test_the_zymogens_are_named_in_the_first_switch(proteases):
    first = sentences(Results(proteases))["Switch 1"]
    assert set(re.findall(r"1[A-Z0-9]{3}(?=_)", first)) == {"1GVL", "1MZA", "1QRZ"}


def test_a_state_that_few_members_have_is_not_called_the_familys(example_run):
    results = Results(example_run / "results/tetraloops")
    first, second = results.track[1:3]
    states = {"position": [first, second], "state": "C2'-endo", "population": [0.9, 0.04]}
    replace_table(results, STATES, pl.DataFrame(states))
    usual, rare = (results.labels[each] for each in (first, second))
    assert sentences(results)["Sugar puckers"] == f"The sugar is mostly C2′-endo at {usual} 90%."
    assert f"sometimes C2′-endo at {rare} 4%." in sentences(results, "residues")["Sugar puckers"]


@pytest.mark.parametrize("can_be_significant", [True, False])
def test_no_difference_is_claimed_only_if_one_could_have_been_shown(proteases, can_be_significant):
    results = Results(proteases)
    results.summaries["compare"]["comparisons"][0]["can_be_significant"] = can_be_significant
    for table in STAGES["compare"].tables:
        if "q" in table.columns:
            replace_table(results, table, results[table].with_columns(q=1.0))
    text = sentences(results)["active against zymogen-like"]
    assert ("No difference was shown" in text) == can_be_significant
    assert ("may be chance" if can_be_significant else "untested") in text


def test_a_cut_list_says_so_and_doubtful_columns_are_not_named(proteases):
    results = Results(proteases)
    found = results.sure(CONTRASTS).filter(pl.col("q") < 0.05)
    first = results.labels[found["position"][0]]
    text = sentences(results, top=1)["active against zymogen-like"]
    assert re.search(rf"{re.escape(first)} \d+° and {found.height - 1} more", text)

    results = Results(proteases)
    results.positions = results.positions.with_columns(doubtful=pl.col("label") == first)
    assert f"torsions: {first}" not in sentences(results)["active against zymogen-like"]


def test_differences_in_doubtful_columns_alone_are_neither_named_nor_denied(proteases):
    results = Results(proteases)
    results.positions = results.positions.with_columns(doubtful=True)
    text = sentences(results)["active against zymogen-like"]
    assert "only at positions that are doubtful" in text
    assert "No difference" not in text


def test_a_simulation_leads_with_its_convergence(example_run):
    assert next(iter(sentences(Results(example_run / "results/peptide")))) == "Convergence"


def test_methods_state_what_happened_in_this_run(example_run):
    def text(family):
        described = methods.describe(Results(example_run / "results" / family))
        return " ".join(paragraph for paragraph, _ in described.paragraphs)

    simulation, family = text("peptide"), text("serine_proteases")
    assert "Kalign" in family
    assert "Kalign" not in simulation
    assert "frames" in simulation
    assert "frames" not in family
