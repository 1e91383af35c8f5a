"""What each release stored opens whole, gives the same scores, and can be run over."""

import shutil
import tarfile

import numpy as np
import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal

import proteinang
from proteinang.config.stages import STAGES
from proteinang.pipeline.provenance import FAMILY_FILES
from tests.workflow.project import differences


@pytest.fixture(params=["41d303d"])
def stored(request, shared_data, tmp_path):
    with tarfile.open(shared_data / f"stored/{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_stored_scores_are_reproduced(stored, shared_data, proteinang_command):
    structure = shared_data / "families/trypsin_like/2tga.pdb.gz"
    family = stored / "results/serine_proteases"
    proteinang_command("score", family, structure, "-o", stored / "now.tsv")
    then, now = (
        pl.read_csv(stored / name, separator="\t") for name in ("scores_2tga.tsv", "now.tsv")
    )
    assert_frame_equal(now.select(then.columns), then, rel_tol=1e-5, abs_tol=1e-6)


def test_stored_models_and_tables_open(stored, shared_data, proteinang_command):
    angles = pl.read_csv(shared_data / "reference/angles/tim8.csv").to_numpy()
    assert np.isfinite(proteinang.load_mixture(stored / "mixture.json").logpdf(angles)).all()
    tables = [table for stage in STAGES.values() for table in stage.tables]
    for model in stored.glob("results/*/model.json"):
        folder = model.parent
        assert proteinang.FamilyModel.load(folder).angle_names
        for table in tables:
            if table.file.endswith(".tsv") and (path := folder / table.file).exists():
                assert table.read(folder).shape == pl.read_csv(path, separator="\t").shape
    family = stored / "results/serine_proteases"
    proteinang_command("sample", family, "-n", 2, "-o", stored / "drawn.tsv")
    assert pl.read_csv(stored / "drawn.tsv", separator="\t")["phi"].count() > 400


def test_a_run_over_stored_results_gives_todays(stored, example_run, proteinang_command):
    shutil.copytree(example_run / "config", stored / "config")
    config = yaml.safe_load((stored / "config/config.yaml").read_text())
    name = "serine_proteases"
    (stored / "my.yaml").write_text(yaml.safe_dump({"families": {name: config["families"][name]}}))
    proteinang_command("run", "--configfile", "my.yaml", cwd=stored)
    folder = stored / "results" / name
    assert differences(folder, example_run / "results" / name) == []
    assert {path.name for path in folder.iterdir() if path.is_file()} <= set(FAMILY_FILES)
