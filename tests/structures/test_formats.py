"""Files as other programs write them give the angles of the same atoms in a clean file."""

import gzip
import warnings
import zipfile

import gemmi
import MDAnalysis
import numpy as np
import polars as pl
import pytest

from proteinang import torsions
from proteinang.errors import UserError
from proteinang.structures import read_structure, residue_table, write_structure
from proteinang.structures.files import data_blocks
from tests.structures.samples import (
    PEPTIDE,
    STRAND,
    as_mmcif,
    assert_same_angles,
    edited,
    only,
    placed,
    text,
    xyz,
)
from tests.structures.test_extract import run_stage

ANGLES = ["phi", "psi", "omega", "chi1", "chi2"]
SEQRES = ["HEADER    HYDROLASE", "SEQRES   1 A   10  ILE VAL GLY GLY TYR GLU CYS ARG LYS ASN"]


@pytest.fixture
def clean(read):
    return read(PEPTIDE, "clean.pdb")[ANGLES]


@pytest.mark.parametrize(
    ("file", "topology", "rows", "tolerance"),
    [
        ("two_data_blocks.cif", None, 24, 0.01),
        ("conformers.tar.gz", None, 36, 0.01),
        ("wrapped_models.pdb", None, 36, 0.01),
        ("rosetta_score_named_model.pdb", None, 12, 0.01),
        ("no_type_symbol.cif", None, 12, 0.01),
        ("header_ter_no_end.pdb", None, 12, 0.01),
        ("snapshot.gro", None, 12, 1),
        ("run.mdcrd", "peptide.pdb", 36, 0.01),
    ],
)
def test_reported_peptides(shared_data, file, topology, rows, tolerance):
    folder = shared_data / "reported"
    table = torsions(folder / file, topology and folder / topology)
    assert (len(table), table["phi"].null_count()) == (rows, rows // 12)
    found = table.filter(resnum=5)["phi", "psi"].head(2)
    assert_same_angles(found, [[-122.87, 123.74], [-121.27, 124.17]][: len(found)], tolerance)


def test_reported_topologies_and_clocks(shared_data):
    def read(stem, suffix):
        path = shared_data / "reported" / stem
        return torsions(path.with_suffix(".dcd"), path.with_suffix(suffix))

    table = read("psf_insertion_codes", ".psf").filter(model=1)
    assert (len(table), table["molecule"].max()) == (16, 1)
    assert_same_angles(table.filter(icode="G")["phi", "psi"], [[-50.56, -45.54]], 0.01)
    assert_same_angles(table.filter(icode="F")["psi"], [-63.57], 0.01)
    assert read("placeholder_step", ".psf")["time_ps"].count() == 0
    with pytest.raises(UserError, match="another order"):
        read("atom_order", ".pdb")


@pytest.mark.parametrize("suffix", ["gro", "pqr", "crd", "pdbqt"])
@pytest.mark.parametrize("packed", [False, True])
def test_formats_that_mdanalysis_writes(save, tmp_path, clean, suffix, packed):
    path = tmp_path / f"other.{suffix}"
    with warnings.catch_warnings(action="ignore"):
        MDAnalysis.Universe(save(PEPTIDE)).atoms.write(path)
    path = save(gzip.compress(path.read_bytes()), f"other.{suffix}.gz") if packed else path
    table = torsions(path)
    assert_same_angles(table[ANGLES], clean, 1.5 if suffix == "gro" else 0.001)
    assert (table["resnum"].to_list(), table["unreliable"].count()) == (list(range(1, 11)), 0)
    write_structure(read_structure(path), tmp_path / "copy.cif")
    assert_same_angles(torsions(tmp_path / "copy.cif")[ANGLES], table[ANGLES], 0.001)


def test_mol2_numbers_its_residue_names(save, clean):
    atoms = [
        f"{k} {a[12:16]} {a[30:38]} {a[38:46]} {a[46:54]} C.3 {a[22:26]} {a[17:20]}{int(a[22:26])}"
        for k, a in enumerate(PEPTIDE, 1)
    ]
    head = ["@<TRIPOS>MOLECULE", "peptide", f"{len(atoms)} 0 10", "PROTEIN", "NO_CHARGES", ""]
    table = residue_table(save([*head, "@<TRIPOS>ATOM", *atoms, "@<TRIPOS>BOND"], "a.mol2"))
    assert "".join(table["code"]) == "IVGGYECRKN"
    assert_same_angles(table[ANGLES], clean, 0.001)


def test_crd_keeps_insertion_codes(save, clean):
    atoms = [
        f"{k:5d}{a[22:26]:>5} {a[17:20]:4} {a[13:16]:4}{x:10.5f}{y:10.5f}{z:10.5f} PROA "
        f"7{chr(64 + int(a[22:26]))}     0.00000"
        for k, (a, (x, y, z)) in enumerate(zip(PEPTIDE, xyz(PEPTIDE), strict=True), 1)
    ]
    table = torsions(save(["* title", "*", f"{len(atoms):5d}", *atoms], "a.crd"))
    assert ("".join(table["icode"]), set(table["resnum"])) == ("ABCDEFGHIJ", {7})
    assert_same_angles(table[ANGLES], clean, 0.001)


def test_every_frame_of_a_gro_file_is_read_and_made_whole(save, clean):
    def frame(edge):
        atoms = [
            f"{int(a[22:26]) - 3:5d}{a[17:20]:5}{a[13:16]:>5}{k:5d}{x:8.3f}{y:8.3f}{z:8.3f}"
            for k, (a, (x, y, z)) in enumerate(zip(PEPTIDE, wrapped(edge) / 10, strict=True))
        ]
        return ["title", str(len(atoms)), *atoms, f"{edge / 10:10.5f}" * 3]

    table = torsions(save(frame(40) + frame(45), "frames.gro"))
    assert table["resnum"].to_list() == [*range(-2, 8)] * 2
    assert_same_angles(table[ANGLES], pl.concat([clean] * 2), 1.5)


def wrapped(edge):
    return (xyz(PEPTIDE) - xyz(PEPTIDE).mean(axis=0).round()) % edge


def test_a_split_structure_without_a_box_gives_nulls_and_a_warning(save, clean):
    points = xyz(PEPTIDE) + np.where(np.arange(len(PEPTIDE)) < 17, 0, 40)[:, None]
    with pytest.warns(UserWarning, match="is split"):
        table = torsions(save(placed(PEPTIDE, points)))
    assert table["phi"].null_count() > clean["phi"].null_count()


def test_each_model_is_rejoined_in_its_own_box(read, clean):
    lines = []
    for edge in (30, 33, 37):
        box = f"CRYST1{f'{edge:9.3f}' * 3}  90.00  90.00  90.00 P 1           1"
        lines += [box, "MODEL        1", *placed(PEPTIDE, wrapped(edge)), "ENDMDL"]
    assert_same_angles(read(lines)[ANGLES], pl.concat([clean] * 3), 1e-6)


@pytest.mark.parametrize(
    "lines",
    [
        [*SEQRES, *PEPTIDE],
        [*SEQRES, *PEPTIDE, "TER"],
        [*PEPTIDE, "TER", "model 1", "atom_pair_constraint 0.5", "ATOM_PAIR 2", "MODEL 7"],
        [*SEQRES, *PEPTIDE, "TER", "#BEGIN_POSE_ENERGIES_TABLE", "MET:NtermProteinFull_1 0.1"],
    ],
)
def test_whole_pdb_files_without_end(read, clean, lines):
    assert_same_angles(read(lines)[ANGLES], clean)


def test_a_last_model_need_not_be_closed(read):
    assert len(read(["MODEL 1", *PEPTIDE, "ENDMDL", "MODEL 2", *PEPTIDE])) == 20


@pytest.mark.parametrize("tag", ["id", "type_symbol", "label_alt_id", "label_asym_id"])
def test_columns_that_torsions_do_not_need(save, clean, tag):
    block = gemmi.cif.read_string(as_mmcif(PEPTIDE))[0]
    block.find_values(f"_atom_site.{tag}").erase()
    path = save(block.as_string() + "_entry.id again\n")
    assert_same_angles(torsions(path)[ANGLES], clean)
    assert read_structure(path)[0][0][0]["CA"][0].element.name == "C"


@pytest.mark.parametrize("opening", ["data_", "  DATA_"])
def test_data_blocks_are_structures_of_their_own(save, tmp_path, clean, opening):
    remark = "data_ligands\n_chem_comp.name\n;\ndata_in_text\n;\n"
    path = save(as_mmcif(PEPTIDE) + remark + opening + as_mmcif(STRAND)[5:], "two.cif")
    table, blocks = torsions(path), data_blocks(path)
    assert table.group_by("structure", maintain_order=True).len().rows() == [
        (blocks[0].stem, 10),
        (blocks[1].stem, 6),
    ]
    assert_same_angles(table[ANGLES].head(10), clean)
    rows, failures = run_stage(tmp_path, blocks[1:])
    assert (set(rows["source"]), len(rows), failures) == ({str(blocks[1])}, 6, {})
    with pytest.raises(UserError, match=f"name one .*{blocks[0].name}"):
        read_structure(path)


def test_a_bad_file_in_an_archive_is_named_as_the_user_knows_it(tmp_path):
    with zipfile.ZipFile(tmp_path / "job.zip", "w") as archive:
        archive.writestr("a.pdb", text(PEPTIDE))
        archive.writestr("models/b.pdb", "")
    with pytest.warns(UserWarning, match=rf"skipped {tmp_path}/job\.zip/models/b\.pdb: .* empty"):
        assert set(torsions(tmp_path / "job.zip", skip_bad=True)["structure"]) == {"a"}


def test_a_folder_of_archives_stands_for_their_structures(tmp_path):
    for job in "ab":
        with zipfile.ZipFile(tmp_path / f"{job}.zip", "w") as archive:
            archive.writestr(f"{job}_model_0.pdb", text(PEPTIDE))
    assert set(torsions(tmp_path)["structure"]) == {"a_model_0", "b_model_0"}


@pytest.mark.parametrize("lines", [PEPTIDE, STRAND])
@pytest.mark.parametrize(
    ("scale", "cause"), [(0.1, "nanometres"), (1.89, "unit"), (8, "unit"), (0, "impossible")]
)
def test_impossible_geometry_excludes_a_file(save, tmp_path, lines, scale, cause):
    scaled = placed(lines, (xyz(lines) - xyz(lines).mean(axis=0)) * scale)
    bad, good = save([*lines, "ENDMDL", *scaled, "ENDMDL"], "a.pdb"), save(lines, "b.pdb")
    rows, failures = run_stage(tmp_path, [bad, good])
    assert set(rows["source"]) == {str(good)}
    assert cause in failures[str(bad)] and "in model 2" in failures[str(bad)]


def test_no_member_of_the_families_has_impossible_geometry(shared_data):
    files = sorted(shared_data.glob("families/*/*.pdb.gz"))[::4]
    assert torsions(files, angles=["phi"])["structure"].n_unique() == len({f.name for f in files})


def test_one_poor_residue_does_not_exclude_a_file(read):
    poor = edited(only(PEPTIDE, 10), 30, "   0.000   0.000   0.000")
    assert np.isfinite(read(only(PEPTIDE, *range(1, 10)) + poor)["phi"][1:9].to_numpy()).all()
