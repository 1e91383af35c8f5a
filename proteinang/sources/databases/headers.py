"""The method and resolution that files themselves state."""

from collections.abc import Iterator
from contextlib import suppress

from tqdm import tqdm

from proteinang.errors import UserError
from proteinang.sources.databases.filters import Facts
from proteinang.structures.files import read_structure
from proteinang.structures.origin import METHOD


def stated_facts(paths: dict[str, str]) -> Iterator[tuple[str, Facts]]:
    """By structure, for the files that state either. `extract` reports the unreadable ones."""
    for name, path in tqdm(paths.items(), desc="headers", unit="file", disable=None):
        with suppress(UserError):
            structure = read_structure(path)
            stated = dict(structure.info.items()).get("_exptl.method", "")
            methods = METHOD.findall(stated.upper())
            if methods or structure.resolution:
                yield (
                    name,
                    Facts(methods=methods, resolution=structure.resolution or None, chains={}),
                )
