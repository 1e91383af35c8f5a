"""Each residue's place in UniProt, as its file states it."""

import re
from contextlib import suppress
from typing import NamedTuple

import gemmi
import numpy as np
from numpy.typing import NDArray

from proteinang.structures.chemistry import pack
from proteinang.structures.polymers.atoms import NO_NUMBER, Residues

DATABASES = {"UNP", "UNIPROT", "SWS", "TREMBL"}
DBREF = re.compile(rb"\n(DBREF [^\r\n]*|DBREF1[^\n]*\nDBREF2[^\r\n]*)")


class Segment(NamedTuple):
    """A stretch of a chain that is a stretch of a UniProt sequence. Ranges include both ends."""

    chain: str
    accession: str
    uniprot: tuple[int, int]
    author: tuple[tuple[int, str], ...] | None  # the two ends' numbers and insertion codes
    label: tuple[int, int] | None  # places in the chain's deposited sequence


def pdb_segments(content: bytes) -> list[Segment]:
    """From DBREF records, and the DBREF1 and DBREF2 pairs that hold long accessions."""
    segments = []
    for match in DBREF.finditer(b"\n" + content[: content.find(b"\nATOM ")]):
        line, _, second = match[1].decode("ascii", "replace").partition("\n")
        accession, start, stop = (
            (second[18:40], second[45:55], second[57:67])
            if second
            else (line[33:41], line[55:60], line[62:67])
        )
        if line[26:32].strip() in DATABASES:
            with suppress(ValueError, IndexError):  # a damaged record maps nothing
                first, last = ((int(line[at : at + 4]), line[at + 4]) for at in (14, 20))
                span = int(start), int(stop)
                segments.append(
                    Segment(line[12].strip(), accession.strip(), span, (first, last), None)
                )
    return segments


def mmcif_segments(block: gemmi.cif.Block) -> list[Segment]:
    """From `_struct_ref` and `_struct_ref_seq`."""
    accessions = {
        row.str(0): row.str(2)
        for row in block.find("_struct_ref.", ["id", "db_name", "pdbx_db_accession"])
        if row.str(1).upper() in DATABASES and row.str(2)
    }
    tags = "ref_id pdbx_strand_id db_align_beg db_align_end seq_align_beg seq_align_end"
    tags += " ?pdbx_auth_seq_align_beg ?pdbx_auth_seq_align_end"
    segments = []
    for row in block.find("_struct_ref_seq.", tags.split()):
        with suppress(ValueError, KeyError):
            span, label = (int(row[2]), int(row[3])), (int(row[4]), int(row[5]))
            stated = all(row.has(at) and row.str(at) for at in (6, 7))
            author = ((int(row[6]), " "), (int(row[7]), " ")) if stated else None
            segments.append(Segment(row.str(1), accessions[row.str(0)], span, author, label))
    return segments


def map_residues(residues: Residues, segments: list[Segment], structure: gemmi.Structure) -> None:
    """Fill in `residues.segment`, an index into `segments`, and `residues.uniprot_number`.

    Residues are counted along the deposited sequence or by the author's numbers, whichever spans
    as many residues as the UniProt range. If neither does, the segment has an insertion or a
    deletion at an unknown place, and its residues get no number.
    """
    for index, segment in enumerate(segments):
        rows = np.flatnonzero(residues.chain == pack([segment.chain.encode()])[0])
        length = segment.uniprot[1] - segment.uniprot[0] + 1
        offsets = _offsets(residues[rows], segment, length, structure)
        if offsets is not None:
            inside = (offsets >= 0) & (offsets < length)
            residues.segment[rows[inside]] = index
            residues.uniprot_number[rows[inside]] = segment.uniprot[0] + offsets[inside]


def _offsets(
    chain: Residues, segment: Segment, length: int, structure: gemmi.Structure
) -> NDArray | None:
    """How far each residue of a chain lies from the segment's start."""
    if segment.label and segment.label[1] - segment.label[0] + 1 == length:
        return chain.label_seq.astype(np.int64) - segment.label[0]
    if segment.author is None:
        return None
    first, last = (number for number, _ in segment.author)
    offsets = chain.number.astype(np.int64) - first
    inserted = (chain.icode > ord(" ")) & (offsets >= 0) & (offsets < length) & chain.declared
    if last - first + 1 == length and not inserted.any():
        return offsets
    return None if segment.label else _offsets_in_seqres(chain, segment, length, structure)


def _offsets_in_seqres(
    chain: Residues, segment: Segment, length: int, structure: gemmi.Structure
) -> NDArray | None:
    """A PDB file gives no places in its sequence, so gemmi aligns the residues to SEQRES."""
    if not any(part[0].label_seq for part in structure[0]):
        structure.setup_entities()
        structure.assign_label_seq_id()
    polymer = structure[0].find_chain(segment.chain)
    if polymer is None or segment.author is None:
        return None
    places = {(r.seqid.num, r.seqid.icode): r.label_seq for r in polymer if r.label_seq}
    first, last = map(places.get, segment.author)
    starts = {start for start in (first, last and last - length + 1) if start is not None}
    entity = structure.get_entity_of(polymer.get_polymer())
    if entity and len(entity.full_sequence) == length:
        starts = {1}
    if len(starts) != 1:
        return None
    keys = zip(chain.number.tolist(), map(chr, np.maximum(chain.icode, ord(" "))), strict=True)
    return np.array([places.get(key, NO_NUMBER) for key in keys], np.int64) - starts.pop()
