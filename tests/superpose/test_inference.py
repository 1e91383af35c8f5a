from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.special import gammaln, logsumexp

from benchmarks.studies import superposition as study
from proteinang.errors import UserError
from proteinang.geometry.rotations import uniform_rotations
from proteinang.superpose import matching
from proteinang.superpose.evidence import LOG_NOISE_RANGE, PLACEMENTS, log_evidence
from proteinang.superpose.labelled import superpose_labelled
from proteinang.superpose.pose import Pairs, Pose
from proteinang.superpose.posterior import _diagnose
from proteinang.superpose.problem import Problem
from proteinang.superpose.unlabelled import superpose_unlabelled


@pytest.fixture(scope="module")
def protease(example_data):
    return study.trace(example_data / "serine_proteases/1A0J_A.pdb.gz")


def test_the_labelled_posterior_centres_on_kabsch_with_the_textbook_width():
    rng = np.random.default_rng(0)
    a = rng.normal(size=(200, 3)) * [12, 8, 5]
    b = study.hide(a + 0.5 * rng.normal(size=a.shape), rng)[0]
    posterior = superpose_labelled(a, b)
    centred = a - a.mean(axis=0)
    kabsch, rssd = Rotation.align_vectors(centred, b - b.mean(axis=0))
    assert posterior.rotation == pytest.approx(kabsch.as_matrix())
    turns = Rotation.from_matrix(posterior.draws.rotation.reshape(-1, 3, 3)) * kabsch.inv()
    variance = rssd**2 / (3 * 200 - 6)
    inertia = (centred**2).sum() * np.eye(3) - centred.T @ centred
    widths = np.sqrt(variance * np.diag(np.linalg.inv(inertia)))
    assert turns.as_rotvec().std(axis=0) == pytest.approx(widths, rel=0.05)
    assert (np.abs(turns.as_rotvec().mean(axis=0)) < 0.06 * widths).all()
    assert posterior.draws.variance.mean() == pytest.approx(variance, rel=0.01)
    assert posterior.converged


def test_labelled_regions_cover():
    assert study.labelled_coverage(5, 40).mean() == pytest.approx(0.95, abs=0.05)


def test_matchings_follow_the_enumerated_posterior(monkeypatch):
    """With the pose held still, against a sum over all 73 matchings and over κ."""
    rng = np.random.default_rng(1)
    a, b, variance, volume, size = rng.normal(size=(4, 3)), rng.normal(size=(3, 3)), 0.8, 60.0, 500
    weights = volume * np.exp(-((a[:, None] - b) ** 2).sum(2) / (2 * variance))
    weights /= (2 * np.pi * variance) ** 1.5
    exact = {}
    for partners in set(permutations([-1, -1, -1, 0, 1, 2, 3], 3)):
        own = [weights[j, k] for k, j in enumerate(partners) if j >= 0]
        prior = gammaln([len(own) + 1, 5 - len(own), 4 - len(own)]).sum()
        exact[partners] = np.exp(prior) * np.prod(own)

    monkeypatch.setattr(matching, "draw_pose", lambda pairs, last, *_: last)
    still = Pose(np.tile(np.eye(3), (size, 1, 1)), np.zeros((size, 3)), np.full(size, variance))
    chains, seen = matching.Chains(Problem(a, b, None, volume, 1e-9), still, rng), Counter()
    for sweep in range(230):
        chains.sweep()
        seen.update(map(tuple, chains.partners.tolist()) if sweep >= 30 else ())
    assert set(seen) <= set(exact)
    total = sum(exact.values())
    assert sum(abs(seen[key] / seen.total() - exact[key] / total) for key in exact) < 0.03


