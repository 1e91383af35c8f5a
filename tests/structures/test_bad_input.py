"""A file that cannot be used gives a message with its name and the cause, never a traceback."""

import gzip

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from proteinang import torsions
from proteinang.errors import UserError
from proteinang.structures import compression, read_structure, write_structure
from proteinang.structures.file_names import structure_name
from tests.structures.samples import EXAMPLE, PEPTIDE, STRAND, as_mmcif, edited, name, put, text

PDB, MMCIF = text(PEPTIDE), as_mmcif(PEPTIDE)
ARCHIVE = gzip.compress(PDB.encode())
HEADER = ["HEADER    HYDROLASE", "SEQRES   1 A   10  ILE VAL GLY GLY TYR GLU CYS ARG LYS ASN"]
ATOM_SITE = MMCIF[MMCIF.index("loop_\n_atom_site.") :]
ARCHIVE_CIF = f"data_1ABC\n# \n_pdbx_database_status.status_code REL\n# \n{ATOM_SITE}# \n"

BAD = {
    "empty": (b"", "empty"),
    "blank": (b"\n \n", "empty"),
    "empty archive": (gzip.compress(b""), "empty"),
    "HTML": ("\n<!DOCTYPE html><html><body>404</body></html>", "HTML"),
    "JSON": ('{"status": 404}', "is JSON"),
    "FASTA": (">1ABC\nIVGGY\n", "is a FASTA file"),
    "SDF": ("name\n\n\n  1  0  0  0  0  0  0  0  0  0999 V2000\n", "is an SDF"),
    "PDBML": ('<?xml version="1.0"?>\n<PDBx:datablock>', "is PDBML"),
    "PSF": ("PSF EXT\n", "is a PSF topology, which has no coordinates"),
    "XYZ": ("1\nwater\nO 0.0 0.0 0.0\n", "is an XYZ file, .* needs a topology"),
    "XTC": ((EXAMPLE / "peptide/run1.xtc").read_bytes()[:900], "is an XTC trajectory"),
    "two tables of atoms": (MMCIF + ATOM_SITE, "has 2 tables of atoms"),
    "binary": (bytes(range(256)), "not a PDB, mmCIF or BinaryCIF"),
    "UTF-16": (PDB.encode("utf-16"), "UTF-16"),
    "cut archive": (ARCHIVE[:500], "archive is truncated"),
    "corrupt archive": (ARCHIVE[:300] + bytes(50) + ARCHIVE[350:], "archive is corrupt"),
    "header alone": (HEADER, "no ATOM"),
    "PDB cut in a number": (PDB[: 81 * 20 + 50], "truncated"),
    "PDB cut after the numbers": (PDB[: 81 * 20 + 62], "truncated"),
    "PDB cut in a record's name": (PDB[: 81 * 20 + 3], "truncated"),
    "entry cut between lines": (HEADER + PEPTIDE[:30], "truncated"),
    "entry cut after a chain": ([*HEADER, "SEQRES   1 B    1  GLY", *PEPTIDE, "TER"], "truncated"),
    "models cut between lines": (
        ["MODEL 1", *PEPTIDE, "ENDMDL", "MODEL 2", *PEPTIDE[:9]],
        "truncated",
    ),
    "mmCIF cut in a row": (MMCIF[:-30], "truncated"),
    "mmCIF cut between rows": (ARCHIVE_CIF[: ARCHIVE_CIF.rindex("ATOM")], "truncated"),
    "mmCIF cut before the atoms": (MMCIF.replace(ATOM_SITE, ""), "no atoms"),
    "mmCIF without y": (MMCIF.replace("Cartn_y", "other"), "lacks a required column"),
    "BinaryCIF cut": (b"\x83\xa7version\xa50.3.0\xaadataBlocks\x91", "damaged BinaryCIF"),
    "overflow": (edited(PEPTIDE, 30, "********", [2]), "line 9 .* columns 31–54"),
    "NaN": (edited(PEPTIDE, 38, "     nan", [2]), "VAL 2 of chain A .* not finite"),
    "infinity": (edited(PEPTIDE, 46, "    -inf", [2]), "not finite"),
    "unknown in mmCIF": (MMCIF.replace(PEPTIDE[0][30:38].strip(), "?"), "not finite"),
    "shifted columns": ([put(a, 30, " " + a[30:70]) for a in PEPTIDE], "columns 31–54"),
}


