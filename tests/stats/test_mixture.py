import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import logsumexp

from proteinang import MultivariateVonMises, VonMisesMixture
from proteinang.errors import UserError
from proteinang.stats import wrap
from proteinang.stats.mixture.fitting import fit_fixed


def pair(lam):
    return [[0, lam], [lam, 0]]


THREE = VonMisesMixture(
    [0.5, 0.3, 0.2],
    [[-1.1, -0.7], [-2.1, 3.1], [1.0, 0.6]],
    [[30, 20], [4, 6], [12, 9]],
    [pair(-12), pair(2), pair(0)],
)


def in_four_angles():
    lam = np.zeros((2, 4, 4))
    lam[0, 0, 1], lam[0, 2, 3], lam[1, 1, 2], lam[1, 0, 3] = 12, -15, 5, -4
    mu = [[0, 1, 2, 3], [1, -1, 2, -2.5]]
    return VonMisesMixture([0.6, 0.4], mu, [[20, 25, 30, 25], [9, 8, 10, 12]], lam + lam.mT)


def grid(count, p):
    axis = np.arange(count) * 2 * np.pi / count
    return np.stack(np.meshgrid(*[axis] * p, indexing="ij"), axis=-1)


def brute_logpdf(weights, mu, kappa, lam, theta):
    """Two angles, written out, with normalisers from a plain grid."""

    def exponent(delta, k):
        return np.cos(delta) @ kappa[k] + lam[k] * np.sin(delta).prod(axis=-1)

    terms = [
        np.log(weight)
        + exponent(theta - mu[k], k)
        - logsumexp(exponent(grid(64, 2), k), b=(2 * np.pi / 64) ** 2)
        for k, weight in enumerate(weights)
    ]
    return logsumexp(terms, axis=0)


def brute(model, theta):
    return brute_logpdf(model.weights, model.mu, model.kappa, model.lam[:, 0, 1], theta)


def assert_recovers(fit, truth):
    assert fit.status == "ok"
    for name in ("weights", "mu", "kappa", "lam"):
        error = getattr(fit.model, name) - getattr(truth, name)
        assert (np.abs(wrap(error) if name == "mu" else error) <= 4 * fit.se[name]).all(), name


def test_density_matches_the_formula_and_missing_angles_are_integrated_out():
    theta = np.random.default_rng(0).uniform(-7, 7, (50, 2))
    assert_allclose(THREE.logpdf(theta), brute(THREE, theta), atol=1e-9)
    marginal = np.log(np.exp(brute(THREE, grid(64, 2))).mean(axis=1) * 2 * np.pi)
    first = np.column_stack([grid(64, 1), np.full(64, np.nan)])
    assert_allclose(THREE.logpdf(first), marginal, atol=1e-9)
    assert THREE.logpdf([np.nan, np.nan]) == 0
    assert_allclose(THREE.responsibilities([np.nan, np.nan]), THREE.weights)
    assert THREE.responsibilities(THREE.mu).argmax(axis=1).tolist() == [0, 1, 2]


def test_two_missing_angles_are_integrated_out():
    model, points = in_four_angles(), np.zeros((48, 48, 4))
    points[..., [0, 1]], points[..., [2, 3]] = grid(48, 2), [2.1, 3.3]
    expected = logsumexp(model.logpdf(points), b=(2 * np.pi / 48) ** 2)
    assert model.logpdf([np.nan, np.nan, 2.1, 3.3]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("size", "best"), [(1, -1293.417), (2, -945.16), (3, -866.02), (4, -800.80)]
)
def test_reaches_the_best_known_values_for_tim8(shared_data, size, best):
    theta = np.loadtxt(shared_data / "reference/angles/tim8.csv", delimiter=",", skiprows=1)
    model = VonMisesMixture.fit(theta, size).model
    assert brute(model, theta).sum() > best - 0.005
    assert model.kappa.max() < 100
    assert model.weights.min() > 0.05


def test_a_general_optimiser_finds_nothing_better():
    theta = THREE.sample(600, 1)
    model = VonMisesMixture.fit(theta, 3).model

    def loss(x):
        weights = np.exp(x[:3] - logsumexp(x[:3]))
        return -brute_logpdf(weights, *x[3:15].reshape(2, 3, 2), x[15:], theta).sum()

    start = np.r_[np.log(model.weights), model.mu.flat, model.kappa.flat, model.lam[:, 0, 1]]
    assert loss(start) - minimize(loss, start, options={"maxiter": 12}).fun < 0.005


