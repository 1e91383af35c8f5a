import numpy as np
import polars as pl

from proteinang.family.positions import states, suites


def names(codes, known):
    return [known[code] if code >= 0 else None for code in np.ravel(codes)]


def test_every_centre_is_named_after_itself():
    found = suites.name_suites(np.radians(list(suites.CENTRES.values())))
    assert names(found, suites.NAMES) == list(suites.CENTRES)


def test_a_suite_that_fits_nothing_differs_from_one_that_is_incomplete():
    rows = np.tile(suites.CENTRES["1a"], (4, 1)).astype(float)
    rows[0, 1], rows[1, 3], rows[2, 0] = 60, 10, np.nan
    rows[3, 2:4] = 60, 165  # in range, but near no centre
    assert names(suites.name_suites(np.radians(rows)), suites.NAMES) == ["!!", "!!", None, "!!"]


def test_suites_and_puckers_agree_with_dssr(shared_data):
    table = pl.read_csv(shared_data / "reference/dssr/1a4d.csv")
    before = [pl.col(name).shift(1).name.suffix("_prev") for name in ("delta", "epsilon", "zeta")]
    table = table.with_columns(before).drop_nulls(suites.ANGLES)
    found = suites.name_suites(np.radians(table.select(suites.ANGLES).to_numpy()))
    assert table["cluster"].n_unique() > 3
    assert names(found, suites.NAMES) == table["cluster"].replace("__", "!!").to_list()
    table = table.filter(pl.col("puckering").is_in(states.PUCKER_NAMES))
    found = states.pucker_states(np.radians(table["phase_angle"].to_numpy()))
    assert names(found, states.PUCKER_NAMES) == table["puckering"].to_list()


def test_puckers_go_round_the_wheel():
    found = states.pucker_states(np.radians([-10, 18, 90, 162, -170, -90, np.nan]))
    north, east, south, west = states.PUCKER_NAMES
    assert names(found, states.PUCKER_NAMES) == [north, north, east, south, south, west, None]


def test_only_peptide_bonds_that_are_not_always_trans_are_listed():
    omega = np.radians([[178, -175], [-5, 170], [100, 180], [np.nan, 179]])
    found = states.peptide_states(omega)
    assert names(found[:, 0], states.PEPTIDE_NAMES) == ["trans", "cis", "twisted", None]
    assert (found[:, 1] == -1).all()
