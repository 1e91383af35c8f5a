"""Which of a chain's residues lie in a range."""

from collections.abc import Sequence

from proteinang.config.ranges import Residue, parse_ranges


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
