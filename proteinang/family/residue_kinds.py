"""Classes of residue that prefer different torsions: each letter, and those before a proline."""

import numpy as np

from proteinang.alignment.identity import GAP

OTHER, BEFORE_PROLINE = "other", "pre-proline"
KINDS = {"protein": [OTHER, *"ACDEFGHIKLMNPQRSTVWY", BEFORE_PROLINE], "RNA": [OTHER, *"ACGU"]}


def residue_kinds(sequences: np.ndarray, kinds: list[str]) -> np.ndarray:
    """Indices into `kinds` for letters (members, positions). Gaps do not separate neighbours."""
    table = np.zeros(128, np.int8)
    for index, name in enumerate(kinds):
        if len(name) == 1:
            table[ord(name)] = index
    codes = sequences.astype("U1").view(np.uint32)
    found = table[codes]
    if BEFORE_PROLINE in kinds:
        member, position = np.nonzero(codes != ord(GAP))
        letters = codes[member, position]
        before = (letters[1:] == ord("P")) & (member[1:] == member[:-1])
        before &= (letters[:-1] != ord("G")) & (letters[:-1] != ord("P"))
        found[member[:-1][before], position[:-1][before]] = kinds.index(BEFORE_PROLINE)
    return found
