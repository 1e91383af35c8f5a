import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import i0e, ive, logsumexp

from proteinang.errors import UserError
from proteinang.stats import (
    CosineVonMises,
    FullBivariateVonMises,
    MultivariateVonMises,
    VonMisesConjugate,
    WrappedNormal,
    credible_interval,
    credible_region,
    mean_posterior,
    wishart_posterior,
    wrap,
)

FULL = FullBivariateVonMises([1, -2], [2, 1.5], [[0.8, -1], [0.4, 1.2]])
COSINE = CosineVonMises([3, 0.5], [4, 2], -1)
SINE = MultivariateVonMises([0.5, -1], [3, 5], 2.5)
THREE = MultivariateVonMises([3, 0, -1], [6, 9, 4], [[0, 4, -2], [4, 0, 1], [-2, 1, 0]])


def grid(count, p):
    axis = np.arange(count) * 2 * np.pi / count
    points = np.stack(np.meshgrid(*[axis] * p, indexing="ij"), axis=-1)
    return points.reshape(-1, p), (2 * np.pi / count) ** p


def waves(theta):
    return np.exp(1j * np.c_[theta, theta[:, 0] + theta[:, -1], theta[:, 0] - theta[:, -1]])


@pytest.mark.parametrize(
    ("k1", "k2", "lam", "log_z"),
    [(1, 1, 5, 6.265229), (50, 50, 100, 122.966394), (5000, 5000, 4000, 9993.830910)],
)
def test_the_full_model_contains_the_sine_model(k1, k2, lam, log_z):
    model = FullBivariateVonMises([0, 1], [k1, k2], [[0, 0], [0, lam]])
    assert model.log_normalizer() == pytest.approx(log_z, abs=1e-6)


@pytest.mark.parametrize("scale", [0, 1, 40])
def test_full_density_marginal_and_draws_agree_with_a_grid(scale):
    model = FullBivariateVonMises(FULL.mu, scale * FULL.kappa, scale * FULL.A)
    points, cell = grid(256, 2)
    (c1, c2), (s1, s2) = np.cos(points - model.mu).T, np.sin(points - model.mu).T
    exponent = scale * (2 * c1 + 1.5 * c2 + 0.8 * c1 * c2 - c1 * s2 + 0.4 * s1 * c2 + 1.2 * s1 * s2)
    expected = exponent - logsumexp(exponent, b=cell)
    assert_allclose(model.logpdf(points), expected, atol=1e-9)
    marginal = logsumexp(expected.reshape(256, 256)[:, 170], b=np.sqrt(cell))
    assert model.logpdf([np.nan, points[170, 1]]) == pytest.approx(marginal)
    drawn = waves(model.sample(40_000, 0))
    error = np.abs(drawn.mean(axis=0) - cell * np.exp(expected) @ waves(points))
    assert (error < 4 * drawn.std(axis=0) / 200).all()


def test_cosine_normaliser_is_its_bessel_series():
    order = np.arange(-3000, 3001)
    for k1, k2, k3 in [(4, 2, -1), (1e5, 2e4, 5e4)]:
        series = (ive(order, k1) * ive(order, k2) * ive(order, k3)).sum()
        expected = np.log(4 * np.pi**2 * series) + k1 + k2 + abs(k3)
        assert CosineVonMises([0, 0], [k1, k2], k3).log_normalizer() == pytest.approx(
            expected, abs=1e-7
        )


@pytest.mark.parametrize("truth", [FULL, COSINE, CosineVonMises([0, 1], [1e5, 2e4], 5e4)])
def test_errors_match_the_scatter_of_estimates_about_the_truth(truth):
    fits = [type(truth).fit(x) for x in truth.sample(120 * 2000, 1).reshape(120, 2000, 2)]
    assert {fit.status for fit in fits} == {"ok"}
    for name in fits[0].se:
        z = [(getattr(fit.model, name) - getattr(truth, name)) / fit.se[name] for fit in fits]
        assert np.abs(np.mean(z, axis=0)).max() < 0.45
        assert_allclose(np.std(z, axis=0), 1, atol=0.25)


