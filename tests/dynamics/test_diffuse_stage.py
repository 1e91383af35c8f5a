import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from benchmarks.aligned_families import align_family
from benchmarks.studies.diffusion import random_diffusion, stationary_path
from benchmarks.studies.diffusion_prediction import held_out_homologues
from proteinang import WrappedNormal, sma
from proteinang.alignment.aligned import load_family
from proteinang.config.diffuse import Diffuse
from proteinang.config.fit import Fit
from proteinang.dynamics import stage
from proteinang.dynamics.frames import regular_steps
from proteinang.dynamics.given import member_named
from proteinang.dynamics.homologues import compared_pairs, distinct_homologues
from proteinang.dynamics.rows import NoClock
from proteinang.errors import UserError
from proteinang.family import stage as fit_stage
from proteinang.stats.angles import wrap
from proteinang.store.schemas import diffuse as schemas
from proteinang.store.schemas.align import TORSIONS
from proteinang.store.schemas.fit import MODES
from proteinang.store.summaries import read_summary


def through_diffuse(folder, **keys):
    align_family(folder, **keys)
    fit_stage.run(folder, Fit())
    stage.run(folder, Diffuse())


@pytest.fixture(scope="module")
def proteases(built_once, example_data):
    sheet = example_data / "serine_proteases/members.tsv"
    return built_once("diffused proteases", lambda folder: through_diffuse(folder, members=sheet))


@pytest.fixture(scope="module")
def peptide(built_once, example_data):
    files = example_data / "peptide"
    keys = {"topology": files / "peptide.pdb", "trajectories": [str(files / "run*.xtc")]}
    return built_once("diffused peptide", lambda folder: through_diffuse(folder, **keys))


def rerun(folder, tmp_path, **options):
    stage.run(copy := shutil.copytree(folder, tmp_path / "copy"), Diffuse(**options))
    return copy


def matrix(rows, name):
    return rows[name].to_numpy().reshape(2, 2)


def test_each_modes_covariance_has_that_mode_as_its_sma(proteases, tmp_path):
    folder = rerun(proteases, tmp_path, clock="none")
    table, modes = schemas.DIFFUSION.read(folder), MODES.read(folder)
    assert set(table["clock"]) == {"none"} and not table["drift"].count()
    assert all(each.read(folder).is_empty() for each in schemas.TABLES[1:])
    assert table.select("position", "mode").n_unique() == modes.height
    assert table.filter(pl.col("cov").is_null(), status="too few observations")["reason"].count()
    for mode in modes.drop_nulls(["kappa_phi", "kappa_psi"])[::25].iter_rows(named=True):
        rows = table.filter(position=mode["position"], mode=mode["mode"])
        law = sma(WrappedNormal([0, 0], matrix(rows, "cov")))
        assert_allclose(law.kappa, [mode["kappa_phi"], mode["kappa_psi"]], rtol=1e-4)
        assert law.lam[0, 1] == pytest.approx(mode["lambda_phi_psi"], rel=1e-3, abs=1e-3)
        assert rows["mu"][0] == pytest.approx(mode["mu_phi"], abs=1e-3)


def test_diverse_family_gets_the_divergence_clock(proteases):
    summary, table = read_summary(proteases, "diffuse"), schemas.DIFFUSION.read(proteases)
    assert set(table["clock"]) == {summary["clock"]} == {"divergence"}
    found = summary["divergence"]
    assert 0.15 < found["jump"]["low"] < found["jump"]["value"] < found["jump"]["high"] < 0.4
    assert abs(found["gain"]["value"]) < 0.03
    assert found["held_out"]["model"] > found["held_out"]["pooled"] + 0.7
    basin = table.filter(status="fitted", mode=1)
    product = 2 * matrix(basin, "drift") @ matrix(basin, "cov")
    assert_allclose(product, matrix(basin, "diffusion"), rtol=1e-5)
    # The catalytic histidine, aspartate and serine hold still in every enzyme.
    rates = schemas.DIVERGENCE.read(proteases).filter(pl.col("n") > 20)
    triad = rates.filter(pl.col("resnum").is_in([57, 102, 195]))
    assert triad.height == 3 and triad["jump"].max() < found["jump"]["value"]
    assert {"faster", "slower"} <= set(rates["jump_verdict"])


def test_a_second_run_writes_the_same_bytes(proteases, tmp_path):
    copy = rerun(proteases, tmp_path)
    for name in [table.file for table in schemas.TABLES] + [schemas.HOMOLOGUE_MODEL]:
        assert (copy / name).read_bytes() == (proteases / name).read_bytes()


@pytest.mark.parametrize(
    ("family", "clock", "why"),
    [("proteases", "time", "timestep_ps"), ("peptide", "divergence", "needs 4 entries")],
)
def test_a_missing_clock_is_explained(request, tmp_path, family, clock, why):
    summary = read_summary(rerun(request.getfixturevalue(family), tmp_path, clock=clock), "diffuse")
    assert summary["clock"] == "none" and why in " ".join(summary["notes"])


