import gzip

import polars as pl
import pytest

from proteinang.errors import UserError
from proteinang.store.numeric_columns import ROW, read_numbers, read_rows
from proteinang.store.spreadsheet import read_text

CLEAN = "name,phi,psi\n007,-63.5,41\n1e10,,150.25\n"
SAME = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal comma": 'name,phi,psi\n007,"-63,5",41\n1e10,"","150,25"\n',
    "spaces": CLEAN.replace(",", " , "),
    "spaces and quotes": '"name", "phi", "psi"\n"007", "-63.5", "41"\n"1e10", , "150.25"\n',
    "headers": CLEAN.replace("name,phi,psi", "# Name ,PHI (deg),Psi [°]"),
    "title": "Torsions, by name\n\nphi,in degrees\n,,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("41\n", "41\n\n  \n,,\n") + ",,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "index column": ",name,phi,psi\n0,007,-63.5,41\n1,1e10,,150.25\n",
    "typography": CLEAN.replace("-", "−").replace("41", "41°"),
    **{word: CLEAN.replace(",,", f",{word},") for word in ["NA", "n/a", "NaN", "#N/A", "-", "."]},
}


def saved(tmp_path, content, name="table.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def rows(path):
    return read_numbers(path, ["phi", "psi"], ["name", "absent"]).drop(ROW).rows()


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_values(tmp_path, form):
    assert rows(saved(tmp_path, SAME[form])) == [(-63.5, 41.0, "007"), (None, 150.25, "1e10")]
    sheet = read_text(saved(tmp_path, SAME[form]), ["name", "phi", "psi"])
    assert sheet.header == ["name", "phi", "psi"]
    assert [row["name"] for row in sheet.rows.values()] == ["007", "1e10"]


def test_gzip_and_parquet(tmp_path):
    expected = rows(saved(tmp_path, CLEAN))
    assert rows(saved(tmp_path, gzip.compress(CLEAN.encode()), "t.CSV.GZ")) == expected
    table = {"Name": ["007", "1e10"], "phi": [-63.5, float("nan")], "PSI": ["41", "150.25"]}
    pl.DataFrame(table | {"atoms": [[1], [2]]}).write_parquet(tmp_path / "t[1].parquet")
    assert rows(tmp_path / "t[1].parquet") == expected
    assert read_text(tmp_path / "t[1].parquet", ["name"]).rows[2]["name"] == "1e10"


def test_text_stays_text_and_rows_keep_their_numbers(tmp_path):
    path = saved(tmp_path, 'My family\nStructure,Chains,PDB id\n1e10,"A,B",007\n\n 2ptn ,NA,\n')
    table = read_text(path, ["structure", "file"])
    assert table.rows == {
        3: {"structure": "1e10", "chains": "A,B", "pdb_id": "007"},
        5: {"structure": "2ptn", "chains": "NA", "pdb_id": ""},
    }


def test_rows_can_be_read_as_they_were_written(tmp_path):
    path = saved(tmp_path, "Title\n Phi (deg);Note;Note\n-63,5;007;b\n")
    assert read_rows(path, ["PHI"]).to_dicts() == [
        {ROW: 3, "Phi (deg)": "-63,5", "Note": "007", "Note_2": "b"}
    ]


def test_one_column_with_decimal_commas(tmp_path):
    table = read_numbers(saved(tmp_path, "angle\n12,5\n-3\n"), ["Angle"])
    assert table["angle"].to_list() == [12.5, -3]


@pytest.mark.parametrize(
    ("rows", "message"),
    [("2ptn,A,B\n", "row 2 has more cells"), ('2ptn,"A\n1tgn,B', "cannot be read")],
)
def test_stray_separators_and_quotes_in_text(tmp_path, rows, message):
    with pytest.raises(UserError, match=message):
        read_text(saved(tmp_path, "structure,chains\n" + rows), ["structure"])


def test_other_encodings_matter_only_in_columns_that_are_used(tmp_path):
    path = saved(tmp_path, "name,phi (°),note\na,1,café\n".encode("cp1252"))
    assert read_numbers(path, ["phi"])["phi"].to_list() == [1]
    assert read_text(path, ["name"]).rows[2]["name"] == "a"
    with pytest.raises(UserError, match=r"row 2, column note.*UTF-8"):
        read_text(path, ["name", "note"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("1,2\n3,4\n", "no header row naming any of phi, psi"),
        ("phi,omega\n1,2\n", "no column 'psi'; it has phi, omega"),
        ("phi,psi,Phi\n1,2,3\n", "more than one column called 'phi'"),
        ("phi,psi\n1,2\n\n3,about 4\n", "row 4, column psi: 'about 4' is not a number"),
        ("phi,psi\n1,#DIV/0!\n", "is not a number"),
        ("phi,psi\n1,inf\n", "not a finite number"),
        ("phi,psi\n1,2\n-63,5,41,2\n", "row 3 has more cells than the header"),
        ("phi;psi\n1.5;2\n1,234;2\n", "row 3, column phi: '1,234' has a comma"),
        (CLEAN + "Total,-63.5,191.25\n", "row 4.*sums up other rows"),
        ('phi,psi\n1,"2\n3,4\n', "cannot be read|not a number"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_mistakes_are_named(tmp_path, content, message):
    with pytest.raises(UserError, match=f"table.csv.*({message})"):
        rows(saved(tmp_path, content))


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.gz"])
def test_files_that_are_not_what_their_name_says(tmp_path, name):
    with pytest.raises(UserError, match=name):
        rows(saved(tmp_path, CLEAN, name))
