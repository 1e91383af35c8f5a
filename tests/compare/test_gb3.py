"""Thirty real replicas: a short form of `benchmarks.studies.error_rates`."""

import numpy as np
import pytest

from benchmarks.studies.error_rates import Splits, coverage, gb3
from benchmarks.studies.shape_contrasts import RandomGroups
from proteinang.dynamics.convergence import convergence_table, describe_convergence
from proteinang.stats.populations import populations


@pytest.fixture(scope="module")
def family(shared_data, tmp_path_factory):
    return gb3(tmp_path_factory.mktemp("gb3"))


def test_random_splits_rarely_differ_and_a_shift_is_found(family):
    splits = Splits(family)
    for size in (2, 3, 5, 10):
        assert splits.rate(100, size, size) <= 0.05
    assert splits.rate(100, 3, 3, shift=60) >= 0.65
    assert splits.rate(100, 5, 5, shift=60) >= 0.8


def test_random_splits_rarely_differ_in_space_and_a_moved_stretch_is_found(family):
    groups = RandomGroups(family)
    assert np.mean([groups.rate(30, "replica", size) for size in (3, 5, 10)]) <= 0.05
    assert groups.power(10, "replica", 5, 2.0)[0] >= 0.8


def test_intervals_from_five_replicas_cover_the_populations_of_thirty(family):
    assert min(coverage(family, 5, draws=30)) >= 0.9


def test_v39_has_not_converged(family):
    table = convergence_table(family)
    worst = table.sort("n_eff").row(0, named=True)
    assert (worst["resnum"], worst["verdict"], worst["replicas"]) == (39, "not converged", 30)
    assert worst["n_eff"] == pytest.approx(34, abs=4)
    assert (
        "first: V39, N37"
        in describe_convergence(table, family.positions)["convergence"][0]["sentence"]
    )

    psi = family.angles(["psi"])[:, [worst["position"] - 1], 0]
    found = populations((np.cos(psi - np.radians(160)) > 0) * 1, 2, family.units, family.weights)
    main = found.share[0].argmax()
    assert (found.low[0, main], found.high[0, main]) == pytest.approx((0.40, 0.72), abs=0.03)
