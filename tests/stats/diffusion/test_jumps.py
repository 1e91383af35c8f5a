import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from benchmarks.studies.diffusion_prediction import BASINS, rate_coverage, star_family
from proteinang import WrappedNormal
from proteinang.stats.angles import wrap
from proteinang.stats.diffusion.jump_fitting import fit_jumps
from proteinang.stats.diffusion.jumps import Transitions

GRID = (np.indices((120, 120)).reshape(2, -1).T + 0.5) * np.pi / 60 - np.pi
START, ELAPSED = np.array([-2.0, -3.0]), np.array([0.4, 0.3])


def from_start(ends):
    n = len(ends)
    return Transitions(BASINS, np.vstack([ends, START]), np.full(n, n), np.arange(n))


def test_density_is_the_formula_and_draws_follow_it():
    laws = list(map(WrappedNormal, BASINS.mu, BASINS.cov))
    shares = BASINS.weights * np.exp([law.logpdf(START) for law in laws])
    r, stay = np.exp(-ELAPSED)
    moved = [WrappedNormal(w.mu + r * wrap(START - w.mu), (1 - r * r) * w.cov) for w in laws]
    pooled = 0.999 * BASINS.weights @ np.exp([law.logpdf(GRID) for law in laws])
    exact = stay * shares / shares.sum() @ np.exp([law.logpdf(GRID) for law in moved])
    exact += (1 - stay) * (pooled + 0.001 / (2 * np.pi) ** 2)
    found = np.exp(from_start(GRID).log_density(np.tile(ELAPSED, (len(GRID), 1))))
    assert_allclose(found, exact, rtol=1e-5)
    draws = BASINS.step(START[None], ELAPSED[None], 40_000, np.random.default_rng(0))[0]
    assert_allclose(np.exp(1j * draws).mean(0), exact @ np.exp(1j * GRID) / exact.sum(), atol=0.012)


def test_derivatives_match_finite_differences():
    steps = from_start(START + np.random.default_rng(0).normal(0, 0.5, (50, 2)))

    def at(u, v):
        return steps.derivatives(np.tile(ELAPSED * np.exp([u, v]), (50, 1)))

    by_u, by_v = (at(1e-5, 0) - at(-1e-5, 0)) / 2e-5, (at(0, 1e-5) - at(0, -1e-5)) / 2e-5
    assert_allclose(at(0, 0)[1:], [by_u[0], by_v[0], by_u[1], by_u[2], by_v[2]], atol=1e-6)


def test_rates_maximise_the_likelihood_and_the_clock_gains_when_it_is_real():
    angles, pairs, times = star_family(np.tile([0.4, 0.27], (200, 1)), 20, np.random.default_rng(0))
    rows = (pairs.T[..., None] * 200 + np.arange(200)).reshape(2, -1)
    steps, each = Transitions(BASINS, angles.reshape(-1, 2), *rows), np.repeat(times, 200)[:, None]
    best = minimize(lambda x: -steps.log_density(np.exp(x) * each).mean(), [-1, -1]).x
    found = fit_jumps(BASINS, angles, pairs, times)
    assert_allclose(found.family.logs[0], best, atol=2e-3)
    assert found.gain > found.gain_margin > 0
    shuffled = fit_jumps(BASINS, angles, pairs, np.random.default_rng(0).permutation(times))
    assert shuffled.gain < 0


def test_a_restless_position_stands_out():
    rates = np.tile([0.3, 0.1], (60, 1))
    rates[5, 1], rates[9, 0] = 2, 3
    found = fit_jumps(BASINS, *star_family(rates, 40, np.random.default_rng(0)))
    assert found.positions.logs.argmax(axis=0).tolist() == [9, 5]


def test_intervals_cover():
    for name, share in rate_coverage(12, 12, positions=60).items():
        assert share == pytest.approx(0.94, abs=0.2 if "family" in name else 0.05), name
