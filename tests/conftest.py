import os
import subprocess
import sys
from pathlib import Path

import pytest

# Matrices here are small, so BLAS threads only compete with parallel tests.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

ROOT = Path(__file__).parents[1]


def optional_folder(name):
    folder = ROOT.parent / "shared" / name
    if not folder.is_dir():
        pytest.skip(f"needs ../shared/{name}")
    return folder


@pytest.fixture(scope="session")
def shared_data():
    return optional_folder("data")


@pytest.fixture(scope="session")
def shared_services():
    return optional_folder("services")


@pytest.fixture(scope="session")
def example_data():
    return ROOT / "config" / "example"


@pytest.fixture(scope="session")
def proteinang_command():
    """Run `proteinang ARGS` as a user would, and check its exit status."""

    def run(*args, status=0, **options):
        command = [sys.executable, "-m", "proteinang", *map(str, args)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run
