"""PDB files as programs really write them, mended so that gemmi reads them rightly.

The text is handled as a matrix of bytes, a row per line. Columns count from 0 here.
"""

import re
from functools import reduce
from operator import or_
from typing import Literal

import gemmi
import numpy as np
from numpy.typing import NDArray

from proteinang.errors import UserError
from proteinang.geometry.periodic import box_vectors
from proteinang.structures.chemistry import FORCE_FIELD_KINDS, SPARE_ATOMS, NameTable
from proteinang.structures.polymers.atoms import changes

WIDTH = 80
MAX_LINES = 20_000_000  # short lines are padded, so this keeps the matrix under 2 GB
SPACE = ord(" ")
Lines = NDArray[np.uint8]
CENTRAL_ATOMS = (b" CA ", b"CA  ", b" C4'", b"C4' ", b" C4*", b"C4* ")
SPARE_NAMES = NameTable(f" {name:3}".encode() for name in SPARE_ATOMS.split())
NEEDED_RECORDS = NameTable(
    b"ATOM,HETA,TER ,MODE,ENDM,END ,HEAD,TITL,EXPD,CRYS,MODR,SEQR".split(b",")
)
# gemmi gathers a residue's scattered atoms; a topology must keep them in the trajectory's order.
Purpose = Literal["whole", "torsions", "topology"]


def read_pdb(content: bytes, purpose: Purpose) -> gemmi.Structure:
    """Parse a PDB file's text. Each stretch between TER records becomes a chain of its own."""
    lines = _as_matrix(content)
    _blank_foreign_lines(lines)
    records = _field(lines, 0)
    atoms = np.flatnonzero(_is(records, b"ATOM", b"HETA"))
    if not len(atoms):
        raise UserError("has no ATOM or HETATM records")
    if not content.isascii():  # gemmi could not hand such text to Python
        lines[lines > 127] = ord("?")
    _refuse_truncated(content, lines, records, atoms)
    _refuse_bad_coordinates(lines, atoms)
    _blank_false_charges(lines, atoms)
    if purpose == "whole":
        _add_elements(lines, atoms)
    _mend_models(lines, records, atoms)
    long_names = _shorten_residue_names(lines, atoms)
    starts = _unmarked_molecules(lines, records, atoms, keep_order=purpose == "topology")
    if len(starts):
        lines = np.insert(lines, starts, _line(b"TER"), axis=0)
    elif purpose == "torsions":
        lines = lines.compress(_needed_for_torsions(lines, records), axis=0)
    structure = gemmi.read_pdb_string(lines.tobytes(), split_chain_on_ter=True)
    if long_names:
        for residue in (r for model in structure for chain in model for r in chain):
            residue.name = long_names.get(residue.name, residue.name)
    return structure


def pdb_boxes(content: bytes) -> NDArray:
    """The cell of every CRYST1 record in Å, shaped (records, 3, 3). gemmi keeps only the last."""
    fields = re.findall(rb"\nCRYST1(.{9})(.{9})(.{9})(.{7})(.{7})(.{7})", b"\n" + content)
    try:
        cells = np.array(fields, float).reshape(-1, 6)
    except ValueError:
        cells = np.zeros((0, 6))
    return box_vectors(cells[:, :3], cells[:, 3:])


