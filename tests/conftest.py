import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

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


@pytest.fixture(scope="session")
def built_once(tmp_path_factory, worker_id):
    """`built_once(name, build)` calls `build(folder)` for only one of the parallel workers."""
    base = tmp_path_factory.getbasetemp()
    base = base if worker_id == "master" else base.parent

    def get(name, build):
        with FileLock(base / f"{name}.lock"):
            if not (base / f"{name}.done").exists():
                shutil.rmtree(base / name, ignore_errors=True)
                (base / name).mkdir()
                build(base / name)
                (base / f"{name}.done").touch()
        return base / name

    return get


@pytest.fixture(scope="session")
def example_run(built_once, proteinang_command):
    """A `proteinang init` folder after its run. Tests must not change it."""

    def build(folder):
        proteinang_command("init", folder)
        proteinang_command("run", cwd=folder)

    return built_once("example", build)
