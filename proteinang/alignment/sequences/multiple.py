"""A multiple alignment computed by Kalign."""

import warnings
from collections.abc import Sequence

from proteinang.alignment.sequences.scoring import scoring_for

ACCURATE_CELLS = 4e6  # Σ length² that the accurate mode aligns in about a second


def multiple_alignment(sequences: Sequence[str], polymer: str, mode: str) -> list[str]:
    """The aligned rows of `sequences`, which depend neither on their order nor on their repeats.

    `polymer` is "protein" or "RNA", and `mode` is "auto", "accurate" or "fast".
    """
    sequences = [scoring_for(polymer).standard(sequence) for sequence in sequences]
    distinct = sorted(set(sequences))
    if len(distinct) == 1:
        return list(sequences)
    if mode == "auto":
        small = sum(len(sequence) ** 2 for sequence in distinct) <= ACCURATE_CELLS
        mode = "accurate" if small and len(distinct) <= 200 else "fast"

    import kalign

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # its guesses at the type
        rows = kalign.align(distinct, seq_type=polymer.lower(), mode=mode, n_threads=1)
    row_of = dict(zip(distinct, rows, strict=True))
    return [row_of[sequence] for sequence in sequences]
