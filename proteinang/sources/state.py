"""Digests of a family's inputs, by which the workflow sees that they have changed.

Neither raises: a mistake becomes part of the digest, and the members stage reports it.
"""

from datetime import date
from typing import TYPE_CHECKING

from proteinang.sources.candidates import family_items, replica_key
from proteinang.sources.local import digest, file_stamp, item_files

if TYPE_CHECKING:
    from proteinang.config.family import Family


def local_state(family: "Family") -> str:
    """Changes when the family's members or their files do, or a refresh falls due.

    Labels are left out, except where a group decides which files are one replica.
    """
    state = [str(family.refresh_after is not None and family.refresh_after <= date.today())]
    try:
        replicas: dict[object, list[str]] = {}
        for item in family_items(family):
            topology = item.topology and file_stamp(item.topology)
            unlabelled = item._replace(origin="", labels={})
            state.append(f"{unlabelled} {topology} {sorted(item_files(item).items())}")
            if item.replica:
                replicas.setdefault(replica_key(item), []).append(item.source)
        state += [str(sorted(sources)) for sources in replicas.values()]
    except (ValueError, OSError) as error:
        state.append(str(error))
    return digest(state)


def labels_state(family: "Family") -> str:
    """Changes when the sheet is saved, since any edit may change a label or a note on it."""
    return digest([str(family.members and file_stamp(str(family.members)))])
