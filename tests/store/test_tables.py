import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proteinang.errors import UserError
from proteinang.store.atomic import atomic_path
from proteinang.store.model_file import read_model
from proteinang.store.tables import Table, write_table

NAMES = Table("names.tsv", "", {"name": (pl.String, ""), "value": (pl.Float64, "")})


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.none() | st.text("'=+-@\t\n\r\" aé1", max_size=5), min_size=1))
def test_any_text_comes_back(tmp_path_factory, names):
    folder = tmp_path_factory.mktemp("table")
    NAMES.write(pl.DataFrame({"name": names, "value": -1.5}), folder)
    assert NAMES.read(folder).rows() == [(name, -1.5) for name in names]


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    write_table(pl.DataFrame({"name": ["=cmd|x", "@a"], "value": [-1.5, None]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "name,value\n'=cmd|x,-1.5\n'@a,\n"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[1]", "not a proteinang model"),
        ('{"format_version": 99, "kind": "family"}', "upgrade"),
        ('{"format_version": 1, "kind": "mixture"}', "holds a mixture model"),
    ],
)
def test_other_files_are_not_taken_for_a_model(tmp_path, text, message):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(UserError, match=message):
        read_model(tmp_path / "model.json", "family")
