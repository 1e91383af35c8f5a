import gzip
import json
import shutil
from xml.etree import ElementTree

import gemmi
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from benchmarks.studies import superposition as study
from benchmarks.tm_align import tm_align, write_trace
from proteinang import torsions
from proteinang.cli.main import main
from proteinang.store.schemas.superpose import MATCHES
from proteinang.structures import read_structure, write_structure
from proteinang.superpose.points import read_points


@pytest.fixture
def superpose(tmp_path):
    def run(*args, status=0):
        done = CliRunner().invoke(main, ["superpose", *map(str, args), "-o", str(tmp_path / "out")])
        assert done.exit_code == status, (done.output, done.exception)
        if status:
            return done.output
        return MATCHES.read(tmp_path / "out"), json.loads(
            (tmp_path / "out/summary.json").read_text()
        )

    return run


@pytest.fixture(scope="module")
def proteases(example_data):
    return [example_data / f"serine_proteases/{name}.pdb.gz" for name in ("1A0J_A", "1GVL_A")]


def test_homologues_from_the_shell(proteinang_command, proteases, tmp_path):
    a = shutil.copy(proteases[0], tmp_path / "<b>&.pdb.gz")
    done = proteinang_command("superpose", f"{a}:A", proteases[1], "-o", tmp_path)
    assert "A convincing match" in done.stdout
    assert "Converged" in done.stdout
    likely = MATCHES.read(tmp_path).filter(pl.col("probability") > 0.5)
    # Both files follow chymotrypsin's numbering, which the matching never sees.
    assert likely.height > 150
    assert (likely["resnum_a"] == likely["resnum_b"]).mean() > 0.9
    serines = [
        read_points(f"{path}:A:195").named(["CA"]).xyz for path in (a, tmp_path / "moved.pdb")
    ]
    listed = likely.filter(resnum_a=195)["distance"].item()
    assert np.linalg.norm(serines[0] - serines[1]) == pytest.approx(listed, abs=0.005)
    assert not gemmi.read_structure(str(tmp_path / "moved.pdb")).cell.is_crystal()
    assert f"A: {a}:A" in ElementTree.parse(tmp_path / "superposition.svg").getroot().itertext()


def test_labelled_pairs_go_by_number_and_agree_with_gemmi(superpose, proteases):
    matches, summary = superpose(*(f"{path}:A:190-215" for path in proteases), "--labelled")
    assert (matches["resnum_a"] == matches["resnum_b"]).all()
    keys = list(zip(matches["resnum_a"], matches["icode_a"], strict=True))
    chains = [gemmi.read_structure(str(path))[0]["A"] for path in proteases]
    places = [[chain[f"{n}{icode}"][0]["CA"][0].pos for n, icode in keys] for chain in chains]
    expected = gemmi.superpose_positions(*places)
    assert summary["rmsd"] == pytest.approx(expected.rmsd)
    assert summary["rotation"] == pytest.approx(np.array(expected.transform.mat.tolist()))


def test_an_active_site_as_unordered_atoms(superpose, proteases, example_data):
    other = example_data / "serine_proteases/1DLK_B.pdb.gz"
    site = "57,102,193-197,214"
    matches, summary = superpose(f"{proteases[0]}::{site}", f"{other}::{site}", "--atoms", "All")
    likely = matches.filter(pl.col("probability") > 0.5)
    assert summary["convincing"]
    assert summary["tm_score"] is None
    assert likely.height > 45
    assert (likely["atom_a"] == likely["atom_b"]).mean() > 0.9


def test_rna_by_its_trace_and_a_tetraloop_in_order(superpose, example_data):
    matches, summary = superpose(*[f"{example_data}/2n82.pdb.gz:A"] * 2, "--pair-by", "order")
    assert summary["atoms"] == ["C4'"]
    assert summary["rmsd"] < 1e-6
    loops = sorted(example_data.glob("tetraloops/*.gz"))[:2]
    matches, summary = superpose(*loops, "--atoms", "p, c4*, c1′", "--pair-by", "order")
    assert matches["atom_a"].to_list() == ["P", "C4'", "C1'"] * 6


def test_unrelated_proteins_list_no_pairs(superpose, proteases, example_data):
    pair = proteases[0], f"{example_data}/2n82.pdb.gz:B", "--draws", 20
    matches, summary = superpose(*pair)
    assert summary["notes"][0].startswith("No convincing match")
    assert matches.is_empty()
    assert summary["rotation_radius_95"] is None
    assert superpose(*pair, "--keep-unconvincing")[0].height > 0


