"""Which chains belong to the family, by the significance of their alignments."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple
from zlib import crc32

import numpy as np

from proteinang.alignment.identity import evenly_spaced
from proteinang.alignment.members.candidates import Member
from proteinang.alignment.sequences.multiple import multiple_alignment
from proteinang.alignment.sequences.scoring import scoring_for
from proteinang.alignment.sequences.search import DECISIVE, Search
from proteinang.config.align import Align

MOST_SEEDS = 12
SEED_ENTRIES = 5
MOST_ROUNDS = 6
PROFILE_ROWS = 40
PROFILE_CELLS = 4e7  # Σ length² of the rows aligned for a profile: a few ribosomal RNAs
MAJORITY = 2 / 3  # of the entries must hold a relative, or the set is not one family


class Relatives(NamedTuple):
    """The sequences found from one seed, and what found them."""

    sequences: set[str]
    search: Search


def choose_polymer(members: list[Member]) -> str:
    """The polymer found in most entries; members of any other are excluded."""

    def support(polymer: str) -> tuple[bool, int, int, int]:
        own = [member for member in members if member.polymer == polymer]
        named = sum(member.named for member in own)
        longest = max((len(member.sequence) for member in own), default=0)
        return bool(own), len({member.entry for member in own}), named, longest

    polymer = max(("protein", "RNA"), key=support)
    for member in members:
        if member.polymer == "DNA":
            member.exclude("DNA is not modelled")
        elif member.polymer != polymer:
            member.exclude(f"it is {member.polymer}, and the family is {polymer}")
    return polymer


def choose_members(members: list[Member], polymer: str, options: Align) -> tuple[bool, list[str]]:
    """Exclude the chains that do not belong. Returns whether the set is one family, and notes."""
    shortest = scoring_for(polymer).shortest
    short = [member for member in members if len(member.sequence) < shortest]
    judged = [member for member in members if len(member.sequence) >= shortest]
    if 2 * len(_entries(judged)) < len(_entries(members)):
        for member in _beside(judged, short):
            member.exclude("a long chain, where the family is one of short fragments")
        return True, []

    family, notes = _largest_group(judged, polymer, options.evalue)
    related = [m for m in judged if m.sequence in family.sequences or m.supplied_row]
    evalue = cache(family.search.best_evalue)
    # A chain beside a member is probably its partner. Any other was listed as a member itself,
    # so it gets the benefit of a longer search and a milder threshold.
    partners = set(_beside(judged, related))
    findings = {}
    for member in set(judged).difference(related):
        found = evalue(member.sequence, 1) if member in partners else evalue(member.sequence)
        if found > options.evalue * (DECISIVE if member in partners else 1):
            findings[member] = f"no significant alignment with the family (E = {found:.2g})"
    covered = _entries(member for member in judged if member not in findings)
    is_one_family = len(covered) >= MAJORITY * len(_entries(judged))
    if not is_one_family and not options.one_family:
        return False, [
            f"These structures are not one family: the largest group of related sequences covers "
            f"{len(covered)} of {len(_entries(judged))} entries long enough to judge, so only "
            "pooled results are given. If they are related, supply an alignment or set "
            "`one_family: true` under `align`."
        ]

    for member, finding in findings.items():
        if member.named or (options.one_family and member.entry not in covered):
            member.remark = f"kept as asked, despite {finding}"
        else:
            member.exclude(finding)
    for member in _beside(short, [member for member in judged if member.included]):
        if evalue(member.sequence, 1) > options.evalue * DECISIVE:
            member.exclude("a short chain that does not match the family, beside one that does")
    if doubtful := [member.name for member in judged if member.remark]:
        notes.append(
            "Members with no significant alignment with the rest are kept as asked, but their "
            f"positions may not correspond: {len(doubtful)}, such as {doubtful[0]}."
        )
    return True, notes


def _entries(members: Iterable[Member]) -> set[str]:
    return {member.entry for member in members}


def _beside(members: list[Member], others: list[Member]) -> list[Member]:
    """The members that the user did not ask for, and whose structure holds one of `others`."""
    served = {member.candidate.structure for member in others}
    return [
        m for m in members if m.candidate.structure in served and not (m.named or m.supplied_row)
    ]


def _largest_group(
    members: list[Member], polymer: str, evalue: float
) -> tuple[Relatives, list[str]]:
    """The related sequences that cover most entries; on a tie the named, then the longest."""
    sequences = sorted({member.sequence for member in members})

    def rank(group: Relatives) -> tuple[int, int, int]:
        own = [member for member in members if member.sequence in group.sequences]
        asked = sum(bool(member.named or member.supplied_row) for member in own)
        return len(_entries(own)), asked, max(map(len, group.sequences))

    groups, left = list[Relatives](), members
    for seed in _seeds(members):
        if len(groups) == MOST_SEEDS or any(len(_entries(left)) < rank(g)[0] for g in groups):
            break
        if not any(seed in group.sequences for group in groups):
            groups.append(_grow(seed, sequences, polymer, evalue))
            left = [member for member in left if member.sequence not in groups[-1].sequences]
    best = max(groups, key=rank)
    everywhere = (len(_entries(members)), 0)
    if sum(rank(group)[:2] == everywhere for group in groups) > 1 and not rank(best)[1]:
        return best, [
            "Every entry holds more than one kind of chain, and the longest kind was taken as the "
            "family. Name the chains to choose another."
        ]
    return best, []


def _seeds(members: list[Member]) -> list[str]:
    """The commonest sequence, then those of a few entries: most entries hold one of the family."""
    held = defaultdict(set)
    for member in members:
        held[member.entry].add(member.sequence)
    counts = Counter(sequence for own in held.values() for sequence in own)
    kinds = {tuple(sorted(own, key=lambda s: (-len(s), s))) for own in held.values()}
    shuffled = sorted(kinds, key=lambda own: (crc32(own[0].encode()), own))
    commonest = max(counts, key=lambda sequence: (counts[sequence], len(sequence), sequence))
    return [commonest, *(sequence for own in shuffled[:SEED_ENTRIES] for sequence in own)]


def _grow(seed: str, sequences: list[str], polymer: str, evalue: float) -> Relatives:
    """Search with the seed, then with a profile of all that was found, until nothing is added."""
    found = {seed: -np.inf}
    search = Search([seed], polymer, evalue)
    for _ in range(MOST_ROUNDS):
        scored = {
            s: search.profile.log_evalue(s, evalue * DECISIVE) for s in sequences if s not in found
        }
        if not (hits := {s: log for s, log in scored.items() if log <= np.log(evalue * DECISIVE)}):
            break
        found |= hits
        ranked = sorted(found, key=lambda sequence: (found[sequence], sequence))
        most = int(np.clip(PROFILE_CELLS / len(seed) ** 2, 2, PROFILE_ROWS))
        sample = [ranked[index] for index in evenly_spaced(len(ranked), most)]
        search = Search(multiple_alignment(sample, polymer, "fast"), polymer, evalue)
    return Relatives(set(found), search)
