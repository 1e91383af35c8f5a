"""The order of switches: what a structural biologist would want to hear of first."""

import numpy as np

from proteinang.stats.clusters.agreement import cross_table, predictability
from proteinang.switches.features import LEAST_SHIFT
from proteinang.switches.finding.candidates import Kind
from proteinang.switches.finding.moving import displacements
from proteinang.switches.finding.switch import Switch

DOUBTFUL_WEIGHT = 0.5  # such a column's residues correspond in about half of the pairs
CERTAINTY = 0.1  # a switch weighs a quarter at q = 0.05, and three quarters at one in a million


def prominence(switch: Switch) -> float:
    """The product of four things.

    They are how far its residues move in all, in Å; how evenly it divides the observations, up to
    one bit; one more than the number of proteins seen in two of its conformers; and a weight for
    the evidence. A residue that only turns counts as the least shift.
    """
    sample, sizes = switch.sample, switch.sample.sizes(switch.labels)
    shift = np.zeros(len(switch.columns))
    if switch.splits[0].kind == Kind.DEPARTURE:
        shift = displacements(sample, switch.splits[0].sides)[switch.columns]
    elif sample.superposed is not None:
        mean = sample.mean_places(switch.labels, len(sizes))[:, switch.columns]
        apart = np.nan_to_num(np.linalg.norm(mean[:, None] - mean, axis=3))
        pairs = np.outer(sizes, sizes) * (1 - np.eye(len(sizes)))
        shift = np.tensordot(pairs / pairs.sum(), apart)
    weights = np.where(np.isin(switch.columns, sample.doubtful), DOUBTFUL_WEIGHT, 1)
    information = min(-(sizes * np.log2(sizes / sizes.sum())).sum() / sample.counts.sum(), 1)
    proteins = len(sample.relatives.proteins_that_switch(switch.labels)) if sample.relatives else 0
    movement = weights @ np.maximum(shift, LEAST_SHIFT)
    return float(movement * information * (1 + proteins) * (1 - switch.q**CERTAINTY))


def by_prominence(switches: list[Switch]) -> list[Switch]:
    """The most prominent first, within each `standing`."""
    return sorted(switches, key=lambda each: (*standing(each), -prominence(each)))


def by_novelty(switches: list[Switch]) -> list[Switch]:
    """Like `by_prominence`, but each is marked down by how much of it an earlier one already tells.

    Otherwise the many variants of one flexible loop would crowd out everything else.
    """
    whole = {switch: prominence(switch) for switch in switches}
    merit, ranked = dict(whole), []
    while merit:
        best = min(merit, key=lambda each: (*standing(each), -merit[each]))
        del merit[best]
        ranked.append(best)
        for other in merit:
            if shared := len(other.moving & best.moving) / len(other.moving):
                told = predictability(cross_table(best.labels, other.labels, best.sample.counts))
                merit[other] = min(merit[other], whole[other] * (1 - shared * told))
    return ranked


def standing(switch: Switch) -> tuple[bool, bool]:
    """The two reasons to rank a switch below the others, whatever its prominence."""
    return switch.follows_sequence, switch.doubtful
