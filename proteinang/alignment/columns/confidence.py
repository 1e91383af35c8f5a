"""How sure it is that the residues in a column correspond."""

import numpy as np

from proteinang.alignment.columns.paths import best_through
from proteinang.alignment.columns.proteins import Protein
from proteinang.alignment.columns.refinement import LeaveOut
from proteinang.alignment.identity import evenly_spaced

MOST_JUDGED = 32  # proteins whose alternatives are worked out; a mean of so many is within 0.1
# An alignment that scores this much less is 1/e as probable. At this value the confidence matches
# how often TM-align pairs the same residues, in proteases and globins.
TEMPERATURE = 7.0


def column_confidence(
    proteins: list[Protein], columns: list[np.ndarray], polymer: str
) -> np.ndarray:
    """For each column, the estimated share of pairs of members whose residues there correspond.

    Each protein is aligned to the others. A residue's probability of lying in a column follows
    from the best alignment that puts it there, against the best that put it elsewhere. Two chains
    of one protein always correspond, and others with the mean of those probabilities.

    `columns` gives each protein's residues their columns, or −1.
    """
    width = 1 + max(own.max() for own in columns)
    if len(proteins) == 1:
        return np.ones(width)
    chains, squares, judged, sure = np.zeros((4, width + 1))
    shown = []
    for protein, own in zip(proteins, columns, strict=True):
        shown.append(np.bincount(np.concatenate([*protein.residues.values()]), minlength=len(own)))
        chains[own] += shown[-1]
        squares[own] += shown[-1] * (shown[-1] - 1)
    rest = LeaveOut(proteins, columns, polymer)
    for batch, scores, breaks, template in rest.batches(evenly_spaced(len(proteins), MOST_JUDGED)):
        for index, best in zip(batch, best_through(scores, breaks, template.costs), strict=True):
            odds = np.exp(np.maximum((best - best.max()) / TEMPERATURE, -60))
            held, seen = rest.held[index], shown[index] > 0
            # A residue that the best alignment leaves out has small odds in every column.
            chance = odds[np.arange(len(held)), held] / np.maximum(odds.sum(axis=1), 1)
            sure[columns[index]] += seen * (held >= 0) * chance
            judged[columns[index]] += seen
    pairs = chains * (chains - 1)
    within = np.where(pairs > 0, squares / np.maximum(pairs, 1), 0)
    return (within + (1 - within) * sure / np.maximum(judged, 1))[:-1]
