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

    Numbers decide, so that an end may be unobserved and 60 brings 60A along. Insertion codes
    have no dependable order (thrombin starts 1H, 1G, … 1), so a range that names one follows
    the file instead.
    """
    chain = list(zip(resnums, (icode.upper() for icode in icodes), strict=True))
    inside = [False] * len(chain)
    for first, last in parse_ranges(text):
        rows = [i for i, n in enumerate(resnums) if n is not None and first[0] <= n <= last[0]]
        start = chain.index(first) if first.icode and first in chain else None
        end = chain.index(last) if last.icode and last in chain else None
        if start is not None or end is not None:
            ends = [i for i, n in enumerate(resnums) if n in (first.number, last.number)] + rows
            rows = list(
                range(
                    min(ends) if start is None else start, 1 + (max(ends) if end is None else end)
                )
            )
        for row in rows:
            inside[row] = True
    return inside
