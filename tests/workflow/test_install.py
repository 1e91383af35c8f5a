"""Installed packages, used away from the checkout."""

import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tests.workflow.project import differences


@pytest.mark.install
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_gives_the_same_results(tmp_path, example_run, source):
    def call(*command):
        subprocess.run(list(map(str, command)), check=True, cwd=tmp_path)

    call(sys.executable, "-m", "venv", "env")
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call("env/bin/pip", "wheel", "--quiet", "--no-deps", ROOT)
        [package] = tmp_path.glob("*.whl")
    call("env/bin/pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt", package)
    call("env/bin/proteinang", "init", "study")
    call("env/bin/proteinang", "run", "--directory", "study", "--quiet", "all")
    assert differences(tmp_path / "study/results", example_run / "results") == []
