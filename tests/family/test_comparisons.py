from math import comb

import numpy as np
import polars as pl
import pytest
from scipy import stats

from benchmarks.aligned_families import align_family
from benchmarks.studies.discoveries import Trials, rate
from proteinang.family.comparisons import write_comparisons
from proteinang.family.contrasts import contrast_table
from proteinang.family.couplings import coupling_table
from proteinang.family.dependence import normal_scores
from proteinang.family.discovery import q_values
from proteinang.family.permutation import relabellings
from proteinang.stats.angles import wrap
from proteinang.stats.von_mises.model import MultivariateVonMises
from proteinang.store.schemas.comparisons import CONTRASTS, COUPLINGS

NAMES = ["phi", "psi"]


def observations(unit, group=None):
    unit = np.asarray(unit)
    table = pl.DataFrame({"unit": unit, "weight": 1 / np.bincount(unit)[unit]})
    group = pl.lit(None, pl.String) if group is None else pl.Series(list(group))
    return table.with_columns(
        group=group, structure=pl.lit("s"), member_index=0, model=pl.int_range(pl.len())
    )


def contrasts(theta, unit, group):
    numbers = np.arange(1, theta.shape[1] + 1)
    positions = pl.DataFrame({"position": numbers, "resnum": numbers, "icode": ""})
    return contrast_table(wrap(theta), NAMES, observations(unit, group), positions)


def couplings(theta, unit=None, is_series=False):
    previous = np.tile(np.arange(theta.shape[1]) - 1, (len(theta), 1))
    unit = np.arange(len(theta)) if unit is None else unit
    return coupling_table(wrap(theta), NAMES, previous, observations(unit), is_series)[0]


def significant(table):
    return table.filter(pl.col("q") < 0.05)


def pairs(table):
    return table["position_1", "angle_1", "position_2", "angle_2"].rows()


def compare(folder, **keys):
    family = align_family(folder, **keys)
    write_comparisons(folder, family, np.zeros(family.linked.shape, np.int8))
    return family


def test_q_values_and_scores_agree_with_scipy():
    values = np.random.default_rng(0).random((40, 3)).round(1) ** 3
    p = np.append(values[:, 0], np.nan)
    np.testing.assert_allclose(
        q_values(p), np.append(stats.false_discovery_control(p[:-1]), np.nan)
    )
    values[:7, 1] = np.nan
    ranks = stats.rankdata(values, axis=0, nan_policy="omit")
    np.testing.assert_allclose(normal_scores(values), stats.norm.ppf(ranks / [41, 34, 41]))


def test_relabellings_are_all_there_once():
    unit, is_first = np.array([0, 1, 2, 3, 4, 5, 5]), np.array([1, 1, 0, 0, 0, 0, 1], bool)
    labels, floor = relabellings(unit, is_first)
    assert len(np.unique(labels, axis=0)) == len(labels) == 2 * comb(5, 2) == round(1 / floor)
    assert (labels[0] == is_first).all() and (labels[:, 5] != labels[:, 6]).all()


def test_a_planted_difference_is_found_and_measured_across_the_seam():
    theta = np.random.default_rng(0).normal(np.pi, 0.1, (20, 30, 2))
    theta[:8, 11] += np.radians([30, -40])
    table, _ = contrasts(theta, range(20), "a" * 8 + "b" * 12)
    assert significant(table)["position"].to_list() == [12]
    assert table["distance"][0] == pytest.approx(50, abs=5)
    assert table["angle"][0] == "psi"