def test_a_reordered_file_of_alpha_carbons(superpose, proteases, tmp_path):
    rng, points = np.random.default_rng(0), study.trace(proteases[0])[0]
    kept = rng.permutation(len(points))[:156]
    write_trace(points, tmp_path / "a.pdb")
    write_trace(
        study.hide(points[kept] + rng.normal(size=(156, 3)) / 2, rng)[0], tmp_path / "b.pdb"
    )
    likely = superpose(tmp_path / "a.pdb", tmp_path / "b.pdb")[0].filter(
        pl.col("probability") > 0.5
    )
    assert (kept[likely["resnum_b"] - 1] + 1 == likely["resnum_a"].to_numpy()).sum() >= 0.95 * 156


def test_calcium_water_and_minor_conformers_are_not_points(tmp_path):
    (tmp_path / "a.pdb").write_text(
        "ATOM      1  CA AALA A   1       1.000   0.000   0.000  0.30  0.00           C\n"
        "ATOM      2  CA BSER A   1       2.000   0.000   0.000  0.70  0.00           C\n"
        "HETATM    3 CA    CA A   2       3.000   0.000   0.000  1.00  0.00          CA\n"
        "HETATM    4  O   HOH A   3       4.000   0.000   0.000  1.00  0.00           O\n"
    )
    points = read_points(str(tmp_path / "a.pdb"))
    assert points.xyz[:, 0].tolist() == [2, 3]
    assert points.named(["CA"]).xyz[:, 0].tolist() == [2]


@pytest.mark.parametrize(
    ("a", "b", "options", "message"),
    [
        ("{0}:Q", "{1}", [], "no chain 'Q'; its chains are A"),
        ("{0}:A:900-950", "{1}", [], "selects no atoms"),
        ("{0}", "{1}.missing", [], "does not exist"),
        ("{0}", "{1}", ["--atoms", "XX"], "at least three points"),
        ("{0}", "{1}:A:20-90", ["--pair-by", "order"], "needs as many points"),
        ("{0}:A:20-30", "{1}:A:100-120", ["--labelled"], "share 0 of the 3 atoms"),
        ("{0}", "{2}/2n82.pdb.gz:A", [], "nucleic acid"),
    ],
)
def test_mistakes_are_named(superpose, proteases, example_data, tmp_path, a, b, options, message):
    texts = [text.format(*proteases, example_data) for text in (a, b)]
    assert message in superpose(*texts, *options, status=2)
    assert not (tmp_path / "out").exists()


def test_an_input_is_never_overwritten(superpose, proteases, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/moved.pdb").write_bytes(gzip.decompress(proteases[1].read_bytes()))
    assert "also an input" in superpose(proteases[0], tmp_path / "out/moved.pdb", status=2)


def test_transfer_rnas_from_mmcif(superpose, shared_data, tmp_path):
    folder = shared_data / "families/trna"
    matches, summary = superpose(f"{folder}/6tna.pdb.gz:A", f"{folder}/1ehz.cif.gz:A")
    likely = matches.filter(pl.col("probability") > 0.5)
    assert (likely["resnum_a"] == likely["resnum_b"]).sum() >= 72
    assert read_points(str(tmp_path / "out/moved.cif")).named(["C4'"]).rows.height == 76
    assert summary["convincing"]


@pytest.mark.skipif(not shutil.which("TMalign"), reason="needs tm-align")
@pytest.mark.usefixtures("shared_data")
def test_remote_globins_match_as_many_pairs_as_tm_align():
    for pair in study.some_pairs(study.members("globins"), 3):
        traces = list(map(study.trace, pair))
        match = study.match_traces(*traces, most_draws=200)
        ours = match.posterior.distances[match.posterior.likely]
        assert match.support.convincing
        assert (ours < 3).sum() >= 0.9 * (tm_align(traces[0][0], traces[1][0])[1] < 3).sum()


def test_an_earlier_moved_structure_is_removed_unless_it_is_an_input(
    superpose, proteases, tmp_path
):
    pdb, cif = tmp_path / "out/moved.pdb", tmp_path / "b.cif"
    write_structure(read_structure(proteases[0]), cif)
    superpose(cif, proteases[0], "--labelled")
    superpose(pdb, cif, "--labelled")
    assert pdb.exists()
    superpose(proteases[0], cif, "--labelled")
    assert [path.name for path in pdb.parent.glob("moved.*")] == ["moved.cif"]


def test_a_moved_prediction_is_still_known_as_one(superpose, shared_data, tmp_path):
    model = shared_data / "awkward/alphafold_V9WDR2.cif.gz"
    superpose(model, model, "--labelled")
    before, after = (torsions(path)["unreliable"] for path in (model, tmp_path / "out/moved.cif"))
    assert before.count() and after.equals(before)
