import gemmi
import numpy as np
import pytest

from proteinang.geometry.torsions import dihedral, pseudorotation


def test_dihedrals_agree_with_gemmi_in_any_shape():
    points = np.random.default_rng(0).normal(size=(5, 20, 4, 3))
    expected = [
        gemmi.calculate_dihedral(*(gemmi.Position(*point) for point in four))
        for four in points.reshape(-1, 4, 3)
    ]
    assert dihedral(*np.moveaxis(points, 2, 0)).ravel() == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("angle", [1e-9, np.pi - 1e-9, -1.0])
def test_precision_holds_near_cis_and_trans(angle):
    points = np.array([[1, 0, 0], [0, 0, 0], [0, 0, 1], [np.cos(angle), np.sin(angle), 1]])
    assert dihedral(*points) == pytest.approx(angle, abs=1e-15)


def test_points_on_a_line_have_no_torsion():
    assert np.isnan(dihedral(*np.array([[0, 0, 0], [1, 0, 0], [2, 0, 0], [2, 1, 0.0]])))


def test_pseudorotation_recovers_an_ideal_ring():
    phases = np.radians([18, 90, 162, -90, -170])
    nu = 0.7 * np.cos(phases + 4 * np.pi / 5 * (np.arange(5)[:, None] - 2))
    phase, amplitude = pseudorotation(nu)
    assert phase == pytest.approx(phases)
    assert amplitude == pytest.approx(0.7)


def test_points_may_be_lists():
    assert dihedral([1, 0, 0], [0, 0, 0], [0, 0, 1], [0, 1, 1]) == np.pi / 2
