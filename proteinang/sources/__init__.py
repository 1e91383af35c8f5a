"""From what a user names (files, sheets, identifiers, families) to files on disk."""

from proteinang.lazy import lazy_exports

__all__, __getattr__, __dir__ = lazy_exports(
    __name__, {"fetch_stage": ["entries_have_changed"], "state": ["label_state", "local_state"]}
)
