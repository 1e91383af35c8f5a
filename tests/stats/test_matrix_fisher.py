import mpmath
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.special import i0, logsumexp

from proteinang.errors import UserError
from proteinang.geometry.euler import rotation_from_standard_euler
from proteinang.geometry.rotations import proper_svd, uniform_rotations
from proteinang.stats.matrix_fisher import normalizer, sampling
from proteinang.stats.matrix_fisher.model import MatrixFisher


def tilted(singular_values):
    u, v = uniform_rotations(2, len(singular_values), rng=1)
    return u @ np.diag(singular_values) @ v


@pytest.fixture(scope="module")
def haar_rule():
    """Nodes and weights of a product rule in the standard Euler angles."""
    cosine, weights = np.polynomial.legendre.leggauss(40)
    turn = np.arange(48) * 2 * np.pi / 48
    angles = np.stack(np.meshgrid(np.arccos(cosine), turn, turn, indexing="ij"), axis=-1)
    return rotation_from_standard_euler(angles.reshape(-1, 3)), np.repeat(
        weights / 2, 48**2
    ) / 48**2


MODERATE = [(0, 0, 0), (1, 0.5, 0.2), (6, 3, -2), (4, 4, -4), (8, 0, 0), (5, 5, 5)]


@pytest.mark.parametrize("s", MODERATE)
def test_density_integrates_to_one_and_draws_follow_it(s, haar_rule):
    nodes, weights = haar_rule
    model = MatrixFisher(tilted(s))
    mass = weights * np.exp(model.logpdf(nodes))
    assert mass.sum() == pytest.approx(1, abs=1e-10)
    draws, nodes = model.sample(40_000, rng=0).reshape(-1, 9), nodes.reshape(-1, 9)
    assert draws.mean(axis=0) == pytest.approx(mass @ nodes, abs=0.012)
    assert draws.T @ draws / len(draws) == pytest.approx((nodes.T * mass) @ nodes, abs=0.012)


@pytest.mark.parametrize(
    "s", [(1e5, 1e5, 1e5), (1e5, 3e4, -2e4), (1e5, 1e5, -1e5), (1e5, 2, -1), (300, 300, -299)]
)
def test_normaliser_at_high_concentration_agrees_with_mpmath(s):
    # The same constant with the axes in another order, where nothing is scaled.
    c, a, b = map(mpmath.mpf, s)
    ends = [1 - mpmath.mpf(10) ** -k for k in range(1, 8)]

    def integrand(u):
        bessels = mpmath.besseli(0, (a - b) * (1 - u) / 2) * mpmath.besseli(
            0, (a + b) * (1 + u) / 2
        )
        return bessels * mpmath.exp(c * u - sum(s)) / 2

    expected = mpmath.log(mpmath.quad(integrand, [-1, *(-u for u in ends[::-1]), 0, *ends, 1]))
    assert MatrixFisher(tilted(s)).log_normalizer() - sum(s) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("s", [(1e5, 1e5, 1e5), (1e5, 1e5, -1e5), (1e5, 3, -1), (40, 9, -8)])
@pytest.mark.parametrize("sampler", [sampling._by_rejection, sampling._by_planes])
def test_both_samplers_match_the_exact_moments(s, sampler):
    s = np.array(s, float)
    draws = sampler(np.tile(s, (8000, 1)), np.random.default_rng(2))
    turns = 2 * Rotation.from_matrix(draws).as_quat()[:, :3] ** 2
    mean, covariance = normalizer.moments(normalizer.precisions(s))
    assert turns.mean(axis=0) == pytest.approx(mean, rel=0.06)
    assert turns.var(axis=0) == pytest.approx(np.diag(covariance), rel=0.15)


@pytest.mark.parametrize("s", [(0, 0, 0, 0), (2, 1, 1, -0.5), (1.5, 1, 1, 0.5, 0)])
def test_higher_dimensions_agree_with_importance_sampling(s):
    f = tilted(s)
    uniform = uniform_rotations(60_000, len(s), rng=3)
    exponent = np.einsum("nij,ij->n", uniform, f)
    expected = np.tensordot(np.exp(exponent - logsumexp(exponent)), uniform, 1)
    assert MatrixFisher(f).sample(5000, rng=4).mean(axis=0) == pytest.approx(expected, abs=0.035)


