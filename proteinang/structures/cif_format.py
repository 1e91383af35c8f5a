"""mmCIF and BinaryCIF, through gemmi's CIF documents."""

import io
import re

import gemmi
import numpy as np

from proteinang.errors import UserError

TORSION_CATEGORIES = "entry struct exptl entity pdbx_struct_mod_residue ma_qa_metric atom_site"
# What is read of a BinaryCIF file; decoding the rest would take most of the time.
BINARY_CATEGORIES = (
    f"{TORSION_CATEGORIES} refine em_3d_reconstruction cell symmetry entity_poly entity_poly_seq "
    "struct_asym"
)
ARCHIVE_SEPARATOR = re.compile(rb"\n# ?\r?\n(?:loop_\r?\n)?_(\w+)\.")


def read_mmcif(content: bytes, only_for_torsions: bool) -> gemmi.Structure:
    last_line = content[-400:].rstrip().rpartition(b"\n")[2]
    tables = _archive_tables(content)
    # A cut between two rows leaves valid CIF, but the archives close every table with a #.
    if tables and last_line.startswith((b"ATOM", b"HETATM")):
        raise UserError("is truncated: it ends among the atoms. If it is whole, add a line #")
    abridge = only_for_torsions and "atom_site" in tables and last_line == b"#"
    if abridge:
        needed = (tables[name] for name in TORSION_CATEGORIES.split() if name in tables)
        content = b"".join([b"data_structure", *needed])
    try:
        document = gemmi.cif.read_string(content, check_level=0 if abridge else 1)
    except ValueError as error:
        if "Wrong number of values in loop" in str(error):
            raise UserError(f"is truncated or damaged: a table is incomplete ({error})") from None
        raise
    return _structure(document)


def read_binary_cif(content: bytes) -> gemmi.Structure:
    from biotite.structure.io.pdbx import BinaryCIFFile

    document = gemmi.cif.Document()
    block = document.add_new_block("structure")
    try:
        source = next(iter(BinaryCIFFile.read(io.BytesIO(content)).values()))
        for name in filter(source.__contains__, BINARY_CATEGORIES.split()):
            columns = {key: _as_text(column) for key, column in source[name].items()}
            block.set_mmcif_category(f"_{name}", columns, raw=True)
    except Exception as error:  # Biotite and msgpack raise many kinds on damaged input
        raise UserError(f"is truncated or damaged BinaryCIF ({error})") from None
    return _structure(document)


def _as_text(column: object) -> list[str]:
    values, mask = column.data.array, column.mask  # type: ignore[attr-defined]
    distinct, which = np.unique(values, return_inverse=True)
    words = distinct.astype(str).tolist()
    if values.dtype.kind == "U":
        words = gemmi.cif.quote_list(words)
    if mask is not None:
        which = np.where(mask.array == 0, which, len(words))
    return np.array([*words, "?"], dtype=object)[which].tolist()


def _archive_tables(content: bytes) -> dict[str, memoryview]:
    """The text of each category, if the file is laid out as the wwPDB and AlphaFold DB do it."""
    marks = list(ARCHIVE_SEPARATOR.finditer(content))
    ends = [mark.start() for mark in marks[1:]] + [len(content)]
    tables = {
        mark[1].decode(): memoryview(content)[mark.start() : end]
        for mark, end in zip(marks, ends, strict=False)
    }
    return tables if "pdbx_database_status" in tables and len(tables) == len(marks) else {}


def _structure(document: gemmi.cif.Document) -> gemmi.Structure:
    block = next((block for block in document if block.find_values("_atom_site.Cartn_x")), None)
    if block is None:
        raise UserError("has no atoms: it is truncated, or CIF without an _atom_site table")
    structure = gemmi.make_structure_from_block(block)
    if any("plddt" in kind.lower() for kind in block.find_values("_ma_qa_metric.type")):
        structure.info["_ma_qa_metric.type"] = "pLDDT"
    return structure
