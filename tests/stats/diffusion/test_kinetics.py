import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.studies import timescales as study
from benchmarks.studies.diffusion import random_diffusion
from proteinang import WrappedOUSum
from proteinang.errors import UserError
from proteinang.stats import count_jumps, slow_motions
from proteinang.stats.diffusion.kinetics.runs import Runs
from proteinang.stats.diffusion.kinetics.spectrum import bartlett_covariance

COVS = [[[0.5, -0.3], [-0.3, 0.4]], [[0.1, 0.1], [0.1, 0.2]]]
MODEL = WrappedOUSum([3, -1], [60, 4], COVS, 0.05 * np.eye(2))


def test_paths_have_the_stated_law_and_autocorrelation():
    path = MODEL.simulate(2, 200_000, rng=0)
    sines, resultants = np.sin(path - MODEL.mu), np.exp(-MODEL.cov.diagonal() / 2)
    expected = np.outer(resultants, resultants) * np.sinh(MODEL.stationary.cov)
    assert_allclose(sines.T @ sines / len(path), expected, atol=0.01)
    seen = study.autocorrelation([path], 100)
    assert_allclose(MODEL.autocorrelation(2 * np.arange(101)), seen, atol=0.02)


def test_a_sum_is_recovered_with_its_correlations_and_diffusion():
    fit = WrappedOUSum.fit(MODEL.simulate(2, 100_000, rng=1), 2)
    assert fit.status == "ok" and not fit.lower_bound.any()
    assert_allclose(fit.model.times, MODEL.times, rtol=0.1)
    assert_allclose(fit.model.covs, MODEL.covs, atol=0.04)
    assert_allclose(fit.model.diffusion_matrices, MODEL.diffusion_matrices, rtol=0.25)


def test_a_diffusion_is_a_sum_of_its_motions():
    diffusion = random_diffusion(2, np.random.default_rng(0), 0.1)
    summed = WrappedOUSum.from_diffusion(diffusion)
    assert_allclose(summed.diffusion_matrices.sum(axis=0), diffusion.diffusion_matrix)
    seen = study.autocorrelation([diffusion.simulate(diffusion.mu, 1, 50_000, rng=0)], 20)
    assert_allclose(summed.autocorrelation(np.arange(21)), seen, atol=0.03)


def test_a_broad_jump_gets_its_own_time_and_a_model_that_imitates_it():
    path = study.jumping_angles(30, 100_000, np.random.default_rng(0))
    fit = WrappedOUSum.fit(path, 1)
    assert fit.times == pytest.approx([30], rel=0.1)
    assert_allclose(
        fit.model.autocorrelation(range(200)), study.autocorrelation([path], 199), atol=0.06
    )


def test_a_rare_slow_state_is_found_beside_a_common_fast_one():
    found = study.time_coverage(*study.PROCESSES["a rare state beside a fast one"], runs=10)
    assert found["right count"] >= 0.8 and found["covered"] >= 0.8


def test_v39_leads_gb3_with_a_time_near_the_published_one(shared_data):
    files = shared_data / "simulations/gb3"
    residues = study.residue_paths(sorted(files.glob("run*.xtc")), files / "topology.pdb")
    fits = [WrappedOUSum.fit(replicas, dt=0.2) for replicas in residues]  # in ns
    assert np.argmax([fit.interval()[0].max(initial=0) for fit in fits]) == 38
    assert fits[38].lower_bound[0] and 0.5 < fits[38].times[0] / 1370 < 2
    assert max(abs(f.model.autocorrelation(f.lags) - f.observed).max() for f in fits) < 0.15
    first = slow_motions([np.hstack(each) for each in zip(*residues, strict=True)], 0.2)[0]
    # The first residue has no φ, so ψ of residue r is torsion 2r − 2.
    assert np.argsort(-first.contributions)[:2].tolist() == [76, 72] and first.low < 1370


def test_intervals_cover_the_true_times():
    names = "one component", "two, in 20 replicas", "100 jumps", "8 jumps", "30 short replicas"
    found = [study.time_coverage(*study.PROCESSES[name], runs=40) for name in names]
    assert 0.9 <= np.mean([each["covered"] for each in found]) <= 0.98
    assert min(each["right count"] for each in found) >= 0.9
    assert found[0]["lower bound"] == 0 and found[-1]["lower bound"] > 0.9


def test_noise_and_stillness_get_no_time():
    rng = np.random.default_rng(0)
    for frames in 20, 50, 300, 3000:
        for noise in (
            rng.normal(0, 0.3, (10, frames, 2)),
            rng.uniform(-np.pi, np.pi, (10, frames, 1)),
        ):
            assert {WrappedOUSum.fit(each, 1).status for each in noise} == {
                "faster than the frames"
            }
    assert slow_motions(rng.normal(0, 0.3, (2000, 40)), 1) == []
    assert WrappedOUSum.fit(np.ones(100), 1).status == "never moves"
    assert WrappedOUSum.fit(np.arange(5.0), 1).status == "run too short"


def test_replicas_stuck_in_different_states_give_a_bound_beyond_their_length():
    rng = np.random.default_rng(0)
    fit = WrappedOUSum.fit([rng.normal(2 * (k % 2), 0.2, (500, 1)) for k in range(12)], 1)
    low, high = fit.interval()
    assert fit.lower_bound[0] and 250 < low[0] < 6000 / 7 and high[0] == np.inf


