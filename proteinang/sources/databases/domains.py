"""The members of a Pfam, Rfam or CATH family, read from each database's table of the whole PDB."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Literal, NamedTuple

from proteinang.config.ranges import normal_ranges
from proteinang.errors import UserError
from proteinang.sources.identifiers import parse_identifier

SIFTS_COLUMNS = ("PDB", "CHAIN", "PDB_START", "PDB_END", "PFAM_ACCESSION")
# Label and author numbers differ in many entries, so hundreds of rows never agree by chance.
SIFTS_SAMPLE = 1000
SIFTS_LEAST_EVIDENCE = 200


class Domain(NamedTuple):
    identifier: str
    chain: str  # the author's, in all three tables
    residues: str | None
    numbering: Literal["author", "label"]
    reason: str | None = None


def read_domains(database: str, table: bytes, accession: str) -> list[Domain]:
    """Raises ValueError if the table is not in the database's format."""
    return sorted(set(READERS[database](table, accession)), key=str)


def _lines_with(table: bytes, word: str) -> Iterator[str]:
    """A family is a few of a million lines, so search the bytes and split only those."""
    needle, end = word.encode(), 0
    while (at := table.find(needle, end)) >= 0:
        end = table.find(b"\n", at) % (len(table) + 1)  # -1 becomes the table's end
        yield table[table.rfind(b"\n", 0, at) + 1 : end].decode(errors="replace").rstrip("\r")


def _domain(
    entry: str,
    chain: str,
    residues: str,
    numbering: Literal["author", "label"],
    in_file_order: bool = False,
) -> Domain:
    if not (identifier := parse_identifier(entry)):
        raise ValueError(f"'{entry[:40]}' is not a PDB identifier")
    try:
        return Domain(identifier, chain, normal_ranges(residues, in_file_order), numbering)
    except UserError as error:
        return Domain(identifier, chain, None, numbering, f"as the database lists it, {error}")


def sifts_rows(table: bytes, word: str) -> Iterator[dict[str, str]]:
    header = next(_lines_with(table[:10_000], "PFAM_ACCESSION"), "").split("\t")
    if missing := [name for name in SIFTS_COLUMNS if name not in header]:
        raise ValueError(f"it has no column {missing[0]}")
    for line in _lines_with(table, word):
        cells = ("" if cell == "None" else cell.strip() for cell in line.split("\t"))
        row = dict(zip(header, cells, strict=False))
        if row.get("PFAM_ACCESSION", "").startswith(word) and row["PDB"] != "PDB":
            yield row


def _pfam(table: bytes, accession: str) -> Iterator[Domain]:
    by_author = _repeats_author_numbers(table)
    for row in sifts_rows(table, accession):
        first, last = row["PDB_START"], row["PDB_END"]
        if by_author:
            first += row.get("AUTH_PDBRES_START_INS_CODE", "")
            last += row.get("AUTH_PDBRES_END_INS_CODE", "")
        yield _domain(
            row["PDB"], row["CHAIN"], f"{first}-{last}", "author" if by_author else "label"
        )


def _repeats_author_numbers(table: bytes) -> bool:
    """Whether PDB_START holds the author's numbers, which SIFTS does not document.

    If it holds label numbers, it often differs from the author's number in the same row.
    """
    agreements = [
        row["PDB_START"] == row["AUTH_PDBRES_START"]
        for row in islice(sifts_rows(table, "PF"), SIFTS_SAMPLE)
        if row.get("AUTH_PDBRES_START")
    ]
    return len(agreements) >= SIFTS_LEAST_EVIDENCE and all(agreements)


def _rfam(table: bytes, accession: str) -> Iterator[Domain]:
    if not re.search(rb"^RF\d{5}\t", table[:10_000], re.MULTILINE):
        raise ValueError("its rows do not start with an Rfam accession")
    for line in _lines_with(table, f"{accession}\t"):
        _, entry, chain, start, end, *rest = line.split("\t")
        # A release's table has only significant rows, and lacks the column that says so.
        significant = len(rest) < 6 or rest[5].strip() == "1"
        if significant and int(start) <= int(end):  # otherwise a match to the reverse strand
            yield _domain(entry, chain, f"{start}-{end}", "label")


def _cath(table: bytes, accession: str) -> Iterator[Domain]:
    if not re.search(rb"^\w+ \S+ [\d.]+ \S+:", table[:10_000], re.MULTILINE):
        raise ValueError("its rows are not domain, status, superfamily and segments")
    for line in _lines_with(table, f" {accession} "):
        name, _, _, segments, *_ = line.split()
        ranges, chains = zip(*(segment.split(":") for segment in segments.split(",")), strict=True)
        entry = name[:12] if name.lower().startswith("pdb_") else name[:4]
        domain = _domain(entry, chains[0], ",".join(ranges), "author", in_file_order=True)
        yield domain._replace(reason="the domain spans chains") if len(set(chains)) > 1 else domain


READERS: dict[str, Callable[[bytes, str], Iterator[Domain]]] = {
    "pfam": _pfam,
    "rfam": _rfam,
    "cath": _cath,
}
