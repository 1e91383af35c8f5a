"""Which of a chain's residues lie in a range."""

from collections.abc import Sequence

from proteinang.config.ranges import Residue, parse_ranges


def within(
    text: str, resnums: Sequence[int | None], icodes: Sequence[str], in_file_order: bool = False
) -> list[bool]:
    """Which residues of one chain, given in file order, lie in the ranges.

    `text` is like `16-245` or `2-78,187-208`. `resnums` and `icodes` have an item per residue,
    with "" for no insertion code, and so has the result.

    Numbers decide, so that an end may be unobserved. Insertion codes have no dependable order
    (thrombin starts 1H, 1G, … 1; a propeptide runs 1P to 95P before 1), so they go by their
    place in the file, as does the whole of a range that names one.

    With `in_file_order`, CATH's convention, a range holds all that the file lists from its first
    residue to its last, whatever their numbers. Numbers then only stand in for a missing end.

    >>> within("16-184A", [15, 16, 184, 184], ["", "", "A", ""])
    [False, True, True, False]
    """
    chain = list(zip(resnums, map(str.upper, icodes), strict=True))
    inside = [False] * len(chain)
    for first, last in parse_ranges(text, in_file_order):
        low, high = first.number, last.number
        rows = [
            i for i, number in enumerate(resnums) if number is not None and low <= number <= high
        ]
        start, end = min(rows, default=len(chain)), max(rows, default=-1)
        if first in chain:
            start = chain.index(first) if in_file_order else _row_of(first, chain, -1)
        if last in chain:
            end = chain.index(last) if in_file_order else _row_of(last, chain, +1)
        by_place = in_file_order or first.icode or last.icode
        for row in range(start, end + 1) if by_place else rows:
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
