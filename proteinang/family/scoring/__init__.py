"""What is odd about a structure: a new one, or a member that is left out?"""

from proteinang.lazy import lazy_exports

__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "placement": ["MOLECULE", "Remark", "place_residues", "read_residues"],
        "scores": [
            "caveats",
            "model_inputs",
            "read_from",
            "score_table",
            "with_members_left_out",
            "with_scores",
        ],
    },
)