def test_clusters_and_the_prior():
    theta = COSINE.sample(100, 2)
    copies = CosineVonMises.fit(np.tile(theta, (4, 1)), clusters=np.tile(range(100), 4))
    assert_allclose(copies.se.kappa, CosineVonMises.fit(theta).se.kappa)
    cov = [[0.3, 0.1], [0.1, 0.2]]
    large = CosineVonMises.fit(WrappedNormal([0, 0], cov).sample(200_000, 2)).model
    prior = CosineVonMises.fit([[1.0, 1.0]], prior_cov=cov, prior_weight=1e6).model
    assert_allclose([*prior.kappa, prior.kappa3], [*large.kappa, large.kappa3], rtol=0.03)


@pytest.mark.parametrize("family", [CosineVonMises, FullBivariateVonMises])
def test_degenerate_pairs_get_a_status(family):
    cases = {"too few observations": [[1, 2]], "identical observations": np.ones((9, 2))}
    for status, theta in (cases | {"uniform": grid(9, 2)[0]}).items():
        fit = family.fit(theta)
        assert fit.status == status
        assert np.isfinite(fit.model.logpdf(theta)).all()
        assert not any(np.isnan(se).any() for se in fit.se.values())


@pytest.mark.parametrize(
    ("model", "prior"),
    [
        (MultivariateVonMises(1, 2), MultivariateVonMises(-1, 3)),
        (SINE, MultivariateVonMises([0, 1], [1, 2], -1)),
        (COSINE, CosineVonMises([2, 1], [1, 1], 2)),
        (FULL, SINE),
        (THREE, MultivariateVonMises([0, 1, 2], [1, 1, 1])),
    ],
)
def test_mean_posterior_is_prior_times_likelihood(model, prior):
    theta, p = model.sample(3, 3), len(model.mu)
    means, cell = grid(48, p)
    product = prior.logpdf(means) + sum(model.logpdf(row - means + model.mu) for row in theta)
    expected = product - logsumexp(product, b=cell)
    posterior = mean_posterior(theta[1:], model, prior=mean_posterior(theta[:1], model, prior))
    difference = posterior.logpdf(means) - expected
    assert np.ptp(difference) < 1e-8
    assert abs(difference[0]) < (1e-8 if p < 3 else 0.2)
    drawn = waves(posterior.sample(4000, 3)).mean(axis=0)
    assert_allclose(drawn, cell * np.exp(expected) @ waves(means), atol=0.03)
    inside = credible_region(posterior, 0.9).contains(means)
    assert cell * np.exp(expected[inside]).sum() == pytest.approx(0.9, abs=0.04)


def test_a_cosine_posterior_has_six_parameters():
    A = mean_posterior(COSINE.sample(5, 4), COSINE, CosineVonMises([2, 1], [1, 1], 2)).A
    assert_allclose([A[0, 0], A[0, 1]], [A[1, 1], -A[1, 0]])


@pytest.mark.parametrize("p", [1, 2, 7])
def test_concentrated_posteriors_reach_the_normal_limit(p):
    model = MultivariateVonMises(np.full(p, np.pi), np.full(p, 1e5), 9e4 / p * (1 - np.eye(p)))
    theta = model.sample(1000, 5)
    draws = wrap(mean_posterior(theta, model).sample(4000, 5) - np.pi)
    cov = np.linalg.inv(1000 * (np.diag(model.kappa) - model.lam))
    assert_allclose(draws.mean(axis=0), wrap(theta - np.pi).mean(axis=0), atol=1.5e-5)
    assert_allclose(np.cov(draws.T), cov.squeeze(), atol=0.1 * cov.max())


def test_credible_interval_of_one_mean_is_the_von_mises_quantile():
    posterior = mean_posterior([3.0, 3.3, np.nan, 3.1], MultivariateVonMises(0, 2))
    expected = stats.vonmises(posterior.kappa[0], posterior.mu[0]).interval(0.9)
    assert_allclose(np.ravel(credible_interval(posterior, 0.9)), expected, atol=0.02)


