"""Residue ranges as users type them, such as `16-245`, `-3-56A` and `2-78,187-208`."""

import re
from typing import NamedTuple

from proteinang.errors import UserError

RESIDUE = r"(-?\d{1,9})([A-Za-z]?)"
RANGE = re.compile(rf"{RESIDUE}(?:(?:-|\.\.){RESIDUE})?", re.ASCII)
DASHES = str.maketrans("–—−‐‑", "-----")
MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"


class Residue(NamedTuple):
    number: int
    icode: str = ""

    def __str__(self) -> str:
        return f"{self.number}{self.icode}"


def parse_ranges(text: str, in_file_order: bool = False) -> list[tuple[Residue, Residue]]:
    """The first and last residue of each range, both included.

    Numbers may fall only if the ranges run `in_file_order`, or name an insertion code.
    """
    ranges = []
    for part in re.split("[,;+]", text.translate(DASHES)):
        if not (match := RANGE.fullmatch(re.sub(r"\s*(-|\.\.)\s*", r"\1", part.strip()))):
            dated = re.search(rf"{MONTHS}|\d/\d|\d{{4}}-\d\d-\d\d", text, re.IGNORECASE)
            hint = "; a spreadsheet may have turned it into a date" if dated else ""
            raise UserError(f"'{text}' is not a residue range like 16-245 or 2-78,187-208{hint}")
        first = Residue(int(match[1]), match[2].upper())
        last = Residue(int(match[3]), match[4].upper()) if match[3] else first
        if first.number > last.number and not (in_file_order or first.icode or last.icode):
            raise UserError(f"the residue range '{part.strip()}' runs backwards")
        ranges.append((first, last))
    return ranges


def normal_ranges(text: str, in_file_order: bool = False) -> str:
    """One spelling for all the ways of typing the same ranges."""
    ranges = sorted(set(parse_ranges(text, in_file_order)))
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in ranges)
