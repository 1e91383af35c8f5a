import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.studies import diffusion as study
from benchmarks.studies.timescales import residue_paths
from proteinang import WrappedNormal, WrappedNormalDiffusion

fit = WrappedNormalDiffusion.fit


def simulated(p=2, n=3000, variance=0.1, seed=0):
    rng = np.random.default_rng(seed)
    truth = study.random_diffusion(p, rng, variance, seam=True)
    return truth, study.stationary_path(truth, n, rng)


@pytest.mark.parametrize(("runs", "p", "variance"), [(100, 2, 0.15), (40, 2, 0.6), (25, 7, 0.15)])
def test_true_diffusions_are_established_and_covered(runs, p, variance):
    found = study.recovery(runs, p, 3000, variance, seam=True)
    assert found["established"] >= 0.9 and found["error"] < 0.2
    for name in study.PARAMETERS:
        assert 0.88 <= found[name] <= 0.99, name


def test_the_narrow_motion_of_strongly_correlated_angles_is_measured_well():
    law = WrappedNormal([3, -3], [[0.6, -0.5], [-0.5, 0.6]])
    truth = WrappedNormalDiffusion.from_stationary(law, 0.04 * np.eye(2))
    rng = np.random.default_rng(0)
    fits = [fit(study.stationary_path(truth, 15_000, rng), 1) for _ in range(10)]
    assert sum(each.status == "ok" for each in fits) >= 9
    assert_allclose([each.model.relaxation_times[1] for each in fits], 5, rtol=0.1)


def test_controls_are_never_established():
    statuses = study.control_statuses(10)
    assert not any("ok" in counts for counts in statuses.values())
    assert set(statuses["shuffled frames"]) == {"frames too far apart"}


def test_likelihood_reaches_the_numerical_maximum_and_moments_come_close():
    truth, path = simulated(n=1500, variance=1.0)
    peer, ours, quick = study.maximise_numerically(path, 1), fit(path, 1, "mle"), fit(path, 1)
    assert study.rate_error(ours.model, peer) < 1e-3
    assert study.rate_error(quick.model, truth) < study.rate_error(peer, truth) + 0.04
    assert_allclose(ours.se.diffusion_matrix, quick.se.diffusion_matrix, rtol=0.35)


def test_one_angle_and_the_unit_of_time():
    truth, path = simulated(p=1, n=20_000)
    found = fit(path[:, 0], 0.5)
    assert found.model.relaxation_times == pytest.approx(truth.relaxation_times / 2, rel=0.1)
    assert found.lags[:3].tolist() == [0.5, 1, 2]
    assert_allclose(found.apparent_times[:3, 0], found.model.relaxation_times[0], rtol=0.05)


def test_turning_the_angles_changes_only_the_mean():
    _, path = simulated()
    first, turned = fit(path, 1), fit(path + np.array([2, -7]), 1)
    assert_allclose(turned.model.drift_matrix, first.model.drift_matrix, rtol=1e-9)
    assert_allclose(turned.se.mu, first.se.mu, rtol=1e-7)


def test_no_increment_spans_replicas_or_a_missing_frame():
    truth, path = simulated(n=12_000)
    pieces = list(np.random.default_rng(0).permutation(path.reshape(-1, 25, 2)))
    gapped = np.concatenate([np.vstack([piece, [0, np.nan]]) for piece in pieces])
    apart = fit(pieces, 1)
    assert apart.status == "ok" and study.rate_error(apart.model, truth) < 0.08
    assert_allclose(fit(gapped, 1).model.drift_matrix, apart.model.drift_matrix)
    assert fit(np.concatenate(pieces), 1).model.relaxation_times[0] < 8


@pytest.mark.parametrize(
    ("change", "status", "remedy"),
    [
        (lambda path: path[::8], "frames too far apart", "more often"),
        (lambda path: path[:200], "run too short", "run longer"),
        (lambda path: path[:3], "run too short", "run longer"),
        (lambda path: path[:0], "run too short", "run longer"),
        (lambda path: list(path.reshape(-1, 3, 2)), "run too short", "each replica"),
        (lambda path: path * [1, 0], "degenerate", "does not move"),
        (lambda path: path[:, [0, 0]], "degenerate", "no wrapped normal"),
    ],
)
def test_a_failed_check_is_named_with_its_remedy(change, status, remedy):
    found = fit(change(simulated(n=9000)[1]), 1)
    assert found.status == status and remedy in found.failures[status]
    assert not any(np.isnan(error).any() for error in found.se.values())


def test_peptide10_has_no_single_rate(shared_data):
    md = shared_data / "ensembles/md"
    paths = residue_paths([md / "peptide10.xtc"], md / "peptide10.pdb.gz")
    fits = [fit(path, 10) for path in paths[1:-1]]
    assert all("not one diffusion" in each.failures for each in fits)
    assert fits[0].apparent_times[[0, 1, 2, 4], 0].round().tolist() == [35, 58, 93, 213]
