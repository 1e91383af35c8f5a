import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, vonmises_fisher

from proteinang.errors import UserError
from proteinang.stats import (
    Bingham,
    FisherBingham,
    MultivariateVonMises,
    Normal,
    VonMisesFisher,
    bingham_sme,
    fisher_bingham_sme,
    von_mises_fisher_sme,
)

A = np.array([[3, 1, -2], [1, -4, 0.5], [-2, 0.5, 1]])
MU = np.array([0.6, 0, -0.8])


def sphere_grid(count=200):
    heights, weights = np.polynomial.legendre.leggauss(count)
    z, turn = np.meshgrid(heights, np.arange(2 * count) * np.pi / count)
    x = np.stack([np.sqrt(1 - z**2) * np.cos(turn), np.sqrt(1 - z**2) * np.sin(turn), z], axis=-1)
    return x.reshape(-1, 3), np.tile(weights, 2 * count) * np.pi / count


@pytest.mark.parametrize("q", [2, 3, 4, 50])
@pytest.mark.parametrize("kappa", [1e-3, 2, 300, 1e5])
def test_von_mises_fisher_density_agrees_with_scipy(q, kappa):
    theirs = vonmises_fisher(np.ones(q) / np.sqrt(q), kappa)
    x = theirs.rvs(5, random_state=0)
    assert_allclose(VonMisesFisher(theirs.mu, kappa).logpdf(x), theirs.logpdf(x), atol=1e-7)


@pytest.mark.parametrize("kappa", [-1e5, -30, 0, 4, 1e5])
def test_watson_normaliser_is_kummers_function(kappa):
    expected = mpmath.log(4 * mpmath.pi * mpmath.hyp1f1(0.5, 1.5, kappa))
    assert Bingham(kappa * np.outer(MU, MU)).log_normalizer() == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(("kappa", "scale"), [(0, 1), (5, 1), (200, 1), (3, 40), (300, 40)])
def test_normaliser_and_draws_agree_with_quadrature(kappa, scale):
    model, (x, area) = FisherBingham(MU, kappa, scale * A), sphere_grid()
    exponent = kappa * x @ MU + scale * ((x @ A) * x).sum(axis=1)
    assert model.log_normalizer() == pytest.approx(logsumexp(exponent, b=area), abs=1e-8)
    mass, draws = area * np.exp(model.logpdf(x)), model.sample(20_000, 0)
    assert (np.abs(draws.mean(axis=0) - mass @ x) < 4 * draws.std(axis=0) / 141).all()
    products = draws[:, :, None] * draws[:, None]
    assert (np.abs(products.mean(axis=0) - (x.T * mass) @ x) < 4 * products.std(axis=0) / 141).all()


@pytest.mark.parametrize(
    "truth",
    [
        VonMisesFisher(MU, 1.5),
        VonMisesFisher(np.full(4, 0.5), 1e5),
        Bingham(A),
        Bingham(1e4 * A),
        FisherBingham(MU, 4, A / 2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_errors_match_the_scatter_of_estimates_about_the_truth(truth):
    fits = [type(truth).fit(x) for x in truth.sample(150 * 800, 1).reshape(150, 800, -1)]
    assert {fit.status for fit in fits} == {"ok"}
    for name in fits[0].se:
        z = [(getattr(fit.model, name) - getattr(truth, name)) / fit.se[name] for fit in fits]
        assert np.abs(np.mean(z, axis=0)).max() < 0.4
        assert_allclose(np.std(z, axis=0), 1, atol=0.25)


def test_on_the_circle_it_is_the_von_mises_sme():
    theta = np.random.default_rng(2).vonmises(1, 2, 100)
    fit = VonMisesFisher.fit(np.c_[np.cos(theta), np.sin(theta)])
    assert fit.model.kappa == pytest.approx(MultivariateVonMises.fit(theta).model.kappa[0])


def test_batches_with_weights_equal_single_fits():
    x = FisherBingham(MU, 4, A).sample(6 * 50, 3).reshape(2, 3, 50, 3)
    counts = np.random.default_rng(3).integers(3, size=(2, 3, 50))
    repeated = np.repeat(x[1, 2], counts[1, 2], axis=0)
    assert_allclose(
        von_mises_fisher_sme(x, counts)[1][1, 2], VonMisesFisher.fit(repeated).model.kappa
    )
    assert_allclose(bingham_sme(x, counts)[1, 2], Bingham.fit(repeated).model.A)
    assert_allclose(fisher_bingham_sme(x, counts)[1][1, 2], FisherBingham.fit(repeated).model.A)


@pytest.mark.parametrize("family", [VonMisesFisher, Bingham, FisherBingham])
def test_degenerate_directions_get_a_status(family):
    uniform = VonMisesFisher(MU, 0).sample(500, 4)
    cases = {"too few observations": [MU], "identical observations": [MU] * 9, "uniform": uniform}
    for status, x in cases.items():
        fit = family.fit(x)
        assert fit.status == status
        assert np.isfinite(fit.model.logpdf(x)).all()
        assert not any(np.isnan(se).any() for se in fit.se.values())
    with pytest.raises(UserError, match="length 2"):
        family.fit(2 * uniform)


@pytest.mark.parametrize("p", [1, 2, 5])
def test_the_normal_sme_is_the_mle(p):
    rng = np.random.default_rng(p)
    x, weights = 1e4 + rng.gamma(2, size=(60, p)) @ rng.normal(size=(p, p)), rng.random(60)
    model = Normal.fit(x, weights).model
    cov = np.atleast_2d(np.cov(x.T, aweights=weights, bias=True))
    assert_allclose(model.mu, np.average(x, axis=0, weights=weights), rtol=1e-12)
    assert_allclose(model.cov, cov, rtol=1e-7)
    assert_allclose(model.logpdf(x), multivariate_normal(model.mu, cov).logpdf(x), rtol=1e-6)
    assert_allclose(Normal.fit(x).se.mu, x.std(axis=0, ddof=1) / np.sqrt(60), rtol=1e-3)


def test_degenerate_normal_samples_get_a_status():
    assert Normal.fit([[1, 2]]).status == "too few observations"
    assert Normal.fit(np.zeros((5, 2))).status == "identical observations"
    assert Normal.fit(np.outer(range(9), [1, 2])).status == "collinear angles"