@pytest.mark.parametrize("truth", [THREE, in_four_angles()])
@pytest.mark.parametrize("missing", [0, 0.25])
def test_recovers_parameters_within_their_errors(truth, missing):
    rng = np.random.default_rng(2)
    theta = truth.sample(2000, rng)
    theta[rng.random(theta.shape) < missing] = np.nan
    fit = VonMisesMixture.fit(theta, truth.n_components)
    assert_recovers(fit, truth)
    assert (fit.se.kappa < 0.2 * truth.kappa).all()


@pytest.mark.parametrize("p", [1, 3, 15])
def test_concentrations_of_a_hundred_thousand(p):
    mu = [np.zeros(p), np.full(p, np.pi)]
    truth = VonMisesMixture([0.7, 0.3], mu, np.outer([1e5, 50], np.ones(p)), np.zeros((2, p, p)))
    model = fit_fixed(truth.sample(4000, 3), 2)
    assert_allclose(model.kappa, truth.kappa, rtol=0.2)


@pytest.mark.parametrize("missing", [0, 0.2])
def test_one_component_has_the_estimates_and_errors_of_the_mle(missing):
    rng = np.random.default_rng(4)
    theta = wrap(rng.standard_t(6, (1500, 2)) @ [[0.4, 0.2], [0, 0.3]])
    theta[rng.random(1500) < missing, 0] = np.nan
    ours, single = VonMisesMixture.fit(theta, 1), MultivariateVonMises.fit(theta, "mle")
    for name in ("mu", "kappa", "lam"):
        difference = getattr(ours.model, name)[0] - getattr(single.model, name)
        assert (np.abs(difference) <= 0.2 * single.se[name]).all()
        assert_allclose(ours.se[name][0], single.se[name], rtol=0.1)


def test_chooses_the_true_number_of_components():
    fit = VonMisesMixture.fit(THREE.sample(600, 5))
    assert fit.model.n_components == 3
    assert fit.held_out[2].log_density > fit.held_out[1].log_density + 2 * fit.held_out[1].se
    assert VonMisesMixture.fit(THREE.components[1].sample(300, 5)).model.n_components == 1


def test_copies_in_a_cluster_count_once():
    theta, rng = THREE.sample(200, 6), np.random.default_rng(6)
    copies = np.repeat(theta, 8, axis=0) + rng.normal(0, 0.002, (1600, 2))
    clusters = np.repeat(np.arange(200), 8)
    # At this size one bimodal component predicts the two smaller clouds about as well as two.
    assert VonMisesMixture.fit(copies, clusters=clusters).model.n_components in (2, 3)
    fit = VonMisesMixture.fit(copies, 3, clusters=clusters)
    assert fit.dof == 199
    assert_allclose(fit.se.mu, VonMisesMixture.fit(theta, 3).se.mu, rtol=0.1)


def test_a_component_inside_one_cluster_has_no_errors():
    theta = THREE.sample(600, 6)
    clusters = np.where(THREE.responsibilities(theta)[:, 2] > 0.5, -1, np.arange(600) % 50)
    fit = VonMisesMixture.fit(theta, 3, clusters=clusters)
    assert np.isfinite(fit.se.weights).tolist() == [True, True, False]
    assert fit.status == "some components not identified"


def test_a_time_series_has_wider_errors():
    rng, series = np.random.default_rng(7), np.zeros(6000)
    for i, kick in enumerate(rng.normal(0, 0.1, 5999)):
        series[i + 1] = 0.9 * series[i] + kick
    naive, blocked = (VonMisesMixture.fit(series, 1, time_series=flag) for flag in (False, True))
    assert blocked.se.mu / naive.se.mu == pytest.approx(np.sqrt(1.9 / 0.1), rel=0.3)
    assert VonMisesMixture.fit(series[:40].cumsum() / 9, time_series=True).status == "run too short"


def test_weights_act_as_repeats():
    theta, counts = THREE.sample(900, 8), np.arange(900) % 4
    weighted = VonMisesMixture.fit(theta, 3, weights=counts / 1e6).model
    repeated = VonMisesMixture.fit(np.repeat(theta, counts, axis=0), 3).model
    assert_allclose(weighted.kappa, repeated.kappa, rtol=0.01)