@pytest.mark.parametrize("kind", BAD)
def test_the_message_names_the_file_and_the_cause(save, kind):
    content, cause = BAD[kind]
    with pytest.raises(UserError, match=rf"given\.cif: .*{cause}"):
        torsions(save(content, "given.cif"))


def test_whole_entries_are_not_taken_for_truncated(save):
    assert len(torsions(save(ARCHIVE_CIF))) == len(torsions(save([*HEADER, *PEPTIDE, "END"]))) == 10


def test_missing_files_and_empty_folders(tmp_path):
    with pytest.raises(UserError, match=r"absent\.pdb: the file does not exist"):
        read_structure(tmp_path / "absent.pdb")
    with pytest.raises(UserError, match="holds no PDB"):
        torsions(tmp_path)
    with pytest.raises(UserError, match="no files"):
        torsions([])


@pytest.mark.parametrize(
    ("lines", "remark", "rows"),
    [
        ([a for a in PEPTIDE if name(a) == "CA"], "Cα-only", 10),
        ([a for a in STRAND if name(a) == "P"], "trace", 6),
        ([put(PEPTIDE[0], 12, " O   HOH")], "no protein or nucleic acid", 0),
    ],
)
def test_files_without_angles_are_reported(save, lines, remark, rows):
    with pytest.warns(UserWarning, match=rf"sample\.pdb: .*{remark}"):
        table = torsions(save(lines))
    assert (len(table), table["phi"].count(), table["eta"].count()) == (rows, 0, 0)


def test_the_size_limit_holds_before_and_after_inflating(save, monkeypatch):
    for constant, size in (("PIECE_BYTES", 1000), ("UNMEASURED_BYTES", 3000)):
        monkeypatch.setattr(compression, constant, size)
    monkeypatch.setattr(compression, "MAX_BYTES", len(PDB))
    assert len(torsions(save(ARCHIVE))) == 10
    for content in (PDB + "\n", gzip.compress(PDB.encode() + b"\n")):
        with pytest.raises(UserError, match="limit"):
            torsions(save(content))


def test_a_structure_is_not_written_under_another_suffix(save, tmp_path):
    with pytest.raises(UserError, match=r"must end in \.pdb or \.cif"):
        write_structure(read_structure(save(PEPTIDE)), tmp_path / "out.txt")


@pytest.mark.parametrize("path", ["d/1a.v2.pdb", "1a.v2.CIF.GZ", "d.x/1a.v2.bcif.gz", "1a.v2.xtc"])
def test_a_name_loses_its_extensions_only(path):
    assert structure_name(path) == "1a.v2"


SPLIT = edited(PEPTIDE[:8], 16, "A") + edited(PEPTIDE[:8], 16, "B") + PEPTIDE[8:30]
SEEDS = [text(SPLIT), text(["MODEL 1", *STRAND[:50], "ENDMDL"]), as_mmcif(SPLIT), ARCHIVE_CIF]
WORDS = [b"\n", b"\r", b"\nTER\n", b"\nEND\n", b"\nMODEL\n", b"\n# \n", b"nan", b"9e99", b"?", b"'"]
EDITS = st.tuples(
    st.floats(0, 1),
    st.integers(0, 90),
    st.sampled_from(WORDS) | st.binary(max_size=6),
    st.booleans(),
)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(
    deadline=None, derandomize=True, max_examples=200, suppress_health_check=list(HealthCheck)
)
@given(st.sampled_from(SEEDS), st.lists(EDITS, min_size=1, max_size=4))
def test_damage_gives_angles_or_a_message(save, seed, edits):
    content = bytearray(seed.encode())
    for place, removed, added, in_place in edits:
        at = int(place * len(content))
        content[at : at + (len(added) if in_place else removed)] = added
    try:
        table = torsions(save(bytes(content)))
    except UserError as error:
        assert "sample.pdb: " in str(error)
    else:
        angles = table["phi"].drop_nulls().to_numpy()
        assert np.all((angles > -180) & (angles <= 180))
