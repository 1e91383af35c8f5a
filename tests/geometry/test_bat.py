import numpy as np
import pytest
from MDAnalysis.lib import distances

from proteinang.errors import UserError
from proteinang.geometry.bat import PIECE, atoms_from_bat, bat_coordinates
from proteinang.geometry.bookstein import bookstein_coordinates


def walk(*shape):
    atoms = np.random.default_rng(0).normal(size=(*shape, 3)).cumsum(axis=-2)
    atoms.flags.writeable = False
    return atoms


def test_values_agree_with_mdanalysis_across_pieces():
    x = walk(2 * PIECE + 2).astype(np.float32)
    bond, angle, torsion = bat_coordinates(x)
    assert bond[1:] == pytest.approx(distances.calc_bonds(x[:-1], x[1:]), abs=1e-5)
    assert angle[2:] == pytest.approx(distances.calc_angles(x[:-2], x[1:-1], x[2:]), abs=1e-4)
    expected = distances.calc_dihedrals(x[:-3], x[1:-2], x[2:-1], x[3:])
    assert np.abs(np.exp(1j * torsion[3:]) - np.exp(1j * expected)).max() < 1e-3


@pytest.mark.parametrize("shape", [(3,), (4,), (5,), (2, 3, 37), (3000,), (6000,)])
def test_atoms_are_rebuilt(shape):
    atoms = walk(*shape)
    bat = bat_coordinates(atoms)
    for values in bat:
        values.flags.writeable = False
    assert np.abs(atoms_from_bat(*bat, start=atoms[..., :3, :]) - atoms).max() < 1e-8
    assert np.abs(atoms_from_bat(*bat) - bookstein_coordinates(atoms)).max() < 1e-8


def test_one_geometry_serves_many_sets_of_torsions():
    torsions = np.random.default_rng(1).uniform(-3, 3, (4, 9))
    bond, angle, torsion = bat_coordinates(atoms_from_bat(1.5, np.full(9, 2.0), torsions))
    assert bond[:, 1:] == pytest.approx(1.5)
    assert angle[:, 2:] == pytest.approx(2.0)
    assert torsion[:, 3:] == pytest.approx(torsions[:, 3:])


def test_nothing_reaches_across_a_break_or_a_missing_atom():
    atoms = walk(16).copy()
    atoms[11] = np.nan
    missing = [
        np.flatnonzero(np.isnan(v)).tolist() for v in bat_coordinates(atoms, np.arange(16) != 5)
    ]
    assert missing == [[0, 5, 11, 12], [0, 1, 5, 6, 11, 12, 13], [0, 1, 2, 5, 6, 7, 11, 12, 13, 14]]


@pytest.mark.parametrize("n", [0, 1, 2])
def test_short_chains_have_no_angles(n):
    bat = bat_coordinates(walk(n))
    assert np.isnan(bat.angle).tolist() == [True] * n
    assert atoms_from_bat(*bat).shape == (n, 3)


def test_a_wrong_shape_is_refused():
    with pytest.raises(UserError, match="shape"):
        bat_coordinates(np.zeros((5, 2)))
