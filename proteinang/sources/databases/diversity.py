"""Chooses a diverse subset of a family before anything is downloaded."""

import heapq
import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import lru_cache

from proteinang.config.ranges import parse_ranges
from proteinang.sources.databases.filters import Facts
from proteinang.store.listing import Candidate

WORD_LENGTH = 8  # of 65,536 possible words, unrelated RNAs of a few hundred bases share few
WORDS_KEPT = 64  # enough to estimate the share of common words within about 0.06


def diverse_subset(
    candidates: list[Candidate],
    facts: Mapping[str, Facts],
    size: int,
    first: Candidate | None = None,
) -> set[Candidate]:
    """Repeatedly take the member whose traits are rarest among those taken.

    Traits are RCSB's nested sequence clusters, so a new cluster at 30% identity beats a new one
    at 90%. Chains without clusters use words of their sequence. Ties go to an entry that is not
    yet taken, and then to the best resolution.
    """
    chosen: set[Candidate] = set()
    taken: Counter[object] = Counter()
    alike = defaultdict(list)
    copies: Counter[tuple[str, frozenset[object]]] = Counter()
    for index, candidate in enumerate(candidates):
        known = facts[candidate.structure]
        traits = _traits(candidate, known)
        copies[candidate.structure, traits] += 1
        if candidate is first:
            chosen.add(candidate)
            taken.update(traits)
            continue
        alike[traits].append(
            (copies[candidate.structure, traits], known["resolution"] or math.inf, index)
        )
    for members in alike.values():
        members.sort(reverse=True)

    def rank(traits: frozenset[object]) -> tuple[float, int, float, int]:
        novelty = math.fsum(1 / (1 + taken[trait]) for trait in traits) / len(traits)
        return (-novelty, *alike[traits][-1])

    # Novelty only falls, so a rank needs updating only when it reaches the top of the heap.
    heap = sorted((rank(traits), traits) for traits in alike)
    while heap and len(chosen) < size:
        old, traits = heapq.heappop(heap)
        if old == rank(traits):
            chosen.add(candidates[alike[traits].pop()[-1]])
            taken.update(traits)
        if alike[traits]:
            heapq.heappush(heap, (rank(traits), traits))
    return chosen


def _traits(candidate: Candidate, facts: Facts) -> frozenset[object]:
    chain = facts["chains"].get(str(candidate.chain))
    if chain and chain["clusters"]:
        return frozenset(chain["clusters"])
    sequence = chain["sequence"] if chain else ""
    if candidate.numbering == "label" and candidate.residues:
        ranges = parse_ranges(candidate.residues)
        sequence = "".join(sequence[first.number - 1 : last.number] for first, last in ranges)
    return _sketch(sequence)


@lru_cache(maxsize=4096)
def _sketch(sequence: str) -> frozenset[object]:
    """The words with the smallest hashes: similar sequences share most of theirs (MinHash)."""
    letters = sequence.encode()
    starts = range(max(1, len(letters) - WORD_LENGTH + 1))
    return frozenset(
        sorted({zlib.crc32(letters[i : i + WORD_LENGTH]) for i in starts})[:WORDS_KEPT]
    )
