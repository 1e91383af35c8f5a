"""Members as people name them in alignments and settings: `1a0j`, `1A0J_A.pdb`, `1A0J:A/16-245`."""

import re
from difflib import get_close_matches

from proteinang.alignment.members.candidates import Member
from proteinang.errors import UserError
from proteinang.sources.identifiers import parse_identifier

DECORATION = re.compile(r"/-?\d+--?\d+$|\.(pdb\d*|ent|b?cif|mmcif|gz)\b", re.IGNORECASE)
SEPARATORS = re.compile(r"[\W_]+")


def name_words(name: str) -> list[str]:
    """The words of a name in lower case, without folders, extensions or a trailing `/start-end`."""
    bare = DECORATION.sub("", name.strip()).rpartition("/")[2]
    return [word for word in SEPARATORS.split((parse_identifier(bare) or bare).lower()) if word]


def spellings(member: Member) -> list[str]:
    """What the member may be called, from the most exact to the loosest, without separators."""
    structure = name_words(member.candidate.structure)
    chain = name_words(member.chain_id or "")
    words = [name_words(member.name), structure + chain, structure, name_words(member.entry)]
    return ["".join(each) for each in [*words, structure[:1] + chain, structure[:1]]]


def members_called(name: str, members: list[Member]) -> list[Member]:
    """The members that `name` fits most exactly."""
    if not name:
        return []
    if exact := [m for m in members if name in (m.name, m.candidate.structure)]:
        return exact
    wanted = "".join(name_words(name))
    fits = {m: own.index(wanted) for m in members if wanted and wanted in (own := spellings(m))}
    best = min(fits.values(), default=None)
    return [member for member, fit in fits.items() if fit == best]


def reference_choices(name: str, members: list[Member]) -> list[Member]:
    """The included members that the `reference` setting may mean."""
    if included := [member for member in members_called(name, members) if member.included]:
        return included
    raise no_such_member(name, members, "reference")


def no_such_member(name: str, members: list[Member], setting: str) -> UserError:
    """The error for a `setting` whose value, `name`, fits no included member."""
    if called := members_called(name, members):
        return UserError(f"{setting}: {called[0].name} was excluded: {called[0].reason}")
    names = [member.name for member in members if member.included]
    close = get_close_matches(name, names, cutoff=0.4) or names[:3]
    return UserError(f"{setting}: no member is called '{name}'; members include {', '.join(close)}")
