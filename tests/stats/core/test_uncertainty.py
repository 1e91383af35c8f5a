from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.studies import coverage as study
from proteinang.stats import (
    MultivariateVonMises,
    StreamingVonMises,
    WrappedNormal,
    autocorrelation_time,
    sma,
    wrap,
)
from proteinang.stats.uncertainty import cluster_covariance, jackknife_se

FITS = {
    **{m: partial(MultivariateVonMises.fit, method=m) for m in ("sme", "mle", "composite")},
    "prior": partial(MultivariateVonMises.fit, prior_cov=0.1),
    "stream": lambda x: StreamingVonMises(x.shape[1]).update(x).fit(),
    "normal moments": WrappedNormal.fit,
    "normal mle": partial(WrappedNormal.fit, method="mle"),
}
SPREAD = np.random.default_rng(0).normal(1, 0.3, 80)
CIRCLE = np.arange(12) * np.pi / 6


def assert_no_nan(found):
    for name in found.se:
        assert np.isfinite(getattr(found.model, name)).all()
        assert not np.isnan(found.interval(name)).any()
    assert np.isfinite(found.model.logpdf(found.model.mu))


def test_wrap_keeps_pi_and_moves_minus_pi():
    np.testing.assert_array_equal(wrap([np.pi, -np.pi, 1e-300, -3]), [np.pi, np.pi, 1e-300, -3])
    assert wrap(7) == pytest.approx(7 - 2 * np.pi)


def test_errors_of_a_mean_are_the_textbook_ones():
    expected = SPREAD.std(ddof=1) / np.sqrt(80)
    assert jackknife_se((SPREAD.sum() - SPREAD) / 79) == pytest.approx(expected)
    cov, dof = cluster_covariance(np.tile(SPREAD, 3)[:, None] / 240, list(map(str, range(80))) * 3)
    assert (np.sqrt(cov.item()), dof) == pytest.approx((expected, 79))


def test_autocorrelation_time_of_an_autoregression():
    series = np.sin(study.frames(200_000, 10, np.random.default_rng(0))[0] - study.NORMAL.mu)
    series[::50] = np.nan
    np.testing.assert_allclose(autocorrelation_time(series), 1 / np.tanh(0.05), rtol=0.1)
    np.testing.assert_array_equal(autocorrelation_time(np.ones((50, 2))), 1)


@pytest.mark.parametrize(
    "simulate", [partial(study.entries, 10, 4, 0.8), partial(study.frames, 1000, 8)]
)
def test_intervals_cover_where_naive_ones_do_not(simulate):
    truth = sma(study.NORMAL)
    given, covered = study.coverage(simulate, MultivariateVonMises.fit, truth, 120)
    assert given > 0.9 and 0.9 <= covered.mean() <= 0.98
    assert study.coverage(simulate, study.ignoring_dependence, truth, 25)[1].mean() < 0.85


def test_a_short_run_or_one_cluster_gets_no_interval():
    theta, _ = study.frames(100, 20, np.random.default_rng(0))
    for fit in MultivariateVonMises.fit, WrappedNormal.fit:
        short, single = fit(theta, time_series=True), fit(theta, clusters=["1ABC"] * 100)
        assert (short.status, single.status) == ("run too short", "too few observations")
        assert np.isinf([short.se.mu, single.se["mu"]]).all()


def test_replicas_are_blocked_apart_in_any_interleaving():
    theta, _ = study.frames(4000, 5, np.random.default_rng(0))
    replicas, mixed = np.arange(4000) // 2000, np.arange(4000).reshape(2, -1).T.ravel()
    first = MultivariateVonMises.fit(theta, clusters=replicas, time_series=True)
    second = MultivariateVonMises.fit(theta[mixed], clusters=replicas[mixed], time_series=True)
    np.testing.assert_allclose(first.se.kappa, second.se.kappa, rtol=1e-5)
    assert 50 < first.dof < 110


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
@pytest.mark.parametrize(
    ("theta", "status"),
    [
        (np.empty((0, 2)), "too few observations"),
        ([[1, 2]], "too few observations"),
        (np.c_[SPREAD, np.nan * SPREAD], "too few observations"),
        ([[1, 2]] * 30, "identical observations"),
        (np.c_[SPREAD, 0 * SPREAD], "identical observations"),
        (np.c_[np.repeat(CIRCLE, 12), np.tile(CIRCLE, 12)], "uniform"),
        (CIRCLE[:, None], "uniform"),
        (np.random.default_rng(0).uniform(-np.pi, np.pi, (300, 3)), "uniform"),
    ],
    ids=["none", "one", "unobserved", "identical", "constant", "grid", "circle", "random"],
)
def test_degenerate_samples_get_a_status(fit, theta, status):
    found = fit(np.array(theta, dtype=float))
    assert found.status == status
    assert_no_nan(found)


def test_a_repeated_column_is_collinear():
    found = MultivariateVonMises.fit(np.c_[SPREAD, 1 - SPREAD])
    assert found.status == "collinear angles"
    np.testing.assert_allclose(found.model.kappa, 1 / SPREAD.var(), rtol=0.1)


awkward = st.sampled_from([0, np.pi, -np.pi / 2, np.pi / 2, 1, 1.001, 2, np.nan])


@settings(derandomize=True, deadline=None, max_examples=70)
@given(
    arrays(
        float, st.tuples(st.integers(1, 8), st.integers(1, 2)), elements=awkward, fill=st.nothing()
    ),
    st.sampled_from(list(FITS)),
)
def test_tiny_awkward_samples_never_give_nan(theta, name):
    assert_no_nan(FITS[name](theta))
