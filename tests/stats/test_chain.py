"""The density over whole chains, against quadrature and against its own draws."""

import numpy as np
import pytest
from scipy import stats

from proteinang.stats.angles import TURN, wrap
from proteinang.stats.chain.angle_law import peak_density
from proteinang.stats.chain.model import ChainModel
from proteinang.stats.chain.prediction import Coefficients
from proteinang.stats.chain.relatives import AlignedChains, Sequences, nearest_relatives


def random_model(theta, seed=0, log_width=0.0):
    """No coefficient is 0, so that every feature is in play."""
    rng, (m, columns, p) = np.random.default_rng(seed), theta.shape
    plain = Coefficients.plain(p, 1)
    plain.outputs[:, 0, 0] = log_width
    noisy = Coefficients(*(each + rng.normal(0, 0.04, each.shape).astype("f4") for each in plain))
    previous = np.tile(np.arange(columns) - 1, (m, 1))
    kind = rng.integers(0, 2, (m, columns))
    known = AlignedChains(theta, kind, previous, rng.uniform(0.5, 1, m), np.arange(m))
    return ChainModel(known, np.array([[0.0], [1.0]]), noisy)


def copies(columns, n, unit=-1):
    column = np.tile(columns, (n, 1))
    linked = np.tile(np.arange(len(columns)) > 0, (n, 1))
    return Sequences(column, np.zeros_like(column), linked, np.full(n, unit))


def on_grid(model, columns, free, size):
    """The joint probability of each cell of a grid over the `free` angles; others are missing."""
    axis = (np.arange(size) + 0.5) * TURN / size - np.pi
    points = np.stack(np.meshgrid(*[axis] * len(free), indexing="ij"), -1).reshape(-1, len(free))
    theta = np.full((len(points), len(columns), model.known.theta.shape[2]), np.nan)
    theta[(slice(None), *np.transpose(free))] = points
    uniform = -np.log(TURN) * np.isfinite(theta).sum(axis=2)
    rows = model.score(copies(columns, len(theta)), theta).with_fallback(uniform, 2)
    return np.exp(rows.sum(axis=1)).reshape([size] * len(free)) * (TURN / size) ** len(free)


def test_a_peak_is_students_t_in_the_half_angle_tangent():
    edges = np.linspace(-3, 3, 20_001)
    expected = np.diff(stats.t.cdf(2 * np.tan(edges / 2), 5, scale=0.3)) / np.diff(edges)
    found = peak_density((edges[1:] + edges[:-1]) / 2, np.array(0.3))
    np.testing.assert_allclose(found, expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("columns", "free"),
    [
        ([0, 1], [(0, 0), (0, 1), (1, 0)]),
        ([0, 2], [(0, 1), (1, 0), (1, 1)]),  # a deletion, and an angle that no relative has
        ([0, -1, 1], [(0, 1), (1, 0), (2, 1)]),  # an insertion
    ],
)
def test_the_joint_density_integrates_to_one(columns, free):
    theta = np.random.default_rng(1).vonmises(1, 2, (4, 3, 2))
    theta[0, 1], theta[:, 2, 0] = np.nan, np.nan
    model = random_model(theta, log_width=2)
    assert on_grid(model, columns, free, 24).sum() == pytest.approx(1, abs=0.004)


def test_draws_follow_the_density():
    theta = np.array([[-1, 2], [-1.2, 2.2], [2, -1], [2.3, -0.5]])[..., None]
    model, n, rng = random_model(theta, log_width=1), 20_000, np.random.default_rng(0)
    model.coefficients.weights[:, 0, -5], model.coefficients.slopes[:, 0, 0] = -3, -0.5
    expected = on_grid(model, [0, 1], [(0, 0), (1, 0)], 96).reshape(8, 12, 8, 12).sum(axis=(1, 3))
    drawn = model.sample(copies([0, 1], 1), rng.uniform(-np.pi, np.pi, (n, 2, 1)), 2, rng)
    counts = np.histogram2d(*drawn.theta[..., 0].T, 8, [[-np.pi, np.pi]] * 2)[0]
    assert stats.chisquare(counts.ravel(), n * expected.ravel() / expected.sum()).pvalue > 0.001
    assert stats.chi2_contingency(counts).pvalue < 1e-10


def test_a_chain_does_not_depend_on_padding_or_on_its_own_unit():
    rng = np.random.default_rng(2)
    model = random_model(rng.vonmises(0, 5, (6, 12, 2)))
    theta, new = model.known.theta[:1], copies(np.arange(12), 1, unit=0)
    found = model.score(new, theta).log_density
    others = ChainModel(
        AlignedChains(*(each[1:] for each in model.known)), model.traits, model.coefficients
    )
    np.testing.assert_allclose(others.score(new, theta).log_density, found, atol=1e-4)
    more = [(0, 0), (0, 5)]
    padded = Sequences(
        *(np.pad(each, more, constant_values=-1) for each in new[:2]),
        np.pad(new.linked, more),
        new.unit,
    )
    longer = model.score(padded, np.pad(theta, [*more, (0, 0)], constant_values=np.nan))
    np.testing.assert_allclose(longer.log_density[:, :12], found, atol=1e-4)
    turned = model.score(new, wrap(theta) + TURN).log_density
    np.testing.assert_allclose(turned, found, atol=1e-3)


def test_the_most_similar_sequences_are_consulted():
    known = random_model(np.zeros((300, 40, 1))).known
    new = copies(np.arange(40), 1, unit=7)._replace(kind=known.kind[[7]])
    known.kind[250] = known.kind[7]
    chosen = nearest_relatives(known, new)[0]
    shared = (known.kind == known.kind[7]).sum(axis=1)
    assert chosen[0] == 250 and 7 not in chosen
    assert shared[chosen].min() >= np.delete(shared, [7, *chosen]).max()