@pytest.mark.parametrize("seed", range(25))
def test_any_ragged_input_gives_finite_results(seed):
    rng = np.random.default_rng(seed)
    p, sizes = rng.integers(1, 8), rng.integers(8, 10 ** rng.uniform(1, 3), rng.integers(1, 15))
    scales = rng.choice([0, 0.01, 0.3, 3], p)
    paths = [np.cumsum(scales * rng.standard_t(2, (n, p)), axis=0) % (2 * np.pi) for n in sizes]
    paths[0][rng.integers(len(paths[0]))] = np.nan
    fit = WrappedOUSum.fit(paths, 1)
    low, high = fit.interval()
    assert (
        (low > 0) & (low <= fit.times) & (fit.times <= high)
    ).all() and fit.shares.sum() < 1.0001
    assert not fit.model or np.isfinite(fit.model.simulate(1, 5, 0)).all()
    assert all(each.low <= each.time <= each.high for each in slow_motions(paths, 1))
    jumps = count_jumps([np.nan_to_num(each[:, 0] // 2).astype(int) for each in paths], 1)
    assert jumps.populations.value.sum() == pytest.approx(1)
    assert not (jumps.rates.low > jumps.rates.value).any()


def test_lagged_sums_equal_a_plain_loop():
    rng = np.random.default_rng(0)
    runs, x = Runs(~np.isin(np.arange(300), [0, 7, 8, 150])), rng.normal(size=300)
    run = np.cumsum(~runs.follows)
    pairs = [[(x[t], x[t + k]) for t in range(300 - k) if run[t] == run[t + k]] for k in runs.lags]
    assert runs.pair_counts.sum(axis=0).tolist() == list(map(len, pairs))
    products = runs.lagged_products(x[None, :, None]).sum(axis=0)[:, 0]
    assert_allclose(products, [np.prod(each, axis=1).sum() for each in pairs])
    assert_allclose(
        runs.lagged_squares(x).sum(axis=0), [np.square(each).sum() / 2 for each in pairs]
    )


def test_bartletts_covariance_equals_the_spectral_integral():
    lags, times, shares = np.array([1, 3, 20]), np.array([30.0, 2]), np.array([0.5, 0.3])
    omega, r = np.linspace(-np.pi, np.pi, 5000, endpoint=False)[:, None], np.exp(-1 / times)
    density = 0.2 + ((1 - r**2) / (1 - 2 * r * np.cos(omega) + r**2)) @ shares
    terms = density[:, None] * (1 - np.cos(omega * lags))
    assert_allclose(bartlett_covariance(lags, times, shares), 2 * terms.T @ terms / len(omega))


def test_jumps_are_counted_between_cores_and_never_across_replicas():
    jumps = count_jumps([[-1, 0, -1, 0, -1, -1, 1, 1], [-1, 0, 0, 2, -1, 2]], 1)
    assert jumps.crossings.tolist() == [[0, 1, 1], [0, 0, 0], [0, 0, 0]]
    never = count_jumps([[0] * 301, [1] * 301], 2)
    assert (
        never.rates.high[0, 1] == pytest.approx(3 / 600, rel=0.01) and never.rates.value[0, 1] == 0
    )
    assert (
        never.lifetimes.low[0] == pytest.approx(200, rel=0.01) and never.lag_check == "cannot tell"
    )


@pytest.mark.parametrize("process", [(50, 5000, 1), (300, 5000, 1), (1000, 500, 30), (5, 2000, 1)])
def test_rates_are_covered(process):
    assert 0.9 <= study.rate_coverage(*process, runs=200) <= 0.98


def test_the_lag_check_catches_jumps_that_are_soon_undone():
    rng = np.random.default_rng(0)
    states = study.two_states(100, 50_000, rng)
    assert count_jumps(states, 1).lag_check == "passed"
    assert count_jumps(states ^ (rng.random(50_000) < 0.01), 1).lag_check == "depends on the lag"
    assert count_jumps(rng.integers(0, 2, 5000), 1).lag_check == "faster than the frames"


def test_replicas_that_disagree_widen_a_rates_interval():
    rng = np.random.default_rng(0)
    alike, unlike = (
        count_jumps([study.two_states(time, 4000, rng) for time in times * 6], 1).rates
        for times in ([40, 40], [21, 400])
    )
    assert np.log(unlike.high / unlike.low)[0, 1] > 4 * np.log(alike.high / alike.low)[0, 1]


def test_the_slowest_motion_agrees_with_a_markov_model():
    rng = np.random.default_rng(0)
    slow, fast = study.two_states(150, 30_000, rng), study.two_states(10, 30_000, rng)
    path = (
        np.outer(slow, [2, 0, 1, 0])
        + np.outer(fast, [0, 2, 1, 0])
        + rng.normal(0, 0.3, (30_000, 4))
    )
    first, second = slow_motions(path, 1)[:2]
    assert first.time == pytest.approx(study.markov_times([path], [30], 12)[0], rel=0.15)
    assert first.lag_check == "passed" and second.low < 10 < second.high
    assert first.contributions.argmax() == 0 and set(slow[list(first.ends)]) == {0, 1}


def test_a_slow_but_noisy_motion_is_found_among_cleaner_fast_ones():
    assert study.motion_coverage(*study.PROCESSES["two components"], runs=6) > 0.8


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: WrappedOUSum([0], [-1], [1]), "positive numbers"),
        (lambda: WrappedOUSum([0, 0], [1], [1]), "shape"),
        (lambda: WrappedOUSum([0], [1], [-1]), "semidefinite"),
        (lambda: WrappedOUSum.fit(np.zeros(50), 0), "dt"),
        (lambda: count_jumps([0, 0.5], 1), "whole number"),
        (lambda: count_jumps([-1, -1], 1), "no frame"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(UserError, match=message):
        call()
