import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.stats import multivariate_normal

from benchmarks.studies.diffusion import random_diffusion, transition_distance
from proteinang import MultivariateVonMises, VonMisesDiffusion, WrappedNormalDiffusion
from proteinang.errors import UserError
from proteinang.stats.angles import wrap

# Values from the R package sdetorus.
MODEL = WrappedNormalDiffusion([-1, 0.7], [[1, 1 / 3], [0.75, 2]], np.diag([1, 2.25]))
POINTS = [[0, 0], [-1, 1], [3, -3]]
GRID = (np.indices((90, 90)).reshape(2, -1).T + 0.5) * np.pi / 45 - np.pi
CELL = (np.pi / 45) ** 2


def test_stationary_law_and_drift_match_sdetorus():
    stationary = [0.106535609429, 0.259139928164, 0.000206998576]
    drift = [[-0.7666666667, 0.65], [-0.1, -0.6], [1.4220598724, -3.453860003]]
    assert_allclose(np.exp(MODEL.stationary.logpdf(POINTS)), stationary, rtol=1e-8)
    assert_allclose(MODEL.drift(POINTS), drift, rtol=1e-8)


@pytest.mark.parametrize(
    ("t", "densities"),
    [
        (0.25, [6.181084261e-05, 5.084143230e-11, 9.221590695e-02]),
        (1, [0.16493363823, 0.01663070309, 0.01333431577]),
    ],
)
def test_transition_density_matches_sdetorus(t, densities):
    assert_allclose(np.exp(MODEL.transition_logpdf(POINTS, [2, -2.5], t)), densities, rtol=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_transition_density_is_normalised_and_reversible(seed):
    rng = np.random.default_rng(seed)
    model, start = random_diffusion(2, rng, 1.5, seam=True), rng.uniform(-3, 3, 2)
    forward = np.exp(model.transition_logpdf(GRID, start, 3))
    backward = np.exp(model.transition_logpdf(start, GRID, 3) + model.stationary.logpdf(GRID))
    assert forward.sum() * CELL == pytest.approx(1)
    assert_allclose(backward / np.exp(model.stationary.logpdf(start)), forward, atol=1e-7)


def test_seven_narrow_angles_move_as_ornstein_uhlenbeck():
    rng = np.random.default_rng(0)
    model = random_diffusion(7, rng, 0.05, seam=True)
    x0, x1 = rng.multivariate_normal(np.zeros(7), model.cov, 2)
    decay = expm(-1.7 * model.drift_matrix)
    exact = multivariate_normal(decay @ x0, model.cov - decay @ model.cov @ decay.T).logpdf(x1)
    found = model.transition_logpdf(wrap(model.mu + x1), wrap(model.mu + x0), 1.7)
    assert found == pytest.approx(exact, rel=1e-10)


def test_transition_density_is_near_a_fine_simulation_except_from_the_far_side():
    distance, sampling = transition_distance(0.6, 1, 0.25, 5000)
    assert distance < sampling + 0.015
    distance, sampling = transition_distance(1.5, 3, 0.25, 5000)
    assert sampling + 0.015 < distance < 0.25


def test_many_paths_agree_with_eulers_scheme_on_the_far_side():
    model, rng = WrappedNormalDiffusion([0], 1, 3), np.random.default_rng(0)
    euler = starts = np.full((8000, 1), 2.9)
    for _ in range(100):
        euler = euler + model.drift(euler) / 200 + rng.normal(0, (3 / 200) ** 0.5, euler.shape)
    ends = model.simulate(starts, 0.5, 1, rng)[1]
    assert abs(np.exp(1j * ends).mean() - np.exp(1j * euler).mean()) < 0.03


def test_one_long_path_has_the_stationary_law_and_goes_round_the_circle():
    model = WrappedNormalDiffusion([3], 1, 3)
    path = model.simulate([3], 0.1, 30_000, rng=0)
    assert path.shape == (30_001, 1) and path[0] == 3 and np.abs(path).max() <= np.pi
    assert np.cos(path - 3).mean() == pytest.approx(np.exp(-0.75), abs=0.03)
    assert np.ptp(np.unwrap(path[:, 0])) > 10 * np.pi
    assert (model.simulate([3], 1, 50, rng=4) == model.simulate([3], 1, 50, rng=4)).all()


def test_the_sma_links_the_two_diffusions_both_ways():
    model = WrappedNormalDiffusion([3, 0], np.eye(2), [[2, 1], [1, 2]])
    langevin = model.to_von_mises()
    assert_allclose(langevin.stationary.kappa, 1.530180, rtol=1e-6)
    assert langevin.stationary.lam[0, 1] == pytest.approx(1.140620, rel=1e-6)
    assert_allclose(langevin.to_wrapped_normal().drift_matrix, np.eye(2), atol=1e-7)


def test_langevin_diffusion_follows_its_score_and_keeps_its_law():
    law = MultivariateVonMises([3, -1], [4, 2], 1.5)
    model, point = VonMisesDiffusion(law, [[1, 0.4], [0.4, 2]]), np.array([1.0, 0.5])
    score = (law.logpdf(point + 1e-6 * np.eye(2)) - law.logpdf(point - 1e-6 * np.eye(2))) / 2e-6
    assert_allclose(model.drift(point), model.diffusion_matrix @ score / 2, rtol=1e-6)
    ends = model.simulate(np.tile(law.mu, (8000, 1)), 8, 1, rng=0)[1] - law.mu
    mass, grid = np.exp(law.logpdf(GRID)) * CELL, GRID - law.mu
    assert_allclose(np.cos(ends).mean(axis=0), mass @ np.cos(grid), atol=0.015)
    assert np.sin(ends).prod(1).mean() == pytest.approx(mass @ np.sin(grid).prod(1), abs=0.012)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: WrappedNormalDiffusion([0, 0], [[1, 1], [0, 1]], np.eye(2)), "symmetric"),
        (lambda: WrappedNormalDiffusion([0, 0], -np.eye(2), np.eye(2)), "positive eigenvalues"),
        (lambda: WrappedNormalDiffusion([0, 0], np.eye(2), np.ones((2, 2))), "positive definite"),
        (lambda: WrappedNormalDiffusion([0, 0], np.eye(3), np.eye(2)), "drift_matrix must"),
        (lambda: MODEL.transition_logpdf(POINTS, [0, 0], 0), "t must be one positive"),
        (lambda: MODEL.transition_logpdf(POINTS, POINTS[:2], 1), "do not match"),
        (lambda: MODEL.drift([0, np.nan]), "needs every angle"),
        (lambda: MODEL.simulate([0, 0], 1, 2.5), "n_steps"),
        (lambda: WrappedNormalDiffusion.fit(POINTS, 1, "ols"), "method"),
        (lambda: WrappedNormalDiffusion.fit(np.zeros((2, 900)), 1), "frames, angles"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(UserError, match=message):
        mistake()
