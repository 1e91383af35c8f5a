"""Angles of real entries against values that other programs, or other formats, give."""

import warnings
from functools import cache

import numpy as np
import polars as pl
import pytest

from proteinang import torsions
from proteinang.store.schemas.extract import ANGLES, SUITE_ANGLES
from proteinang.structures import residue_table, without_unreliable
from tests.structures.samples import assert_same_angles

NUCLEIC = ["alpha", "beta", "gamma", "delta", "epsilon", "zeta", "chi"]
table_of = cache(residue_table)


def test_every_expected_row_of_the_awkward_files(shared_data):
    expected = pl.read_csv(shared_data / "awkward/expected.tsv", separator="\t", infer_schema=False)
    wrong = []
    for row in expected.fill_null("").iter_rows(named=True):
        found = table_of(shared_data / "awkward" / row["file"]).filter(
            model=int(row["model"]),
            chain=row["chain"],
            resnum=int(row["resnum"]),
            icode=row["icode"],
        )
        values = found.filter(resname=row["resname"])[row["angle"]].to_numpy()
        if row["degrees"] == "ABSENT":
            right = not len(values)
        elif not len(values) or len(values) != len(found):
            right = False
        elif row["degrees"] == "NA":
            right = np.isnan(values).all()
        else:
            right = (np.abs((values - float(row["degrees"]) + 180) % 360 - 180) <= 0.02).all()
        if not right:
            wrong.append((row, values))
    assert len(expected) == 113
    assert not wrong


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("hybrid36_1tw7.pdb.gz", [99] * 4),
        ("no_ter_three_chains.pdb.gz", [26] * 3),
        ("amber_rna_quadruplex.pdb.gz", [7] * 4),
        ("charmm_rna_1k5i.pdb.gz", [23]),
        ("microheterogeneity_3u7t.cif.gz", [46]),
        ("depsipeptide_dna_1pfe.cif.gz", [8, 8]),
        ("chain_break_1nfn.pdb.gz", [132]),
    ],
)
def test_molecules_have_their_residues(shared_data, name, sizes):
    table = table_of(shared_data / "awkward" / name)
    assert table.group_by("chain", "molecule", maintain_order=True).len()["len"].to_list() == sizes


def test_the_sugar_tells_dna_from_rna_under_old_names(shared_data):
    strand = table_of(shared_data / "awkward/old_atom_names_104d.pdb.gz").filter(chain="A")
    assert strand["polymer"].to_list() == ["RNA"] * 4 + ["DNA"] * 8


def test_a_chromophore_holds_its_place(shared_data):
    table = table_of(shared_data / "awkward/chromophore_1ema.cif.gz")
    rows = table.filter(pl.col("resnum").is_between(64, 68))
    assert rows["resname"].to_list() == ["PHE", "CRO", "VAL"]


@pytest.mark.parametrize("file", ["1cbs.cif", "1tim.pdb", "2beg.cif", "4hhb.cif", "5pti.cif"])
def test_dssp(shared_data, file):
    theirs = pl.read_csv(shared_data / f"reference/dssp/{file[:4]}.csv")
    ours = torsions(shared_data / f"corpus/{file}.gz").filter(model=1)
    assert ours.select("chain", "resnum").rows() == theirs.select("chain", "resnum").rows()
    assert_same_angles(ours["phi", "psi"], theirs["phi", "psi"], 0.0501)


def test_dssr(shared_data):
    theirs = pl.read_csv(shared_data / "reference/dssr/1a4d.csv")
    ours = torsions(shared_data / "reference/dssr/1a4d.cif.gz").filter(model=1)
    assert_same_angles(ours[NUCLEIC], theirs[NUCLEIC], 0.00051)
    pucker = ours["pucker_phase", "pucker_amplitude"]
    assert_same_angles(pucker, theirs["phase_angle", "amplitude"], 0.00051)
    # A88 is bonded to B89. DSSR follows that bond for α, ε and ζ, but not for η and θ.
    away = ~ours["resnum"].is_in([88, 89])
    assert_same_angles(*(t.filter(away)["eta", "theta"] for t in (ours, theirs)), 0.00051)
    suites = theirs.select(
        pl.col("delta", "epsilon", "zeta").shift().name.suffix("_"), *NUCLEIC[:4]
    )
    assert_same_angles(ours[list(SUITE_ANGLES)], suites, 0.00051)


@pytest.mark.parametrize("suffix", ["pdb.gz", "xtc"])
def test_barnaba(shared_data, suffix):
    theirs = pl.read_csv(shared_data / "reference/barnaba/adenine_riboswitch_backbone.csv")
    sugar = pl.read_csv(shared_data / "reference/barnaba/adenine_riboswitch_sugar.csv")
    stem = shared_data / "ensembles/md/adenine_riboswitch"
    ours = torsions(f"{stem}.{suffix}", f"{stem}.pdb.gz").filter(model=1)
    assert_same_angles(ours[NUCLEIC], np.degrees(theirs[NUCLEIC].to_numpy()), 0.005)
    nu2 = ours["pucker_amplitude"] * ours["pucker_phase"].radians().cos()
    assert_same_angles(nu2, sugar["nu2"].degrees(), 0.005)


@pytest.mark.parametrize("entry", ["1dix", "3o5r", "4p5j"])
def test_three_formats_agree(shared_data, entry):
    folder = shared_data / "reference/same_entry_three_formats"
    pdb, cif, bcif = (residue_table(folder / f"{entry}.{s}.gz") for s in ("pdb", "cif", "bcif"))
    assert cif.equals(bcif)
    assert cif.drop("label_seq").equals(pdb.drop("label_seq"))
    assert cif["label_seq"].is_sorted() and not cif["label_seq"].has_nulls()


@pytest.mark.parametrize("entry", ["3s8u", "5mrx", "5nqi"])
def test_alternate_locations_do_not_break_a_sound_chain(shared_data, entry):
    table = table_of(next(shared_data.glob(f"families/sarcin_ricin_loop/{entry}.*")))
    assert table["linked"][1:].all()


def test_unobserved_residues_are_marked_but_keep_their_angles(shared_data):
    table = table_of(next(shared_data.glob("families/trypsin_like/2tga.*")))
    assert table["unreliable"].count() == 32  # 31 whole residues and the N of 152
    edge = pl.col("resnum").is_between(140, 143)
    assert table.filter(edge)["psi"].count() == 4
    kept = without_unreliable(table).filter(edge)
    assert kept["phi"].is_null().to_list() == [False, False, True, True]
    assert kept["psi"].is_null().to_list() == [False, True, True, True]


def test_low_confidence_follows_plddt(shared_data):
    table = table_of(shared_data / "awkward/alphafold_V9WDR2.cif.gz")
    doubtful = table["b_factor"] < 70
    assert 0 < doubtful.sum() < len(table)
    assert (table["unreliable"].eq_missing("low confidence") == doubtful).all()


def test_rows_do_not_depend_on_the_other_files(shared_data):
    paths = sorted(shared_data.glob("awkward/*.gz"), reverse=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        together = torsions(paths)
    assert together.equals(pl.concat(map(table_of, paths)).select(together.columns))
    assert ["Cα-only" in str(warning.message) for warning in caught] == [True, True, False]
    assert "V9WDR2.cif.gz: taken for a prediction" in str(caught[-1].message)
    angles = together[list(ANGLES)].to_numpy()
    assert np.nanmin(angles) > -180 and np.nanmax(angles) <= 180
