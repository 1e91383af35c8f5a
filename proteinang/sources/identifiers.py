"""Identifiers of PDB entries and AlphaFold models, in one spelling each."""

import re

from proteinang.config.ranges import MONTHS

PDB = re.compile(r"(?:PDB_0000)?([1-9][0-9A-Z]{3})|PDB_([0-9A-Z]{8})")
UNIPROT = r"(?:[OPQ][0-9][A-Z0-9]{3}[0-9]|[A-NR-Z][0-9](?:[A-Z][A-Z0-9]{2}[0-9]){1,2})(?:-[0-9]+)?"
ALPHAFOLD = re.compile(rf"(?:AF-)?({UNIPROT})(?:-F1(?:-MODEL_V[0-9]+)?)?")


def parse_identifier(text: str) -> str | None:
    """`2PTN`, `pdb_10001abc` or `AF-P07477`; None if `text` is no identifier."""
    if not text.isascii():
        return None
    text = as_before_spreadsheet(text.upper())
    if match := PDB.fullmatch(text):
        return match[1] or f"pdb_{match[2].lower()}"
    if match := ALPHAFOLD.fullmatch(text):
        return f"AF-{match[1]}"
    return None


def as_before_spreadsheet(text: str) -> str:
    """Spreadsheets save 1E10 as 1.00E+10 or 10000000000, 1914 as 1914.0, and 1DEC as 01-Dec."""
    if match := re.fullmatch(r"([1-9])(?:[.,]0*)?E\+?0?([0-9]{2})", text):
        return f"{match[1]}E{match[2]}"
    if match := re.fullmatch(r"([1-9])(0{4,99})(?:[.,]0+)?", text):
        return f"{match[1]}E{len(match[2]):02}"
    if match := re.fullmatch(rf"0?([1-9])-({MONTHS.upper()})", text):
        return match[1] + match[2]
    return re.sub(r"^([0-9]{4})[.,]0+$", r"\1", text)


def is_prediction(identifier: str) -> bool:
    return identifier.startswith("AF-")


def pdb_spellings(identifier: str) -> list[str]:
    """How archives name an entry: by four characters if it has them, and in the extended form."""
    name = identifier.lower()
    return [name, f"pdb_0000{name}"] if len(name) == 4 else [name]