def test_near_copies_count_once_and_pairs_are_bounded(proteases):
    family, rng = load_family(proteases), np.random.default_rng(0)
    sequences = np.repeat(rng.choice(list("ACDEFGHIKL"), (200, 100)), 3, axis=0)
    sequences[::3, :5] = "W"
    rows = pl.DataFrame({"member_index": range(600), "entry": map(str, range(600))})
    large = replace(family, sequences=sequences, observations=rows)
    assert (distinct_homologues(large, 1000) // 3).tolist() == list(range(200))
    assert len(set(distinct_homologues(large, 50) // 3)) == 50
    pairs, _ = compared_pairs(sequences[::3])
    assert set(np.bincount(pairs[:, 0])) == set(np.bincount(pairs[:, 1])) == {3}


def test_held_out_proteases_are_predicted_and_p_is_calibrated(shared_data, tmp_path):
    files = shared_data / "families/serine_proteases"
    family = align_family(
        tmp_path, members=files / "members.tsv", alignment=files / "alignment.a2m"
    )
    scores = held_out_homologues(family)
    assert scores["positions' rates"] > scores["family's rates"] >= -1.04
    assert 0.03 < scores["p ≤ 0.05"] < 0.07


def test_score_given_a_homologue(proteases, example_data, proteinang_command, tmp_path):
    query, output = example_data / "serine_proteases/1GVL_A.pdb.gz", tmp_path / "scores.tsv"

    def scores(member):
        done = proteinang_command("score", proteases, query, "--given", member, "-o", output)
        return pl.read_csv(output, separator="\t").drop_nulls("divergence"), done.stderr

    (other, _), (itself, remarks) = scores("1a0j_a"), scores("1GVL_A:A")
    assert other.height > 150 and 0.01 < (other["p"] < 0.05).mean() < 0.2
    assert itself["log_density"].mean() > other["log_density"].mean() + 1
    assert "100% identical" in remarks and "scored as if" in remarks
    refusal = proteinang_command(
        "score",
        rerun(proteases, tmp_path, clock="none"),
        query,
        "--given",
        "1A0J_A",
        "-o",
        output,
        status=2,
    )
    assert "needs the divergence clock" in refusal.stderr


def test_a_members_name_is_found_or_explained():
    members = ["1abc:A", "1abc:a", "2xyz:A"]
    assert member_named(" 2XYZ ", members) == "2xyz:A"
    assert member_named("1abc:a", members) == "1abc:a"
    for name, message in ("1abc", "any of 1abc:A, 1abc:a"), ("2xyy:A", "did you mean 2xyz:A"):
        with pytest.raises(UserError, match=message):
            member_named(name, members)


def test_steps_break_at_replicas_restarts_and_missing_frames():
    times = np.array([0, 2, 4, 8, 10, 10, 12, 4, 6, 8, 10.0])
    follows, step = regular_steps(times, np.array([0] * 9 + [1] * 2))
    assert np.flatnonzero(~follows).tolist() == [0, 3, 5, 7, 9] and step == 2
    late = (1e5 + 0.1 * np.arange(1000)).astype(np.float32).astype(float)
    follows, step = regular_steps(late, np.zeros(1000))
    assert follows[1:].all() and step == pytest.approx(0.1, rel=1e-3)
    with pytest.raises(NoClock):
        regular_steps(np.zeros(5), np.zeros(5))


def test_a_real_simulation_gets_apparent_times_and_states(peptide):
    time = read_summary(peptide, "diffuse")["time"]
    assert (time["frames"], time["runs"], time["frame_ps"]) == (4400, 2, pytest.approx(1))
    verdicts = schemas.RELAXATION.read(peptide).filter(mode=0)
    assert set(verdicts["increments"]) == {4398} and set(verdicts["status"]) == {
        "not one diffusion"
    }
    assert not verdicts["time_ps"].count() and not verdicts["reason"].null_count()
    slowest = schemas.LAG_TIMES.read(peptide).filter(position=3, rank=1)["time_ps"]
    assert slowest[4] > 2 * slowest[0]
    states = schemas.KINETIC_STATES.read(peptide).filter(position=3)
    assert states["population"].sum() == pytest.approx(1)
    assert states.filter(pl.col("mu_psi").abs() < 60).height == 1  # alanine visits the helix
    jumps = schemas.JUMPS.read(peptide).filter(position=3)
    assert jumps["crossings"].sum() == states["crossings"].sum() > 20
    assert schemas.DIFFUSION.read(peptide).filter(status="within state")["drift_low"].count()


def test_a_planted_diffusion_is_established_in_picoseconds(peptide, tmp_path):
    folder, rng = shutil.copytree(peptide, tmp_path / "copy"), np.random.default_rng(0)
    truth, table = random_diffusion(2, rng, 0.3, seam=True), TORSIONS.read(folder)
    angles = np.degrees(wrap(np.repeat(stationary_path(truth, 4400, rng), 3, axis=0)))
    angles[1::3, 0] = angles[2::3] = np.nan
    angles[30] = np.nan
    planted = pl.DataFrame(angles, ["phi", "psi"], nan_to_null=True)
    TORSIONS.write(table.with_columns(planted), folder)
    stage.run(folder, Diffuse())
    rows = schemas.DIFFUSION.read(folder)
    first = rows.filter(position=1)
    assert set(first["status"]) == {"established"}
    assert (matrix(first, "drift_low") - 0.02 < truth.drift_matrix).all()
    assert (matrix(first, "drift_high") + 0.02 > truth.drift_matrix).all()
    times = schemas.RELAXATION.read(folder).filter(position=1)
    assert_allclose(times["time_ps"], [10, 2], rtol=0.2)
    assert times["increments"][0] == 4396
    assert rows.filter(position=2)["angle_1"].to_list() == ["psi"] and 3 not in rows["position"]
