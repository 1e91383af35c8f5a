"""Residue ranges, such as `16-245`, `-3-56A` and `2-78,187-208`."""

import re
from collections.abc import Sequence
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


def parse_ranges(text: str) -> list[tuple[Residue, Residue]]:
    """The first and last residue of each range, both included."""
    ranges = []
    for part in re.split("[,;+]", text.translate(DASHES)):
        if not (match := RANGE.fullmatch(re.sub(r"\s*(-|\.\.)\s*", r"\1", part.strip()))):
            dated = re.search(rf"{MONTHS}|\d/\d", text, re.IGNORECASE)
            hint = "; a spreadsheet may have turned it into a date" if dated else ""
            raise UserError(f"'{text}' is not a residue range like 16-245 or 2-78,187-208{hint}")
        first = Residue(int(match[1]), match[2].upper())
        last = Residue(int(match[3]), match[4].upper()) if match[3] else first
        if first.number > last.number and not (first.icode or last.icode):
            raise UserError(f"the residue range '{part.strip()}' runs backwards")
        ranges.append((first, last))
    return ranges


def normal_ranges(text: str) -> str:
    """One spelling for all the ways of typing the same ranges."""
    ranges = sorted(set(parse_ranges(text)))
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in ranges)


def within(text: str, resnums: Sequence[int | None], icodes: Sequence[str]) -> list[bool]:
    """Which residues of one chain, given in file order, lie in the ranges.

    Numbers decide, so that an end may be unobserved. Insertion codes have no dependable order
    (thrombin starts 1H, 1G, … 1; a propeptide runs 1P to 95P before 1), so they go by their
    place in the file, as does the whole of a range that names one.
    """
    chain = list(zip(resnums, map(str.upper, icodes), strict=True))
    inside = [False] * len(chain)
    for first, last in parse_ranges(text):
        low, high = first.number, last.number
        rows = [
            i for i, number in enumerate(resnums) if number is not None and low <= number <= high
        ]
        start = _row_of(first, chain, -1) if first in chain else min(rows, default=len(chain))
        end = _row_of(last, chain, +1) if last in chain else max(rows, default=-1)
        for row in range(start, end + 1) if first.icode or last.icode else rows:
            inside[row] |= start <= row <= end or not icodes[row]
    return inside


def _row_of(end: Residue, chain: list[tuple[int | None, str]], outwards: int) -> int:
    """An end without an insertion code brings its own along: 60 includes 60A."""
    row = chain.index(end)
    while (
        not end.icode
        and 0 <= row + outwards < len(chain)
        and chain[row + outwards][0] == end.number
    ):
        row += outwards
    return row