def test_a_ridge_of_modes_is_covered_evenly():
    # The modes are 2vvᵀ − I for every unit vector v.
    draws = MatrixFisher(-1e5 * np.eye(5)).sample(3000, rng=0)
    assert draws.mean(axis=0) == pytest.approx(-0.6 * np.eye(5), abs=0.03)


def test_the_plane_is_von_mises():
    model = MatrixFisher([[2.0, -1.0], [3.0, 1.0]])
    assert model.log_normalizer() == pytest.approx(np.log(i0(5)))
    fit = MatrixFisher.fit(model.sample(20_000, rng=0))
    assert fit.status == "ok"
    assert pytest.approx(np.array([[1.5, -2], [2, 1.5]]), abs=0.06) == fit.model.F


@pytest.mark.parametrize("method", ["sme", "mle"])
@pytest.mark.parametrize("s", [*MODERATE, (1e5, 6e4, 4e4), (1e5, 8e4, -5e4), (1e5, 3, 1)])
def test_fits_recover_f_within_their_errors(s, method):
    f = tilted(s)
    fit = MatrixFisher.fit(MatrixFisher(f).sample(5000, rng=5), method=method)
    assert fit.status == "ok"
    assert (np.abs(fit.model.F - f) < 4 * fit.se.F).all()
    assert fit.se.F.max() < 0.05 * (1 + s[0])


@pytest.mark.parametrize("s", [(6, 4, 2, -1), (1e5, 8e4, 5e4, 4e4, -2e4)])
def test_score_matching_in_higher_dimensions(s):
    f = tilted(s)
    fit = MatrixFisher.fit(MatrixFisher(f).sample(3000, rng=6))
    assert (np.abs(fit.model.F - f) < 4 * fit.se.F).all()
    assert proper_svd(fit.model.F)[1] == pytest.approx(s, abs=0.08 * s[0])


@pytest.mark.parametrize("method", ["sme", "mle"])
def test_errors_match_the_scatter_of_repeated_fits(method):
    samples = MatrixFisher(tilted((9, 4, -2))).sample(200 * 300, rng=7).reshape(200, 300, 3, 3)
    fits = [MatrixFisher.fit(sample, method=method) for sample in samples]
    scatter = np.std([fit.model.F for fit in fits], axis=0)
    assert np.mean([fit.se.F for fit in fits], axis=0) == pytest.approx(scatter, rel=0.17)


def test_the_likelihood_fit_reproduces_the_mean(haar_rule):
    nodes, weights = haar_rule
    sample = MatrixFisher(tilted((3, 2, -1))).sample(30, rng=8)
    mass = weights * np.exp(MatrixFisher.fit(sample, method="mle").model.logpdf(nodes))
    assert np.tensordot(mass, nodes, 1) == pytest.approx(sample.mean(axis=0), abs=1e-8)


@pytest.mark.parametrize("method", ["sme", "mle"])
def test_copies_add_nothing_and_rounding_is_not_spread(method):
    sample = MatrixFisher(tilted((1e5, 9e4, 8e4))).sample(200, rng=9)
    plain = MatrixFisher.fit(sample, method=method)
    copied = MatrixFisher.fit(
        np.repeat(sample, 3, axis=0), method=method, clusters=np.repeat(np.arange(200), 3)
    )
    assert pytest.approx(plain.se.F, rel=1e-4) == copied.se.F
    rounded = MatrixFisher.fit(sample.round(5), method=method)
    assert pytest.approx(plain.model.F, abs=200) == rounded.model.F


@pytest.mark.parametrize("method", ["sme", "mle"])
def test_degenerate_samples_are_named(method):
    few = uniform_rotations(3, rng=0)
    for sample, status in [(few, "too few observations"), (few[[0] * 9], "identical observations")]:
        fit = MatrixFisher.fit(sample, method=method)
        assert fit.status == status
        assert np.isfinite(fit.model.F).all()
        assert np.isinf(fit.se.F).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MatrixFisher(np.ones((2, 3))), "shape"),
        (lambda: MatrixFisher(np.full((3, 3), np.nan)), "finite"),
        (lambda: MatrixFisher(np.eye(3)).logpdf(-np.eye(3)), "reflections"),
        (lambda: MatrixFisher(np.eye(4)).logpdf(np.eye(4)), "SO.4"),
        (lambda: MatrixFisher.fit(2 * uniform_rotations(9, rng=0)), "orthogonal"),
        (lambda: MatrixFisher.fit(np.empty((0, 3, 3))), "no rotations"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(UserError, match=message):
        call()
