import numpy as np
import pytest
from scipy.spatial.distance import pdist

from proteinang.errors import UserError
from proteinang.geometry.bookstein import bookstein_coordinates
from proteinang.geometry.rotations import uniform_rotations


@pytest.mark.parametrize("d", [2, 3, 4, 6])
def test_motion_is_removed_but_size_and_hand_are_kept(d):
    rng = np.random.default_rng(d)
    points = rng.normal(size=(9, d))
    points.flags.writeable = False
    form = bookstein_coordinates(points)
    assert np.triu(form[:d]) == pytest.approx(0, abs=1e-12)
    assert (np.diag(form[1:d]) > 0).all()
    assert pdist(form) == pytest.approx(pdist(points))
    assert np.linalg.det(form[-d:] - form[0]) == pytest.approx(
        np.linalg.det(points[-d:] - points[0])
    )
    moved = points @ uniform_rotations(20, d, rng) + rng.normal(size=(20, 1, d)) * 100
    assert np.abs(bookstein_coordinates(moved) - form).max() < 1e-10
    mirrored = bookstein_coordinates(points * [-1, *[1] * (d - 1)])
    assert mirrored == pytest.approx(form * [*[1] * (d - 1), -1])


def test_a_chosen_base():
    points = [[5, 5, 7], [5, 8, 5], [5, 5, 5], [1, 6, 5]]
    form = bookstein_coordinates(points, base=(2, 1, 3))
    assert form == pytest.approx(np.array([[0, 0, 2], [3, 0, 0], [0, 0, 0], [1, 4, 0]]))


def test_a_missing_base_point_blanks_only_its_configuration():
    points = np.random.default_rng(0).normal(size=(2, 5, 3))
    points[0, 2] = points[1, 4] = np.nan
    assert np.isnan(bookstein_coordinates(points)).all(axis=2).sum(axis=1).tolist() == [5, 1]


@pytest.mark.parametrize(
    ("points", "base", "message"),
    [
        ([[0.1, 0.2, 0.3], [0.2, 0.4, 0.6], [0.7, 1.4, 2.1], [1, 0, 0]], None, "collinear"),
        ([[1, 1], [1, 1], [2, 0]], None, "coincide"),
        (np.eye(3), (0, 1, 1), "collinear"),
        (np.eye(3), (0, 1, 3), "must index"),
        (np.eye(3)[:2], None, "shape"),
    ],
)
def test_bad_bases_are_named(points, base, message):
    with pytest.raises(UserError, match=message):
        bookstein_coordinates(points, base)
