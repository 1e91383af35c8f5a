"""From the candidates that the user listed to the chains that could be members."""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from proteinang.alignment.chains import Chain, split_chains
from proteinang.alignment.members.constructs import own_residues
from proteinang.errors import UserError
from proteinang.sources.ranges import within
from proteinang.store.listing import Candidate, batch_failures

NO_CHAIN = Chain("", 0, "", np.empty(0, int), "", np.empty(0, int))


@dataclass(eq=False)
class Member:
    """A chain or range under consideration.

    `reason` says why it is excluded, once it is, and `remark` holds a caveat if it is kept.
    `supplied_row` is its row in the user's alignment.
    """

    candidate: Candidate
    chain: Chain = NO_CHAIN
    named: bool = False  # the user asked for this very chain
    reason: str | None = None
    remark: str | None = None
    supplied_row: str | None = None
    name: str = ""
    kept: np.ndarray | None = None  # its residues that are no tag or fusion partner, if it has any

    @property
    def entry(self) -> str:
        return self.candidate.entry

    @property
    def polymer(self) -> str:
        return self.chain.polymer

    @property
    def sequence(self) -> str:
        return self.chain.sequence

    @cached_property
    def own(self) -> Chain:
        """The chain without its tags and fusion partners."""
        return self.chain if self.kept is None else self.chain.part(self.kept)

    def spread(self, columns: np.ndarray) -> np.ndarray:
        """The columns of all its residues, from those of `own`; tags and partners get −1."""
        spread = np.full(len(self.chain.rows), -1)
        spread[slice(None) if self.kept is None else self.kept] = columns
        return spread

    @property
    def is_asked(self) -> bool:
        """Whether the user named this chain, or gave it a row in an alignment."""
        return self.named or bool(self.supplied_row)

    @property
    def included(self) -> bool:
        return self.reason is None

    @property
    def chain_id(self) -> str | None:
        return self.candidate.chain if self.chain is NO_CHAIN else self.chain.chain

    def exclude(self, reason: str) -> None:
        self.reason = self.reason or reason


def gather_members(
    folder: Path, candidates: list[Candidate], catalog: pl.DataFrame
) -> list[Member]:
    """A member for each chain that a candidate selects, or an excluded one saying why none."""
    failures: dict[str, str] = {}
    for batch in {candidate.batch for candidate in candidates if candidate.batch}:
        failures |= json.loads(batch_failures(folder, batch).read_bytes())
    chains = defaultdict(list)
    if catalog.height:
        sources = catalog["source"]
        for chain in split_chains(catalog, "source"):
            chains[sources[int(chain.rows[0])]].append(chain)

    members = []
    for candidate in dict.fromkeys(candidates):
        found = candidate.reason or failures.get(candidate.path or "")
        selected = found or _select(candidate, chains[candidate.path], catalog)
        if isinstance(selected, str):
            members.append(Member(candidate, reason=selected))
        else:
            # Other molecules with a named chain's id, such as ligands, must prove themselves.
            main = max(selected, key=lambda chain: len(chain.sequence))
            is_named = candidate.chain is not None and not candidate.database
            members += [Member(candidate, c, is_named and c is main) for c in selected]
    for member in members:
        # A range says exactly which residues are wanted.
        if member.included and not member.candidate.residues:
            kept = own_residues(member.chain, catalog)
            member.kept = kept if len(kept) < len(member.sequence) else None
    return _without_repeats(members)


def _select(candidate: Candidate, chains: list[Chain], catalog: pl.DataFrame) -> list[Chain] | str:
    """The chains or parts that the candidate names, or the reason why there are none."""
    if not chains:
        return "it holds no protein or nucleic acid"
    if candidate.chain is not None:
        wanted, ids = candidate.chain, list(dict.fromkeys(chain.chain for chain in chains))
        chains = [chain for chain in chains if chain.chain == wanted] or [
            chain for chain in chains if chain.chain.upper() == wanted.upper()
        ]
        if not chains:
            present = ", ".join(name or "(blank)" for name in ids[:20])
            return f"it has no polymer chain {wanted}, only {present}"
    if not candidate.residues:
        return chains
    parts = []
    for chain in chains:
        numbers = catalog["label_seq" if candidate.numbering == "label" else "resnum"][chain.rows]
        icodes = catalog["icode"][chain.rows].to_list()
        if candidate.numbering == "label":
            icodes = [""] * len(icodes)
        inside = within(candidate.residues, numbers.to_list(), icodes, candidate.in_file_order)
        if len(kept := np.flatnonzero(inside)):
            parts.append(chain.part(kept))
    return parts or f"it has no residues in the range {candidate.residues}"


def _without_repeats(members: list[Member]) -> list[Member]:
    """A chain listed both by name and as part of its whole structure is one member."""
    kept: dict[tuple[object, ...], Member] = {}
    for member in sorted(members, key=lambda member: member.candidate.chain is None):
        listed = member.candidate
        key = (listed.structure, member.chain_id, member.chain.molecule, listed.residues)
        kept.setdefault(key, member)
    return list(kept.values())


def name_members(members: list[Member]) -> None:
    """Name and sort the members. A sheet's name goes to its row's one included chain, if so."""
    siblings = defaultdict(list)
    for member in members:
        siblings[member.candidate].append(member)
    for candidate, own in siblings.items():
        included = [member for member in own if member.included] or own
        seen: dict[str, int] = defaultdict(int)
        for member in sorted(own, key=lambda member: (not member.included, member.chain.molecule)):
            if candidate.name and included == [member]:
                member.name = candidate.name
                continue
            parts = [candidate.name or candidate.structure, member.chain_id or ""]
            name = ":".join([*parts, candidate.residues or ""]).rstrip(":")
            seen[name] += 1  # molecules can share a chain id
            member.name = name if seen[name] == 1 else f"{name}#{seen[name]}"
    members.sort(key=lambda m: (m.candidate.topology is not None, m.name, m.candidate.structure))


def refuse_name_clashes(members: list[Member]) -> None:
    """Raise a UserError if two members have one name."""
    first: dict[str, Member] = {}
    for member in members:
        if (other := first.setdefault(member.name, member)) is not member:
            places = [m.candidate.path or m.candidate.structure for m in (other, member)]
            raise UserError(
                f"two members are called '{member.name}' (from {places[0]} and {places[1]}); "
                "list each once, or give them different names in the member sheet"
            )
