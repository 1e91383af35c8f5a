"""What all the models do alike with a user's arguments."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import proteinang as pa
from proteinang.errors import UserError

THETA = pa.MultivariateVonMises([1, 3], [8, 12], 3).sample(40, 0)
FITS = [
    pa.MultivariateVonMises.fit,
    pa.WrappedNormal.fit,
    lambda theta, **options: pa.VonMisesMixture.fit(theta, 1, **options),
]


@pytest.mark.parametrize("fit", FITS)
def test_a_masked_angle_is_missing(fit):
    mask = np.arange(THETA.size).reshape(THETA.shape) % 7 == 0
    masked = np.ma.masked_array(np.where(mask, -2, THETA), mask)
    assert_allclose(fit(masked).model.mu, fit(np.where(mask, np.nan, THETA)).model.mu)


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("labels", [["a", None], [1, np.nan]])
def test_missing_labels_do_not_form_a_cluster(fit, labels):
    with pytest.raises(UserError, match="missing label"):
        fit(THETA, clusters=labels * 20)


@pytest.mark.parametrize("fit", [*FITS, lambda theta: pa.WrappedNormalDiffusion.fit(theta, 1)])
def test_degrees_get_a_warning_at_the_callers_line(fit):
    with pytest.warns(UserWarning, match="looks like degrees") as caught:
        fit(np.degrees(THETA))
    assert caught[0].filename == __file__


def test_mistakes_are_named():
    process = pa.WrappedNormalDiffusion([0, 0], np.eye(2), np.eye(2))
    for call, message in [
        (lambda: pa.sma(pa.WrappedNormal.fit(THETA)), "expected a WrappedNormal"),
        (lambda: pa.inverse_sma(process.stationary), "expected a MultivariateVonMises"),
        (lambda: process.simulate(0, 1, 5), "theta0 has shape"),
        (lambda: process.fit(THETA, 1).interval("kappa"), "name must be one of"),
    ]:
        with pytest.raises(UserError, match=message):
            call()
