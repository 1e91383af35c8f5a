"""The robust estimator on groups whose members are known."""

import numpy as np
import pytest
from scipy.stats import vonmises

from proteinang.stats.robust.estimator import Prior
from proteinang.stats.robust.groups import fit_groups, packed_groups
from proteinang.stats.robust.modes import fit_modes


def test_shuffled_groups_of_any_size_agree_with_maximum_likelihood():
    rng = np.random.default_rng(0)
    group = rng.permutation(np.repeat([0, 2, 3], [9000, 400, 1500]))
    theta = rng.vonmises(np.array([3.1, 0, -1, 2])[group], np.array([5, 1, 30, 200])[group])
    packed, prior = packed_groups(theta[:, None], group, 4), Prior(0.03 * np.eye(1), 1, 1)
    fit = fit_groups(packed, np.ones(len(group)), prior, rounds=0)
    assert fit.weight.tolist() == [9000, 0, 400, 1500]
    for each in (0, 2, 3):
        kappa, mu, _ = vonmises.fit(theta[group == each], fscale=1)
        assert (fit.mu[each, 0], fit.kappa[each, 0]) == pytest.approx((mu, kappa), rel=0.02)


def test_a_lone_point_takes_its_columns_prior_breadth():
    prior = Prior(0.01 * np.eye(1), 10, 1, column_breadth=np.array([1.0, 4.0]))
    fit = fit_groups(packed_groups(np.zeros((2, 1)), np.arange(2), 2), np.ones(2), prior)
    assert 1 / fit.kappa[:, 0] == pytest.approx([0.01, 0.04], rel=0.03)


def test_a_list_of_points_gets_the_modes_of_the_table():
    rng = np.random.default_rng(0)
    theta = rng.vonmises(rng.choice([-1, 2], (60, 3, 1)), 80, (60, 3, 2))
    fit, cells = fit_modes(theta), rng.permutation(180)[:100]
    column = np.append(cells[1:] % 3, -1)
    found = fit.model.of(theta.reshape(-1, 2)[np.roll(cells, -1)], column)
    assert found.tolist() == [*fit.mode.ravel()[cells[1:]], -1]
