"""The search for the best mixture of a given size, within a budget of work.

Budgets count arithmetic, never seconds, so that one seed gives one answer on any machine.
"""

import numpy as np

from proteinang.stats.mixture.components import Components
from proteinang.stats.mixture.em import Climbed, climb
from proteinang.stats.mixture.observations import Sample
from proteinang.stats.mixture.starts import altered, scattered

MOST_STARTS = 32
HEAT = 12  # steps before the worse starts are dropped
RACE_STEPS = 4 * HEAT  # what a race costs for each start
SEARCH_ROWS_PER_COMPONENT = 400
FAILURES_ALLOWED = 2


def affordable(work: float, sample: Sample, size: int, fewest: int, most: int) -> int:
    """How many EM steps `work` pays for."""
    return int(np.clip(work / (sample.cost * size), fewest, most))


def starts_for(work: float, sample: Sample, size: int) -> int:
    return affordable(work / RACE_STEPS, sample, size, 1, min(MOST_STARTS, 4 * size))


def race(sample: Sample, starts: Components) -> Climbed:
    """Climb from every start, then further from the best third, and so on to one."""
    tolerance, steps = 0.005 / sample.size, HEAT
    while len(starts.mu) > 1:
        starts = climb(sample, starts, steps, tolerance).best(-(-len(starts.mu) // 3)).components
        steps += HEAT // 2
    return climb(sample, starts, 3 * HEAT, tolerance)


def improved(sample: Sample, best: Climbed, work: float, rng: np.random.Generator) -> Climbed:
    """Move one component at a time, for as long as that helps and the work is paid for."""
    size, failures = best.components.mu.shape[1], 0
    starts = starts_for(work / 4, sample, size)
    for _ in range(affordable(work / (RACE_STEPS * starts), sample, size, 0, 4 * (size - 1))):
        rival = race(sample, altered(sample, best.components, starts, 1, 1, rng))
        gain = (rival.log_likelihood - best.log_likelihood)[0] * sample.size
        best = rival if gain > 0 else best
        failures = 0 if gain > 0.1 else failures + 1
        if failures >= FAILURES_ALLOWED and failures * starts >= MOST_STARTS:
            break
    return best


def search(
    sample: Sample,
    size: int,
    work: float,
    rng: np.random.Generator,
    smaller: Components | None = None,
) -> Components:
    """A good mixture of `size` components: from scratch, and by adding to a `smaller` one."""
    sample = sample.thinned(SEARCH_ROWS_PER_COMPONENT * max(size, 8))
    count = starts_for(work / 3, sample, size)
    if smaller is None:
        starts = scattered(sample, count, size, rng)
    else:
        starts = altered(sample, smaller, -(-count // 2), 0, size - smaller.mu.shape[1], rng)
        if count > 1:
            starts = starts.join(scattered(sample, count // 2, size, rng), axis=0)
    return improved(sample, race(sample, starts), 2 * work / 3, rng).components


def polish(sample: Sample, start: Components, work: float, nats: float, precise: bool) -> Climbed:
    """Climb on the whole sample until a step gains less than `nats` in all."""
    steps = affordable(work, sample, start.mu.shape[1], 10, 2000)
    return climb(sample, start, steps, nats / sample.size, precise)