def test_further_chains_do_not_make_a_difference_significant():
    theta = np.random.default_rng(0).normal(0, 0.1, (4, 30, 2))
    theta[:2, 5] += 2
    table, notes = contrasts(theta.repeat(10, axis=0), np.arange(40) // 10, "a" * 20 + "b" * 20)
    assert significant(table).is_empty()
    assert table["position"][0] == 6 and table["distance"].is_sorted(descending=True)
    assert "too few independent units (2 and 2)" in notes[0]


def test_entries_with_both_groups_swap_their_own_labels():
    theta = np.random.default_rng(0).normal(0, 0.1, (24, 20, 2))
    theta[::2, 3] += 1
    table, _ = contrasts(theta, np.arange(24) // 2, "ab" * 12)
    assert significant(table)["position"].to_list() == [4]


@pytest.mark.parametrize(("groups", "listed"), [(1, 0), (3, 3), (8, 8)])
def test_several_groups(groups, listed):
    theta = np.random.default_rng(0).normal(0, 0.1, (8 * groups + 2, 10, 2))
    theta[:8, 3] += 1
    labels = [f"g{index // 8}" for index in range(8 * groups)] + [None, None]
    table, _ = contrasts(theta, range(len(theta)), labels)
    assert table.height == 10 * listed
    assert set(significant(table)["group_1", "position"].rows()) == (
        {("g0", 4)} if listed else set()
    )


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
    from scipy.signal import lfilter

    rng, alarms = np.random.default_rng(0), 0
    for _ in range(15):
        theta = lfilter([0.04], [1, -memory], rng.normal(size=(frames, 6, 2)), axis=0)
        table = couplings(theta, np.arange(frames) // 100, is_series=True)
        alarms += not significant(table).is_empty()
    assert alarms <= 2 and set(table["kind"]) == {kind}
    theta[:, 1, 0] -= 2 * theta[:, 0, 1]
    found = significant(couplings(theta, np.arange(frames) // 100, is_series=True))
    assert pairs(found) == [(1, "psi", 2, "phi")]


def test_shuffled_families_rarely_have_findings(tmp_path, example_data):
    files = sorted(example_data.glob("serine_proteases/*.gz"))
    trials = Trials(align_family(tmp_path, structures=[f"{file}::170-230" for file in files]))
    assert rate(trials.shuffled_groups, 50) <= 0.12
    assert rate(trials.shuffled_columns, 50) <= 0.12
    assert rate(trials.planted_difference, 10) >= 0.6
    assert rate(trials.planted_coupling, 10) >= 0.8


def test_the_example_finds_asp194(tmp_path, example_data):
    compare(tmp_path, members=example_data / "serine_proteases/members.tsv", reference="1A0J")
    assert 194 in significant(CONTRASTS.read(tmp_path))["resnum"]
    table = COUPLINGS.read(tmp_path)
    assert table["position_1"].is_sorted()
    assert (table.filter(angle_1="psi", angle_2="phi")["lambda"] < 0).mean() > 0.8


def test_zymogens_differ_in_their_activation_domain(tmp_path, shared_data):
    zymogens = {"2tga", "1ex3", "1hag"}
    files = sorted(shared_data.glob("families/trypsin_like/*.gz"))
    lines = [f"{file}\t{'zymogen' if file.name[:4] in zymogens else 'enzyme'}\n" for file in files]
    (sheet := tmp_path / "members.tsv").write_text("structure\tgroup\n" + "".join(lines))
    compare(folder := tmp_path / "family", members=sheet, reference="1bju")
    found = significant(CONTRASTS.read(folder)).filter(
        pl.col("resnum").is_in([18, 143, *range(190, 195)])
    )
    assert found.height == 7 and found["distance"].min() > 135
    assert found.filter(resnum=191)["units_2"].item() == 2  # 2tga has not observed it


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
        compare(tmp_path, topology=run.with_suffix(".pdb.gz"), trajectories=[str(run)])
    else:
        compare(tmp_path, members=shared_data / "families" / name / "members.tsv")
    table = COUPLINGS.read(tmp_path).filter(angle_1=first, angle_2=second)
    assert (table["lambda"] < 0).mean() == pytest.approx(share, abs=0.05)


def test_repeated_frames_give_no_network():
    theta = np.tile(np.random.default_rng(0).normal(0, 0.1, (20, 15, 2)), (20, 1, 1))
    assert set(couplings(theta)["kind"]) == {"pairwise"}
