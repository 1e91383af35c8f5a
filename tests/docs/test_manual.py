"""The manual's examples run, and its references are current."""

import os
import re
import runpy
import shutil
import subprocess
import sys
import sysconfig

import pytest

from proteinang.config.loading import load_settings
from tests.conftest import ROOT

PAGES = sorted([ROOT / "README.md", ROOT / "config/README.md", *ROOT.glob("docs/**/*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def pages_with(language):
    found = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", found, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def run_in_example(example_run, tmp_path):
    def run(*command):
        for name in ("config", "results"):
            shutil.copytree(example_run / name, tmp_path / name)
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        options = {"cwd": tmp_path, "env": os.environ | {"PATH": path}, "text": True}
        return subprocess.run(command, capture_output=True, check=False, **options)

    return run


@pages_with("python")
def test_python_examples(page, run_in_example):
    done = run_in_example(sys.executable, "-c", "\n".join(blocks(page, "python")))
    assert done.returncode == 0, done.stderr


@pages_with("bash")
def test_shell_examples(page, run_in_example):
    """Blocks marked `sh` instead need a network, a cluster or the user's files."""
    done = run_in_example("bash", "-ec", "\n".join(blocks(page, "bash")))
    assert done.returncode == 0, done.stderr


@pages_with("yaml")
def test_config_examples(page, tmp_path):
    for block in blocks(page, "yaml"):
        (tmp_path / "my.yaml").write_text(block, encoding="utf-8")
        assert load_settings([tmp_path / "my.yaml"], {"families": {"x": {"pfam": "PF00001"}}})


def test_generated_references_are_current():
    for path, text in runpy.run_path(ROOT / "docs/generate.py")["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "run `make docs`"


def test_links_lead_somewhere():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\((?!http)([\w./-]+)[)#]", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