def _blank_foreign_lines(lines: Lines) -> None:
    """Rosetta appends scores named `model` or `atom_pair`, which gemmi would take for records."""
    # The underscore and the small letters come after every character of a record's name.
    foreign = np.flatnonzero(_field(lines, 0, "<u8").view(np.uint8) >= ord("_"))
    lines[foreign[foreign % 8 < 6] // 8, :4] = ord("#")


def _needed_for_torsions(lines: Lines, records: NDArray) -> NDArray[np.bool_]:
    """About half of a typical file. gemmi need not parse the rest."""
    names = _field(lines, 12)
    hydrogen = _is(_field(lines, 76, "<u2"), b" H") & ~_is(names, b"HO3'", b" H3T")
    spare = _is(records, b"ATOM") & (hydrogen | SPARE_NAMES.has(names))
    water = _is(records, b"HETA") & _is(_field(lines, 17), b"HOH ")
    water[water.argmax()] = False  # a file of water alone still has atoms
    return NEEDED_RECORDS.has(records) & ~spare & ~water


def _as_matrix(content: bytes) -> Lines:
    flat = np.frombuffer(content, np.uint8)
    if len(flat) % (WIDTH + 1) == 0 and (flat[WIDTH :: WIDTH + 1] == ord("\n")).all():
        lines = flat.reshape(-1, WIDTH + 1).copy()  # as the wwPDB writes it
    else:
        if len(content) > MAX_LINES and max(map(content.count, (b"\n", b"\r"))) > MAX_LINES:
            raise UserError(f"has more than {MAX_LINES:,} lines, the limit for one structure")
        lines = np.array(content.splitlines(), f"S{WIDTH + 1}")[:, None].view(np.uint8)
        np.maximum(lines, SPACE, out=lines)
        lines[:, WIDTH] = ord("\n")
    return lines


def _line(text: bytes) -> Lines:
    return np.frombuffer(text.ljust(WIDTH) + b"\n", np.uint8)


def _field(lines: Lines, start: int, dtype: str = "<u4") -> NDArray:
    """Adjacent columns as one value a line."""
    return lines[:, start : start + np.dtype(dtype).itemsize].view(dtype)[:, 0].copy()


def _is(field: NDArray, *texts: bytes) -> NDArray[np.bool_]:
    return reduce(or_, (field == int.from_bytes(text, "little") for text in texts))


def _refuse_truncated(content: bytes, lines: Lines, records: NDArray, atoms: NDArray) -> None:
    """Without END, a file is whole unless its last line, its models or its header show a loss."""
    if _is(records[atoms[-1] + 1 :], b"END ", b"ENDM", b"CONE", b"MAST").any():
        return
    *earlier, last = content[-20 * WIDTH :].splitlines()
    usual = [len(line.rstrip()) for line in earlier[1:] if line.startswith(last[:4])]
    among_atoms = any(record.startswith(last[:4]) for record in (b"ATOM", b"HETATM", b"ANISOU"))
    if among_atoms and content[-1:] not in b"\r\n" and len(last) < min(usual, default=54):
        raise UserError("is truncated: it ends in the middle of an atom's line")
    model_ends = np.searchsorted(atoms, np.flatnonzero(_is(records, b"ENDM")))
    if len(model_ends):
        whole = len(atoms) - model_ends[-1] >= model_ends[0]
    else:
        whole = not _is(records, b"HEAD").any() or _ends_its_chains(lines, records, atoms)
    if not whole:
        raise UserError("is truncated: it ends among the atoms. If it is whole, add a line END")


def _ends_its_chains(lines: Lines, records: NDArray, atoms: NDArray) -> bool:
    """Whether the chains that SEQRES announces are all there, the last of them to its end."""
    announced = lines[_is(records, b"SEQR")]
    if not len(announced) or lines[atoms[-1], 17:20].tobytes() == b"HOH":  # water comes last
        return True
    central = atoms[_is(_field(lines, 12)[atoms], *CENTRAL_ATOMS)]
    if not len(central) or not np.isin(announced[:, 11], lines[atoms, 21]).all():
        return False
    after = slice(central[-1], None)
    if _is(records[after], b"TER ").any() or _is(_field(lines, 12)[after], b" OXT").any():
        return True
    chain = lines[central[-1], 21]
    observed = np.unique(_field(lines, 22, "S5")[central[lines[central, 21] == chain]])
    return len(observed) >= len(announced[announced[:, 11] == chain, 18:70].tobytes().split())


def _refuse_bad_coordinates(lines: Lines, atoms: NDArray) -> None:
    """gemmi reads a field that is not a number, such as ********, as zero."""
    usual = np.ones(len(lines), bool)
    for start in (30, 38, 46):
        usual &= lines[:, start + 4] == ord(".")
    for row in atoms[~usual[atoms]]:
        text = lines[row, 30:54].tobytes().decode(errors="replace")
        try:
            for start in (0, 8, 16):
                float(text[start : start + 8])
        except ValueError:
            raise UserError(
                f"line {row + 1} does not have three numbers in columns 31–54, but '{text}'"
            ) from None


def _blank_false_charges(lines: Lines, atoms: NDArray) -> None:
    """Before 1996 the last eight columns held the entry's code and a line number."""
    marked = atoms[~_is(_field(lines, 78, "<u2")[atoms], b"  ")]
    if not (_is(lines[marked, 78], b"+", b"-") | _is(lines[marked, 79], b"+", b"-")).all():
        numbered = (lines[atoms, 79] - ord("0") < 10).all()
        lines[atoms, 72 if numbered else 78 : WIDTH] = SPACE


def _add_elements(lines: Lines, atoms: NDArray) -> None:
    """Without an element, gemmi takes a left-justified CA for calcium."""
    bare = atoms[_is(_field(lines, 76, "<u2")[atoms], b"  ")]
    organic = bare[np.isin(lines[bare, 12], list(b"CHNOPS")) & (lines[bare, 0] == ord("A"))]
    names, residues = (np.strings.strip(_field(lines, at, "S3")[organic]) for at in (12, 17))
    organic = organic[names != residues]
    lines[organic, 77] = lines[organic, 12]


def _mend_models(lines: Lines, records: NDArray, atoms: NDArray) -> None:
    """VMD and `cat` part frames with END, where gemmi would stop, and repeat model numbers."""
    ends = np.flatnonzero(_is(records[: atoms[-1]], b"END "))
    lines[ends] = _line(b"ENDMDL")
    starts = np.flatnonzero(_is(records, b"MODE"))
    if len(starts) > 1 or (starts > atoms[0]).any():
        lines[starts] = _line(b"ENDMDL")  # gemmi then numbers the models itself


def _shorten_residue_names(lines: Lines, atoms: NDArray) -> dict[str, str]:
    """Give each four-letter name a stand-in: gemmi takes its last letter for part of the chain."""
    wide = atoms[lines[atoms, 20] != SPACE]
    if not len(wide):
        return {}
    names, which = np.unique(_field(lines, 17, "S4")[wide], return_inverse=True)
    long_names: dict[str, str] = {}
    for index, raw_name in enumerate(names[:256].tolist()):
        name, rows = raw_name.decode(errors="replace").strip(), wide[which == index]
        if name in FORCE_FIELD_KINDS or name[:3] == "TIP" or (lines[rows, 21] == SPACE).all():
            stand_in = f"~{index:02X}"
            lines[rows, 17:21] = list(f"{stand_in} ".encode())
            long_names[stand_in] = name
    return long_names


def _unmarked_molecules(
    lines: Lines, records: NDArray, atoms: NDArray, keep_order: bool
) -> NDArray:
    """Lines that start a molecule with no TER before them: a new segment or numbers used again."""
    # Read big-endian, the chain, number and insertion code sort as they should.
    place = _field(lines, 19, "<u8")[atoms].byteswap() & np.uint64(2**48 - 1)
    new_place = changes(place)
    starts = changes(_field(lines, 72)[atoms])
    if starts.sum() > max(2, new_place.sum() / 2):  # no segments, but serial numbers or charges
        lines[atoms, 72:76], starts[1:] = SPACE, False
    starts &= new_place
    if keep_order or _repeats_residues(lines, records, atoms, place):
        starts[1:] |= place[1:] < place[:-1]
        # A neighbour with the very same number begins where the first atom's name comes again.
        names = _field(lines, 12, "S5")[atoms]
        first = np.maximum.accumulate(np.where(new_place, np.arange(len(atoms)), 0))
        # With partial occupancy it is rather an alternate location that has lost its label.
        occupancy = _field(lines, 54, "S6")[atoms]
        partial = (occupancy > b"  0.00") & (occupancy < b"  1.00")
        starts |= (names == names[first]) & changes(names) & ~new_place & ~partial
    return atoms[starts][1:]  # the first atom always counts as a change


def _repeats_residues(lines: Lines, records: NDArray, atoms: NDArray, place: NDArray) -> bool:
    central = np.flatnonzero(_is(_field(lines, 12)[atoms], *CENTRAL_ATOMS))
    rows = atoms[central]
    if (np.diff(place[central].view(np.int64)) > 0).all():
        return False
    stretch = np.searchsorted(
        np.flatnonzero(_is(records, b"TER ", b"ENDM", b"END ", b"MODE")), rows
    )
    keys = place[central] << np.uint64(8) | lines[rows, 16]
    order = np.lexsort((keys, stretch))
    return not (changes(keys[order], stretch[order])).all()
