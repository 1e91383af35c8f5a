"""A family's items as candidates: one per chain, named once each, in a fixed order."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from proteinang.config.family import Family
from proteinang.errors import UserError
from proteinang.sources.identifiers import parse_identifier
from proteinang.sources.items import Item, family_items
from proteinang.sources.local import distinct_names, file_stamp, item_files, one_spelling
from proteinang.store.listing import Candidate
from proteinang.structures.file_names import is_trajectory, structure_name

UNWRITABLE = re.compile("[\\x00-\\x1f\\ud800-\\udfff]")


def named_candidates(family: Family, taken: set[str]) -> list[Candidate]:
    """All that the config and the sheet name. No file gets a structure name in `taken`."""
    topology = str(family.topology) if family.topology else None
    if topology and not file_stamp(topology):
        raise UserError(f"topology: {topology} does not exist")
    found = [(item, _files(item, topology)) for item in family_items(family)]
    identified = [(item, str(parse_identifier(item.source))) for item, files in found if not files]
    spelling = one_spelling(path for _, files in found for path in files)
    names = distinct_names(set(spelling.values()), taken | {name for _, name in identified})

    candidates = []
    for item, identifier in identified:
        if item.origin == "trajectories":
            raise UserError(f"trajectories: {item.source} does not exist")
        candidates += _by_chain(item, structure=identifier, entry=identifier, identifier=identifier)
    for item, files in found:
        for path in (spelling[file] for file in files):
            name = names[path]
            if UNWRITABLE.search(path):
                shown = UNWRITABLE.sub(lambda match: ascii(match[0])[1:-1], name)
                reason = "its path has a line break, a tab or bytes that are not UTF-8; rename it"
                candidates += _by_chain(item, structure=shown, entry=shown, reason=reason)
            elif item.origin == "trajectories" or is_trajectory(path):
                candidates += _by_chain(
                    item,
                    structure=name,
                    entry=structure_name(topology or path),
                    path=path,
                    topology=topology,
                    reason=None if topology else "a trajectory needs the family's 'topology'",
                )
            else:
                candidates += _by_chain(item, structure=name, entry=name, path=path)
    return candidates


def _files(item: Item, topology: str | None) -> list[str]:
    """`trajectories: md/*` also matches the topology, which is no replica."""
    files = list(item_files(item))
    if topology and item.origin == "trajectories" and len(files) > 1:
        return [file for file in files if Path(file).resolve() != Path(topology).resolve()]
    return files


def _by_chain(item: Item, structure: str, entry: str, **place: str | None) -> list[Candidate]:
    chains = item.chains
    return [
        Candidate(
            structure,
            item.entry or entry,
            chain=chain,
            residues=item.residues,
            group=item.group,
            name=f"{item.name}:{chain}" if item.name and len(chains) > 1 else item.name,
            **place,  # type: ignore[arg-type]
        )
        for chain in chains or [None]  # type: ignore[list-item]
    ]


def selection_of(candidate: Candidate) -> str:
    return f"{candidate.structure}:{candidate.chain or ''}:{candidate.residues or ''}".rstrip(":")


def settled(candidates: list[Candidate]) -> list[Candidate]:
    """Sorted and without repeats. Two different candidates may not claim one name or selection."""
    entries = _commonest_spelling(candidate.entry for candidate in candidates)
    groups = _commonest_spelling(candidate.group for candidate in candidates)
    kept: dict[tuple[str, str], Candidate] = {}
    for candidate in candidates:
        entry, group = entries[candidate.entry], groups.get(candidate.group)
        if (entry, group) != (candidate.entry, candidate.group):
            candidate = replace(candidate, entry=entry, group=group)
        key = (selection_of(candidate), candidate.numbering)
        other = kept.setdefault(key, candidate)
        if other == candidate or _is_bare(candidate):
            continue
        if not _is_bare(other):
            raise UserError(f"{key[0]} is listed twice, with a different group, name or entry")
        kept[key] = candidate

    ordered = [kept[key] for key in sorted(kept)]
    holders: dict[str, Candidate] = {}
    for candidate in ordered:
        name = candidate.name or selection_of(candidate)
        if (other := holders.setdefault(name, candidate)) is not candidate:
            both = f"{selection_of(other)} and {selection_of(candidate)}"
            raise UserError(f"two members are called '{name}': {both}; give each its own name")
    return ordered


def _is_bare(candidate: Candidate) -> bool:
    """A sheet's row may add a group, name or entry to a member that a pattern also finds."""
    usual = structure_name(candidate.topology) if candidate.topology else candidate.structure
    return candidate.entry.casefold() == usual.casefold() and not (
        candidate.group or candidate.name
    )


def _commonest_spelling(labels: Iterable[str | None]) -> dict[str | None, str]:
    """`Apo` and `apo` are one group, and `2ptn` and `2PTN` one entry."""
    counts = Counter(label for label in labels if label)
    chosen: dict[str, str] = {}
    ranked = sorted(counts, key=lambda label: (-counts[label], label))
    return {label: chosen.setdefault(label.casefold(), label) for label in ranked}
