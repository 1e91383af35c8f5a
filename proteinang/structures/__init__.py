"""Structure files and trajectories, read into arrays and tables."""

from proteinang.lazy import lazy_exports

__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "extraction": ["residue_table", "torsions"],
        "files": ["read_structure", "write_structure"],
        "table": ["without_unreliable"],
    },
)
