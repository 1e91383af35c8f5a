import pytest

from proteinang.structures import residue_table
from tests.structures.samples import text


@pytest.fixture
def save(tmp_path):
    """Write bytes, text or a list of lines, and return the path."""

    def write(content, name="sample.pdb"):
        content = text(content) if isinstance(content, list) else content
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(save):
    return lambda content, name="sample.pdb", **more: residue_table(save(content, name), **more)