def test_joint_posterior_agrees_with_a_grid():
    theta = np.random.default_rng(6).vonmises(3, 2, 12)
    posterior = VonMisesConjugate(2, 1, 1.5).update(theta[:5]).update(theta[5:])
    mu, kappa = np.meshgrid(grid(128, 1)[0], (np.arange(3000) + 0.5) / 200)
    product = kappa * 1.5 * np.cos(mu - 1) - 2 * (np.log(i0e(kappa)) + kappa)
    product += sum(stats.vonmises.logpdf(angle, kappa, mu) for angle in theta)
    expected = product - logsumexp(product, b=2 * np.pi / 128 / 200)
    points = np.stack([mu, kappa], axis=-1)
    assert_allclose(posterior.logpdf(points), expected, atol=1e-4)
    mass = np.exp(expected - logsumexp(expected))
    limits = np.interp([0.025, 0.975], mass.sum(axis=1).cumsum(), kappa[:, 0] + 0.0025)
    assert_allclose(posterior.interval("kappa"), limits, rtol=1e-3)
    lower, upper = posterior.interval("mu")
    assert mass[(mu - lower) % (2 * np.pi) < upper - lower].sum() == pytest.approx(0.95, abs=0.01)
    assert mass[credible_region(posterior).contains(points)].sum() == pytest.approx(0.95, abs=0.01)


def test_joint_posterior_at_high_concentration_and_without_spread():
    theta = np.random.default_rng(7).vonmises(0, 1e5, 40)
    limit = stats.gamma(41 / 2, scale=1 / (40 - abs(np.exp(1j * theta).sum())))
    assert_allclose(
        VonMisesConjugate().update(theta).interval("kappa"), limit.interval(0.95), rtol=1e-3
    )
    assert VonMisesConjugate().update([1.0]).status == "too few observations"
    identical = VonMisesConjugate().update(np.ones(9))
    assert identical.status == "identical observations"
    assert np.isfinite(identical.sample(5, 0)).all()


def test_wishart_posterior_agrees_with_weighted_draws_from_the_prior():
    rng, scale = np.random.default_rng(8), np.array([[0.8, -0.2], [-0.2, 0.6]])
    theta, count = SINE.sample(6, rng), 60_000
    precision = stats.wishart(4, scale).rvs(count, rng)
    mu, kappa, lam = (
        rng.vonmises(SINE.mu, 4, (count, 2)),
        precision.diagonal(0, 1, 2),
        -precision[:, 0, 1],
    )
    t = grid(48, 1)[0]
    radius = np.hypot(kappa[:, 1], lam * np.sin(t))
    log_z = logsumexp(kappa[:, 0] * np.cos(t) + radius + np.log(i0e(radius)), axis=0)
    delta = theta[:, None] - mu
    log_weights = (
        (kappa * np.cos(delta)).sum(axis=2) + lam * np.sin(delta).prod(axis=2) - log_z
    ).sum(axis=0)
    weights = np.exp(log_weights - logsumexp(log_weights))

    draws = wishart_posterior(theta, 4, scale, MultivariateVonMises(SINE.mu, [4, 4]), n_draws=4000)
    assert draws.status == "ok"
    for ours, theirs in [(draws.kappa, kappa), (draws.lam[:, 0, 1], lam), (draws.mu, mu)]:
        mean = weights @ theirs
        spread = np.sqrt(weights @ (theirs - mean) ** 2)
        assert (np.abs(ours.mean(axis=0) - mean) < 0.1 * spread).all()
        assert_allclose(ours.std(axis=0), spread, rtol=0.1)


def test_wishart_posterior_of_concentrated_angles_is_the_normal_wishart():
    model = MultivariateVonMises(THREE.mu, 1e4 * THREE.kappa, 1e4 * THREE.lam)
    theta, scale = model.sample(25, 9), 2e4 * np.eye(3)
    draws = wishart_posterior(theta, 5, scale)
    expected = stats.wishart(5 + 24, np.linalg.inv(np.linalg.inv(scale) + 24 * np.cov(theta.T)))
    assert draws.status == "ok"
    assert_allclose(draws.kappa.mean(axis=0), expected.mean().diagonal(), rtol=0.03)
    first = stats.gamma(29 / 2, scale=2 * expected.scale[0, 0]).interval(0.9)
    assert_allclose(np.array(draws.interval("kappa", 0.9))[:, 0], first, rtol=0.06)


def test_mistakes_are_named():
    with pytest.raises(UserError, match="only some angles"):
        mean_posterior([[1, np.nan]], SINE)
    with pytest.raises(UserError, match="prior has 3 angles"):
        mean_posterior([[1, 2]], SINE, THREE)
    with pytest.raises(UserError, match="dof above 1"):
        wishart_posterior([[1, 2]], 1, np.eye(2))
    with pytest.raises(UserError, match="two angles"):
        CosineVonMises.fit(np.ones((4, 3)))
