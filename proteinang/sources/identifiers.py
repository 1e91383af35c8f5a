"""Identifiers of PDB entries and AlphaFold models, in one spelling each."""

import re

from proteinang.config.ranges import MONTHS

PDB = re.compile(r"(?:PDB_0000)?([1-9][0-9A-Z]{3})|PDB_([0-9A-Z]{8})")
UNIPROT = r"(?:[OPQ][0-9][A-Z0-9]{3}[0-9]|[A-NR-Z][0-9](?:[A-Z][A-Z0-9]{2}[0-9]){1,2})(?:-[0-9]+)?"
FRAGMENT = re.compile(rf"(?:AF-)?({UNIPROT}-F[1-9][0-9]*)(?:-MODEL_V[0-9]+)?")
NUMBERED_MODEL = re.compile(r"(AF-[0-9]{16})(?:-MODEL_V[0-9]+)?")


def parse_identifier(text: str) -> str | None:
    """The name of the structure that `text` identifies, or None if it is no identifier.

    >>> [parse_identifier(text) for text in ("2ptn", "PDB_10001ABC", "P07477", "af-q8wz42-f2")]
    ['2PTN', 'pdb_10001abc', 'AF-P07477', 'AF-Q8WZ42-F2']
    """
    if not text.isascii():
        return None
    text = as_before_spreadsheet(text.upper())
    if match := PDB.fullmatch(text):
        return match[1] or f"pdb_{match[2].lower()}"
    if match := re.fullmatch(f"(?:AF-)?({UNIPROT})", text):
        return f"AF-{match[1]}"
    # Nearly every protein is its own first fragment, so that one is named after the protein.
    return (model_identifier(text) or "").removesuffix("-F1") or None


def model_identifier(text: str) -> str | None:
    """AlphaFold DB's name for one model, if `text` gives a fragment or a model's number."""
    if match := FRAGMENT.fullmatch(text.upper()):
        return f"AF-{match[1]}"
    return match[1] if (match := NUMBERED_MODEL.fullmatch(text.upper())) else None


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
