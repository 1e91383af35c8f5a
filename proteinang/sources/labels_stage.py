"""The labels stage: each candidate's group and other labels. No fitted model depends on them."""

from pathlib import Path

from proteinang.config.family import Family
from proteinang.sources.candidates import named_candidates, settled
from proteinang.sources.sheet import MemberSheet
from proteinang.store.listing import LISTED, read_candidates, write_labels


def run(folder: Path, family: Family) -> None:
    taken = {each.structure for each in read_candidates(folder / LISTED) if each.identifier}
    notes = MemberSheet(family.members).notes() if family.members else []
    write_labels(settled(named_candidates(family, taken)), notes, folder)