def test_evidence_agrees_with_integration_by_brute_force():
    rng = np.random.default_rng(2)
    a = rng.normal(size=(12, 3)) * 2
    b, volume = a + rng.normal(size=a.shape), 400.0
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    squares = ((a - b @ uniform_rotations(100_000, rng=rng).mT) ** 2).sum(axis=(1, 2))
    variances = np.exp(2 * np.arange(-1, 1.5, 0.05))[:, None]
    terms = 11 * np.log(volume / (2 * np.pi * variances) ** 1.5) - squares / (2 * variances)
    likelihood = logsumexp(terms) + np.log(0.05 / len(squares) / 12**1.5)
    prior = -gammaln(13) - np.log(13 * PLACEMENTS * LOG_NOISE_RANGE)
    found = log_evidence(Problem(a, b, None, volume, 0.5), Pairs.of(a, b, np.ones((1, 12), bool)))
    assert found[0] == pytest.approx(prior + likelihood, abs=0.3)


def test_unlabelled_probabilities_are_calibrated():
    coverage, probability, truth = study.unlabelled_trials(6, most_draws=150)
    assert coverage.mean() > 0.75
    for band in (probability < 0.5, probability > 0.9):
        error = np.sqrt((probability * (1 - probability))[band].sum())
        assert truth[band].sum() == pytest.approx(probability[band].sum(), abs=3 * error)


def test_a_shuffled_noisy_part_is_matched(protease):
    assert study.shuffled_copy(protease[0], np.random.default_rng(3)) >= 0.95


def test_a_part_is_found_whichever_is_given_first_and_runs_repeat(protease):
    part = study.hide(protease[0][40:140], np.random.default_rng(4))[0], protease[1][40:140]
    first, again = (study.match_traces(part, protease, most_draws=40).posterior for _ in range(2))
    assert first.pairs[first.likely].tolist() == [[i, i + 40] for i in range(100)]
    assert first.distances[first.likely].max() < 1e-3
    assert np.array_equal(first.draws.rotation, again.draws.rotation)


def test_a_mirror_image_is_no_match(protease):
    mirrored = protease[0] * [1, 1, -1], protease[1]
    assert not study.match_traces(protease, mirrored, most_draws=4).support.convincing


def test_a_symmetry_is_reported():
    rng = np.random.default_rng(5)
    half = rng.random((40, 3)) * 15 + [1, 0, 0]
    dimer = np.concatenate([half, half * [-1, -1, 1]])
    match = superpose_unlabelled(dimer, dimer + rng.normal(size=dimer.shape) / 4, most_draws=40)
    assert match.support.convincing
    assert match.rivals == 1


def test_diagnostics_see_autocorrelation_and_disagreement():
    noise = np.random.default_rng(6).normal(size=(4000, 4))
    r_hat, effective = _diagnose(np.repeat(noise[:400], 10, axis=0))
    assert r_hat < 1.01
    assert effective == pytest.approx(1600, rel=0.25)
    r_hat, effective = _diagnose(noise + np.array([0, 0, 0, 2]))
    assert r_hat > 1.2
    assert effective < 100


@pytest.mark.parametrize(
    "points",
    [
        np.eye(3),
        np.eye(3)[[0, 0, 0, 1, 1, 2]],
        np.random.default_rng(7).random((30, 3)) * [20, 20, 0],
        np.vstack([np.random.default_rng(7).random((30, 3)) * 15, [9000, 9000, 0]]),
    ],
    ids=["three", "repeated", "flat", "stray"],
)
def test_awkward_sets_give_valid_probabilities(points):
    posterior = superpose_unlabelled(points, points[::-1], most_draws=20).posterior
    assert np.isfinite(posterior.moved).all()
    for side in posterior.pairs.T:
        assert 0 < np.bincount(side, posterior.probability).max() <= 1 + 1e-9


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (np.outer(np.arange(9), [1, 2, 3]), "one line"),
        (np.full((5, 3), np.nan), "finite"),
        (np.random.default_rng(0).random((10_001, 3)), "limit of 10,000"),
    ],
)
def test_impossible_sets_are_refused(points, message):
    with pytest.raises(UserError, match=message):
        superpose_unlabelled(np.eye(3), points)
