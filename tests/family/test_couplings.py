from math import comb

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.signal import lfilter

from benchmarks.aligned_families import align_family
from benchmarks.array_families import array_family
from benchmarks.studies.discoveries import Trials, rate
from proteinang.family.couplings.dependence import normal_scores
from proteinang.family.couplings.table import coupling_table, write_couplings
from proteinang.stats.angles import wrap
from proteinang.stats.von_mises.model import MultivariateVonMises
from proteinang.store.schemas.comparisons import COUPLINGS


def couplings(theta, entry=None, **labels):
    previous = np.tile(np.arange(theta.shape[1]) - 1, (len(theta), 1))
    return coupling_table(array_family(theta, entry, **labels), wrap(theta), previous)[0]


def significant(table):
    return table.filter(pl.col("q") < 0.05)


def pairs(table):
    return table["position_1", "angle_1", "position_2", "angle_2"].rows()


def test_lambda_and_its_error_recover_a_sine_model():
    model = MultivariateVonMises([3.0, -1.0], [40.0, 25.0], [[0, -20.0], [-20.0, 0]])
    theta = model.sample(80 * 200, np.random.default_rng(0)).reshape(80, 200, 2)
    table = couplings(theta).filter(pl.col("position_1") == pl.col("position_2"))
    assert table["lambda"].mean() == pytest.approx(-20, rel=0.05)
    assert 0.9 <= ((table["lambda"] + 20).abs() < 2 * table["se"]).mean() <= 0.99
    assert set(table["kind"]) == {"pairwise"} and table["q"].max() < 0.05


def test_the_network_tells_direct_from_indirect_couplings():
    theta = np.random.default_rng(1).normal(0, 0.1, (1500, 6, 2))
    theta[:, 2, 0] += theta[:, 0, 1]
    theta[:, 5, 1] -= theta[:, 2, 0]
    table = couplings(theta + 3)
    assert table.height == comb(12, 2) and set(table["kind"]) == {"conditional"}
    found = significant(table)
    assert pairs(found) == [(1, "psi", 3, "phi"), (3, "phi", 6, "psi")]
    assert (np.abs(found["lambda"].to_numpy() - [100, -100]) < 3 * found["se"].to_numpy()).all()


def test_chains_of_one_entry_do_not_make_couplings():
    rng = np.random.default_rng(0)
    theta = rng.normal(0, 0.2, (8, 40, 2)).repeat(30, axis=0) + rng.normal(0, 0.01, (240, 40, 2))
    assert significant(couplings(theta, np.arange(240) // 30)).is_empty()
    assert couplings(theta[:90], np.arange(90) // 30).is_empty()


@pytest.mark.parametrize(
    ("frames", "memory", "kind"), [(600, 0.95, "pairwise"), (3000, 0.8, "conditional")]
)
def test_slow_independent_torsions_are_not_coupled(frames, memory, kind):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(15):
        theta = lfilter([0.04], [1, -memory], rng.normal(size=(frames, 6, 2)), axis=0)
        table = couplings(theta, replica=np.zeros(frames, int))
        alarms += not significant(table).is_empty()
    assert alarms <= 2 and set(table["kind"]) == {kind}
    theta[:, 1, 0] -= 2 * theta[:, 0, 1]
    found = significant(couplings(theta, replica=np.zeros(frames, int)))
    assert pairs(found) == [(1, "psi", 2, "phi")]


def test_shuffled_families_rarely_have_findings(tmp_path, example_data):
    files = sorted(example_data.glob("serine_proteases/*.gz"))
    trials = Trials(align_family(tmp_path, structures=[f"{file}::170-230" for file in files]))
    assert rate(trials.shuffled_groups, 50) <= 0.12
    assert rate(trials.shuffled_columns, 50) <= 0.12
    assert rate(trials.planted_difference, 10) >= 0.6
    assert rate(trials.planted_coupling, 10) >= 0.8


@pytest.mark.parametrize(
    ("name", "first", "second", "share"),
    [
        ("staph_nuclease", "psi", "phi", 0.97),
        ("serine_proteases", "psi", "phi", 0.92),
        ("trna", "alpha", "gamma", 0.96),
        ("adenine_riboswitch", "alpha", "gamma", 0.96),
    ],
)
def test_crankshaft_couplings_are_negative(tmp_path, shared_data, name, first, second, share):
    if (run := shared_data / "ensembles/md" / f"{name}.xtc").exists():
        family = align_family(
            tmp_path, topology=run.with_suffix(".pdb.gz"), trajectories=[str(run)]
        )
    else:
        family = align_family(tmp_path, members=shared_data / "families" / name / "members.tsv")
    write_couplings(family)
    table = COUPLINGS.read(tmp_path).filter(angle_1=first, angle_2=second)
    assert (table["lambda"] < 0).mean() == pytest.approx(share, abs=0.05)


def test_repeated_frames_give_no_network():
    theta = np.tile(np.random.default_rng(0).normal(0, 0.1, (20, 15, 2)), (20, 1, 1))
    assert set(couplings(theta, replica=np.zeros(400, int))["kind"]) == {"pairwise"}


def test_normal_scores_agree_with_scipy():
    values = np.random.default_rng(0).random((40, 3)).round(1) ** 3
    values[:7, 1] = np.nan
    ranks = stats.rankdata(values, axis=0, nan_policy="omit")
    np.testing.assert_allclose(normal_scores(values), stats.norm.ppf(ranks / [41, 34, 41]))


@pytest.mark.parametrize("moved", [1, 20])
def test_two_clades_do_not_make_torsions_look_coupled(moved):
    rng, clade = np.random.default_rng(0), np.arange(40) % 2
    sequences = np.where(rng.random((40, 60)) < 0.2, "G", np.array(["A", "L"])[clade, None])
    theta = rng.normal(0, np.radians(4), (40, 30, 2))
    theta[:, :moved] += np.radians(20) * clade[:, None, None]
    assert np.corrcoef(theta[:, 0].T)[0, 1] > 0.8
    assert significant(couplings(theta, protein=np.arange(40), sequences=sequences)).is_empty()

    theta[:, 25, 1] = 0.3 * theta[:, 25, 1] - theta[:, 25, 0]
    found = significant(couplings(theta, protein=np.arange(40), sequences=sequences))
    assert pairs(found) == [(26, "phi", 26, "psi")] and found["resnum_2"].item() == 26


def test_replicas_that_sit_apart_do_not_make_torsions_look_coupled():
    rng, replica = np.random.default_rng(0), np.arange(1200) // 300
    theta = rng.normal(0, 0.1, (1200, 8, 2)) + rng.normal(0, 0.03, (4, 8, 2))[replica]
    assert significant(couplings(theta, replica=replica)).is_empty()


def test_side_chains_are_coupled_within_their_residue():
    theta = np.random.default_rng(0).normal(0, 0.1, (200, 4, 4))
    theta[:, 1, 2] -= theta[:, 1, 0]
    theta[:, 3, 2:] = np.nan
    table = couplings(theta)
    assert pairs(significant(table)) == [(2, "phi", 2, "chi1")]
    assert table.filter(kind="pairwise").height == 3 * 3
