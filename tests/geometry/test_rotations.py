import numpy as np
import pytest
from scipy import stats
from scipy.spatial.transform import Rotation

from proteinang.errors import UserError
from proteinang.geometry import euler
from proteinang.geometry.rotations import kabsch, move, rotation_angle, uniform_rotations


def test_both_conventions_agree_with_scipy():
    a, b, c = np.random.default_rng(0).uniform(-3, 3, (3, 50))
    expected = Rotation.from_euler("zyx", np.stack([a, -b, c], axis=1))
    assert euler.rotation_from_euler(np.stack([a, b, c], 1)) == pytest.approx(expected.as_matrix())
    axes_turned = Rotation.from_euler("ZYZ", np.stack([b, a, c], axis=1)).inv()
    found = euler.rotation_from_standard_euler(np.stack([a, b, c], axis=1))
    assert found == pytest.approx(axes_turned.as_matrix())


@pytest.mark.parametrize("p", [2, 3, 4, 7])
def test_angles_go_there_and_back(p):
    rotations = uniform_rotations(200, p, rng=p)
    angles = euler.euler_angles(rotations)
    assert euler.rotation_from_euler(angles) == pytest.approx(rotations, abs=1e-13)
    limits = [np.pi if j == i + 1 else np.pi / 2 for j in range(p) for i in range(j)]
    assert (np.abs(angles) <= limits).all()


@pytest.mark.parametrize("distance", [0, 1e-15, 1e-12, 1e-8, 1e-5, 0.3])
def test_gimbal_lock_loses_nothing(distance):
    rng = np.random.default_rng(1)
    for count in (3, 10):
        angles = rng.uniform(-3, 3, (200, count))
        locked = rng.random(angles.shape) < 0.5
        angles[locked] = rng.choice([-1, 1], locked.sum()) * (np.pi / 2 - distance)
        rotations = euler.rotation_from_euler(angles)
        again = euler.rotation_from_euler(euler.euler_angles(rotations))
        assert again == pytest.approx(rotations, abs=1e-13)
    angles = rng.uniform(0, 6, (200, 3))
    angles[:, 0] = rng.choice([distance, np.pi - distance], 200)
    rotations = euler.rotation_from_standard_euler(angles)
    found = euler.standard_euler_angles(rotations)
    assert euler.rotation_from_standard_euler(found) == pytest.approx(rotations, abs=1e-13)
    assert found[:, 0] == pytest.approx(angles[:, 0], abs=1e-13)


def test_haar_densities_in_three_dimensions():
    assert euler.haar_density([1, 0.4, 2]) == pytest.approx(np.cos(0.4) / (8 * np.pi**2))
    alpha = euler.standard_euler_angles(uniform_rotations(5000, rng=0))[:, 0]
    assert stats.kstest(np.cos(alpha), stats.uniform(-1, 2).cdf).pvalue > 0.01
    assert euler.standard_haar_density([0.4, 1, 2]) == pytest.approx(np.sin(0.4) / (8 * np.pi**2))


@pytest.mark.parametrize("p", [2, 3, 4])
def test_haar_density_turns_uniform_angles_into_uniform_rotations(p):
    limits = np.array([np.pi if j == i + 1 else np.pi / 2 for j in range(p) for i in range(j)])
    angles = np.random.default_rng(2).uniform(-limits, limits, (100_000, len(limits)))
    weights = euler.haar_density(angles) * np.prod(2 * limits) / len(angles)
    assert weights.sum() == pytest.approx(1, abs=0.015)
    squares = np.tensordot(weights, euler.rotation_from_euler(angles) ** 2, 1)
    assert squares == pytest.approx(np.full((p, p), 1 / p), abs=0.01)


def test_kabsch_agrees_with_scipy_and_never_reflects():
    rng = np.random.default_rng(3)
    fixed, weights = rng.normal(size=(20, 3)), rng.random(20)
    moving = fixed * [1, 1, -1] + 5 + rng.normal(size=(20, 3)) / 10
    centred = [points - np.average(points, 0, weights) for points in (fixed, moving)]
    expected, rssd = Rotation.align_vectors(*centred, weights)
    rotation, translation = kabsch(fixed, moving, weights)
    assert rotation == pytest.approx(expected.as_matrix())
    squares = ((move(moving, rotation, translation) - fixed) ** 2).sum(axis=1)
    assert weights @ squares == pytest.approx(rssd**2)


@pytest.mark.parametrize("angle", [1e-9, 0.5, 3.0])
def test_rotation_angle(angle):
    turned = Rotation.from_rotvec(angle * np.array([0.6, 0, 0.8])).as_matrix()
    assert rotation_angle(np.eye(3), turned) == pytest.approx(angle, rel=1e-6)


def test_a_wrong_number_of_angles_is_refused():
    with pytest.raises(UserError, match="not 4"):
        euler.rotation_from_euler(np.zeros(4))
