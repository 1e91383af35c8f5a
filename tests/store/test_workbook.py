import zipfile

import pytest

from proteinang.errors import UserError
from proteinang.sources.named.sheet import MemberSheet
from proteinang.store.numeric_columns import columns_note, read_numbers

OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def cell(place, value):
    if not isinstance(value, str):
        return f'<c r="{place}"><v>{value}</v></c>'
    if value == "#N/A":
        return f'<c r="{place}" t="e"><f>NA()</f><v>#N/A</v></c>'
    return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'


def workbook(path, columns="BCDE", **sheets):
    """The least that makes an .xlsx file. Each sheet gives its rows by number."""
    listed = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
    links = "".join(
        f'<Relationship Id="{name}" Type="{OFFICE}/worksheet" Target="worksheets/{name}.xml"/>'
        for name in sheets
    )
    with zipfile.ZipFile(path, "w") as book:
        book.writestr(
            "_rels/.rels",
            f'<Relationships><Relationship Id="book" Type="{OFFICE}/officeDocument" '
            'Target="xl/workbook.xml"/></Relationships>',
        )
        book.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{OFFICE}"><sheets>{listed}</sheets></workbook>'
        )
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for name, rows in sheets.items():
            text = "".join(
                f'<row r="{number}">'
                + "".join(cell(f"{c}{number}", v) for c, v in zip(columns, row, strict=False))
                + "</row>"
                for number, row in rows.items()
            )
            page = f"<worksheet><sheetData>{text}</sheetData></worksheet>"
            book.writestr(f"xl/worksheets/{name}.xml", page)
    return path


def test_members_come_from_the_first_worksheet_that_lists_any(tmp_path):
    rows = {
        2: ["My kinases"],
        4: ["Note", "PDB", "Chain", "Group"],
        5: ["#N/A", 1914, "A,B", 1],
        7: ["two\nlines", 1e10, "NA", "apo"],
    }
    old = {1: ["pdb"], 2: ["2PTN"]}
    sheet = MemberSheet(workbook(tmp_path / "m.xlsx", Read={1: ["Hello"]}, Now=rows, Old=old))
    assert [(i.origin[-5:], i.source, i.chain, i.labels) for i in sheet.items(None)] == [
        ("row 5", "1914", "A,B", {"group": "1"}),
        ("row 7", "10000000000", "NA", {"note": "two lines", "group": "apo"}),
    ]
    assert "m.xlsx (worksheet Now)" in sheet.notes()[0]


def test_numbers_keep_their_digits(tmp_path):
    rows = {1: ["Phi (deg)", "psi", "Residue"], 2: [-63.123456789, 41, "A"], 3: ["#N/A", 1e-4]}
    path = workbook(tmp_path / "t.xlsx", Angles=rows)
    table = read_numbers(path, ["phi", "psi"])
    assert table.rows() == [(2, -63.123456789, 41), (3, None, 1e-4)]
    assert columns_note(path, ["phi", "psi", "absent"]) == (
        "Columns of t.xlsx (worksheet Angles) that were used: phi, psi. Not used: residue."
    )


def test_a_stray_far_cell_is_refused_before_it_fills_the_memory(tmp_path):
    path = workbook(tmp_path / "t.xlsx", ["A", "XFD"], S={1: ["phi"], 1_000_000: [1, "x"]})
    with pytest.raises(UserError, match="as far as XFD1000000"):
        read_numbers(path, ["phi"])
