"""The search for the best mixture of a given size, within a budget of work.

Budgets count arithmetic, never seconds, so that one seed gives one answer on any machine.
"""

import numpy as np

from proteinang.stats.mixture.components import Components
from proteinang.stats.mixture.em import Climbed, climb
from proteinang.stats.mixture.observations import Sample
from proteinang.stats.mixture.starts import grown, pruned, scattered

MOST_STARTS = 32  # further work is better spent on improving the best
FIRST_STEPS = 12  # steps before the worse starts are dropped
SEARCH_ROWS_PER_COMPONENT = 400  # which fix a spread to 4%: enough to rank starts
FAILURES_ALLOWED = 2  # attempts in a row that gain under 0.2 nats, before giving up


def search_rows(size: int) -> int:
    return SEARCH_ROWS_PER_COMPONENT * max(size, 8)


def race_cost(sample: Sample, starts: int, size: int) -> float:
    return 2 * FIRST_STEPS * (sample.cost(starts * size) + (1 + (starts > 1)) * sample.cost(size))


def starts_for(work: float, sample: Sample, size: int) -> int:
    each = race_cost(sample, 3, size) - race_cost(sample, 2, size)
    return int(np.clip(work / each, 1, min(MOST_STARTS, 2 * size**2)))


def race(sample: Sample, starts: Components) -> Climbed:
    """Climb from every start, then further from the best quarter, and so on to one."""
    tolerance = max(0.01 / sample.size, 3e-6)
    while len(starts.mu) > 1:
        quarter = -(-len(starts.mu) // 4)
        starts = climb(sample, starts, FIRST_STEPS, tolerance).best(quarter).components
    return climb(sample, starts, 2 * FIRST_STEPS, tolerance)


def improved(sample: Sample, best: Climbed, work: float, rng: np.random.Generator) -> Climbed:
    """Add components, then drop as many, while that helps and the budget of `work` lasts."""
    size, failures = best.components.mu.shape[1], 0
    starts, moved = starts_for(work / 8, sample, size), -(-size // 6)
    for _ in range(int(work / (2 * race_cost(sample, starts, size))) if size > 1 else 0):
        larger = race(sample, grown(sample, best.components, starts, moved, rng))
        other = race(sample, pruned(sample, larger.components, starts, moved))
        gain = (other.log_likelihood - best.log_likelihood)[0] * sample.size
        best = other if gain > 0 else best
        failures = 0 if gain > 0.2 else failures + 1
        if failures >= FAILURES_ALLOWED + size // 10:
            break
    return best


def search(
    sample: Sample,
    size: int,
    work: float,
    rng: np.random.Generator,
    earlier: Components | None = None,
) -> Components:
    """A good mixture of `size` components, from scratch and from an `earlier` one no larger."""
    sample = sample.thinned(search_rows(size))
    count = starts_for(work / 4, sample, size)
    if earlier is None:
        starts = scattered(sample, count, size, rng)
    else:
        add = size - earlier.mu.shape[1]
        starts = grown(sample, earlier, -(-count // 2), add, rng) if add else earlier
        starts = Components.join([starts, scattered(sample, max(count // 2, 1), size, rng)])
    best = race(sample, starts)
    return improved(sample, best, work - race_cost(sample, count, size), rng).components


def polish(sample: Sample, start: Components, work: float, nats: float, precise: bool) -> Climbed:
    """Climb on the whole sample until a step gains less than `nats` in all."""
    steps = int(np.clip(work / sample.cost(start.mu.shape[1]), FIRST_STEPS, 2000))
    return climb(sample, start, steps, nats / sample.size, precise)
