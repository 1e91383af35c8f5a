"""A user's folder, for tests that run the real workflow."""

import re
import shutil
import subprocess
import sys
from collections import Counter

import yaml

from tests.conftest import ROOT

LOOPS = sorted((ROOT / "config/example/tetraloops").iterdir())
PROTEASES = sorted((ROOT / "config/example/serine_proteases").glob("*.pdb.gz"))


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.results = folder / "results"
        self.config = {"families": {}}

    def add_family(self, name, files, **options):
        (self.folder / name).mkdir(parents=True)
        for file in files:
            shutil.copy(file, self.folder / name)
        self.config["families"][name] = {"structures": [f"{name}/*"], **options}

    def command(self, *options):
        config = self.folder / "my.yaml"
        config.write_text(yaml.safe_dump(self.config, allow_unicode=True), encoding="utf-8")
        arguments = ["--configfile", config, "--directory", self.folder, *options]
        return [sys.executable, "-m", "snakemake", "--cores", "1", *map(str, arguments)]

    def run(self, *options, status=0, cwd=ROOT, env=None):
        """Run from the checkout, and count the jobs of each rule."""
        earlier = set(self.folder.glob(".snakemake/log/*"))
        done = subprocess.run(
            self.command(*options), capture_output=True, text=True, cwd=cwd, env=env, check=False
        )
        self.output = done.stdout + done.stderr
        assert done.returncode == status, self.output
        logs = set(self.folder.glob(".snakemake/log/*")) - earlier
        self.log = "".join(path.read_text() for path in logs)
        jobs = Counter(re.findall(r"^Finished jobid: \d+ \(Rule: (\w+)\)", self.log, re.M))
        del jobs["all"]
        return dict(jobs)


def tables(folder):
    """The bytes of every result under a folder, apart from pages, logs and settings."""
    patterns = ("*.tsv", "*.parquet", "*.fasta", "model.json")
    found = {
        str(path.relative_to(folder)): path.read_bytes()
        for pattern in patterns
        for path in folder.rglob(pattern)
        if "work" not in path.relative_to(folder).parts
    }
    assert found
    return found


def differences(first, second):
    first, second = tables(first), tables(second)
    return sorted(name for name in first | second if first.get(name) != second.get(name))