def test_one_answer_for_one_seed_in_any_order_of_rows():
    theta = THREE.sample(150, 9)
    theta[::7, 0] = np.nan
    one, other = (VonMisesMixture.fit(rows, rng=1).model for rows in (theta, theta[::-1]))
    assert one.to_dict() == other.to_dict()
    many = THREE.sample(50_000, 9)
    assert fit_fixed(many, 4).to_dict() == fit_fixed(many[::-1], 4).to_dict()
    assert fit_fixed(many, 3).logpdf(many).mean() > THREE.logpdf(many).mean() - 0.002


@pytest.mark.parametrize("kind", ["few points", "repeated point", "grid", "placeholder"])
def test_no_collapse(kind):
    theta = THREE.sample(30 if kind == "few points" else 400, 10)
    if kind == "repeated point":
        theta[:40] = [2.5, -2]
    elif kind == "grid":
        theta = np.radians(np.degrees(theta / 20).round() * 20)
    elif kind == "placeholder":
        theta[:60, 1] = -2
    assert VonMisesMixture.fit(theta, 6).model.kappa.max() < 3000


@pytest.mark.parametrize("size", [None, 1, 3])
@pytest.mark.parametrize(
    ("theta", "status"),
    [
        (np.empty((0, 2)), "too few observations"),
        (np.full((5, 2), np.nan), "too few observations"),
        ([[1.0, 2.0, 3.0]], "too few observations"),
        ([[1.0, 2.0], [1.5, -2.0]], "too few observations"),
        (np.ones((30, 3)), "identical observations"),
        (np.c_[np.linspace(0, 1, 30), np.ones(30)], "identical observations"),
        (np.c_[np.linspace(0, 1, 30), np.full(30, np.nan)], "too few observations"),
        (grid(12, 2).reshape(-1, 2), "uniform"),
        (grid(40, 1), "uniform"),
    ],
)
def test_degenerate_data_get_a_status(theta, status, size):
    fit = VonMisesMixture.fit(theta, size)
    assert fit.status == status
    assert np.isfinite(fit.model.logpdf(theta)).all()
    assert np.isinf(fit.se.kappa).all()
    assert np.isfinite(fit_fixed(theta, 3).logpdf(theta)).all()


def test_draws_follow_the_density():
    draws, points = THREE.sample(40_000, 11), grid(64, 2).reshape(-1, 2)
    mass = np.exp(THREE.logpdf(points)) * (2 * np.pi / 64) ** 2
    waves = np.array([[1, 0], [0, 1], [1, 1], [1, -1]]).T
    expected = mass @ np.exp(1j * points @ waves)
    assert_allclose(np.exp(1j * draws[:20_000] @ waves).mean(axis=0), expected, atol=0.02)
    assert THREE.sample(0).shape == (0, 2)


def test_mistakes_are_named():
    with pytest.raises(UserError, match="n_components"):
        VonMisesMixture.fit([1, 2, 3], 0)
    with pytest.raises(UserError, match="up to 200 angles"):
        VonMisesMixture.fit(np.zeros((2, 500)))
    with pytest.raises(UserError, match="sum to 1"):
        VonMisesMixture([1, 1, 1], THREE.mu, THREE.kappa, THREE.lam)
    with pytest.raises(UserError, match="the model has 2 angles"):
        THREE.logpdf([1, 2, 3])


def test_intervals_of_kappa_cover_with_few_clusters():
    truth, covered = THREE.components[0], []
    clusters = np.repeat(range(12), 4)
    for seed in range(120):
        fit = VonMisesMixture.fit(truth.sample(12, seed)[clusters], 1, clusters=clusters)
        low, high = fit.interval("kappa")
        covered.append((low < truth.kappa) & (truth.kappa < high))
    assert 0.9 <= np.mean(covered) <= 0.98


def test_samples_that_cannot_fix_the_parameters_are_not_ok():
    theta = THREE.components[0].sample(60, 0)
    apart = np.where(np.eye(2, dtype=bool)[np.arange(60) % 2], np.nan, theta)
    three = np.repeat(range(3), 20)
    for sample, size, clusters, status in [
        (theta[:, [0, 0]], 1, None, "collinear angles"),
        (apart, 1, None, "too few observations"),
        (theta[three, 0], 3, None, "too few observations"),
        (theta[three], 1, three, "some components not identified"),
    ]:
        fit = VonMisesMixture.fit(sample, size, clusters=clusters)
        assert fit.status == status and np.isinf(fit.se.kappa).all()
