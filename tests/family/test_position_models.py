"""Modes, their members and their intervals, against simulated truths."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.simulated_families import SimulatedFamily, fitted_modes, fitted_tables
from benchmarks.studies.mode_coverage import coverage
from proteinang.family.residue_kinds import KINDS, residue_kinds
from proteinang.stats.von_mises.model import MultivariateVonMises


def simulate(positions, **scenario):
    return SimulatedFamily.draw(positions, np.random.default_rng(0), **scenario)


@pytest.mark.parametrize(
    "scenario",
    [
        {"entries": 3},
        {"entries": 10},
        {"entries": 30, "chains": 4},
        {"entries": 40, "second": 0.3},
        {"entries": 40, "strays": 0.05},
        {"entries": 40, "spreads": (15, 35)},
        {"entries": 15, "angles": 7},
    ],
    ids=str,
)
def test_modes_are_counted_and_intervals_cover(scenario):
    found = coverage(200, seed=1, **scenario)
    assert found["modes"] >= 0.93
    assert 0.89 <= found["mean"] <= 0.99 and 0.87 <= found["spread"] <= 0.99
    assert found["population"] >= 0.9
    assert found["ratio"] == pytest.approx(1, abs=0.1)


def test_parameters_are_recovered_across_the_seam():
    truth = MultivariateVonMises([np.pi, -1], [40, 25], [[0, -18], [-18, 0]])
    family = replace(simulate(1, entries=3000), theta=truth.sample(3000, 0)[:, None])
    (mode,) = fitted_modes(family).to_dicts()
    assert abs(mode["mu_phi"]) == pytest.approx(180, abs=3 * mode["se_mu_phi"])
    for name, value in {"kappa_phi": 40, "kappa_psi": 25, "lambda_phi_psi": -18}.items():
        assert mode[name] == pytest.approx(value, rel=0.1)
        assert 0.015 < mode[f"se_{name}"] / abs(value) < 0.06


def test_a_stray_is_in_no_mode_and_does_not_move_the_mode():
    family = simulate(30, entries=20)
    clean = fitted_modes(replace(family, theta=family.theta[1:], entries=family.entries[1:] - 1))
    family.theta[0] += 2.5
    tables = fitted_tables(family)
    np.testing.assert_allclose(tables["modes.tsv"]["spread_phi"], clean["spread_phi"], rtol=0.03)
    assert set(tables["assignments.parquet"].filter(member="m0")["state"]) == {"none"}
    assert set(tables["positions.tsv"]["modes"]) == {1}


def test_members_are_listed_under_their_modes():
    family = simulate(3, entries=12, spreads=(4, 6))
    family.theta[:4, 1, 1] += np.pi
    family.theta[:, 2] += np.random.default_rng(1).normal(0, 0.55, (12, 2))
    tables = fitted_tables(family)
    second = tables["assignments.parquet"].filter(position=2, state="2")
    assert second["member"].to_list() == ["m0", "m1", "m2", "m3"]
    assert tables["modes.tsv"].filter(position=2)["population"].to_list() == [8 / 12, 4 / 12]
    assert tables["positions.tsv"]["behaviour"].to_list() == ["rigid", "several states", "flexible"]


def test_further_chains_of_each_entry_hardly_shrink_intervals():
    one = simulate(100, entries=12)
    noise = np.random.default_rng(1).normal(0, np.radians(1), (48, 100, 2))
    four = replace(
        one, theta=np.repeat(one.theta, 4, axis=0) + noise, entries=np.repeat(one.entries, 4)
    )
    narrow, wide = (fitted_modes(each)["margin_mu_phi"].median() for each in (four, one))
    assert narrow > 0.95 * wide


def test_an_angle_that_was_not_seen_twice_has_no_spread():
    family = simulate(4, entries=6)
    family.theta[:, 0, 0] = family.theta[1:, 1] = family.theta[:, 2] = np.nan
    rows = fitted_tables(family)["positions.tsv"]
    assert rows["status"].to_list() == ["ok", "too few observations", "not observed", "ok"]
    assert rows["mu_phi"].is_null().to_list() == [True, False, True, False]
    assert rows["kappa_psi"].is_null().to_list() == [False, True, True, False]


def test_a_residue_before_proline_is_seen_across_gaps_but_not_across_members():
    kinds = KINDS["protein"]
    found = residue_kinds(np.array([list("A-PGPV"), list("PPX-KP")]), kinds)
    assert [[kinds[index] for index in row] for row in found] == [
        ["pre-proline", "other", "P", "G", "P", "V"],
        ["P", "P", "other", "other", "pre-proline", "P"],
    ]
