"""The number of components, chosen on held-out clusters."""

from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from proteinang.stats.mixture.components import Components
from proteinang.stats.mixture.em import exponentiate, log_terms
from proteinang.stats.mixture.observations import Rows, Sample, row_keys
from proteinang.stats.mixture.search import polish, search, search_rows
from proteinang.stats.sandwich import Sandwich

# The sizes tried, about a quarter apart, since closer ones score alike.
SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 32, 40, 50, 64, 80, 100)
FOLDS = 5  # each fit then sees 80% of the data
ENOUGH_HELD_OUT = 3000  # rows, in at least ENOUGH_CLUSTERS; further folds are then skipped
ENOUGH_CLUSTERS = 30  # from which a standard error is good to about 13%
MOST_ROWS = 50_000  # 500 for each component of the largest size
SIZES_PAST_BEST = 2  # one may fail by an unlucky search


@dataclass(frozen=True)
class HeldOut:
    """One size's mean log density, and the standard error of its difference from the best."""

    n_components: int
    log_density: float
    se: float


def folds_of(
    theta: np.ndarray, codes: np.ndarray | None, rng: np.random.Generator
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each row's cluster, and masks of the rows to hold out. Neither depends on the rows' order."""
    if codes is None:
        codes = np.empty(len(theta), dtype=int)
        codes[np.argsort(row_keys(theta), kind="stable")] = np.arange(len(theta))
    count = codes.max() + 1
    fold = (rng.permutation(count) % FOLDS)[codes]
    masks = []
    for index in range(min(FOLDS, count)):
        masks.append(fold == index)
        enough_rows = (fold <= index).sum() >= ENOUGH_HELD_OUT
        if enough_rows and len(masks) * count >= FOLDS * ENOUGH_CLUSTERS:
            break
    return codes, masks


def log_densities(rows: Rows, mixture: Components) -> np.ndarray:
    return exponentiate(log_terms(rows, mixture))[1]


def choose(
    theta: np.ndarray,
    weights: np.ndarray,
    codes: np.ndarray | None,
    work: float,
    rng: np.random.Generator,
) -> tuple[Components, list[HeldOut]]:
    """A fold's fit of the smallest size within one standard error of the best, and all scores.

    Each fold grows its own mixture through the `SIZES`, until the held-out score stops rising.
    """
    codes, masks = folds_of(theta, codes, rng)
    training = [Sample.of(theta[~mask], weights[~mask], MOST_ROWS) for mask in masks]
    held = [np.flatnonzero(mask) for mask in masks]
    held = [rows[np.argsort(row_keys(theta[rows]))][:: -(-len(rows) // MOST_ROWS)] for rows in held]
    tests, every = [Rows(theta[rows]) for rows in held], np.concatenate(held)
    shares = weights[every] / weights[every].sum()
    units = np.unique(codes[every], return_inverse=True)[1]
    largest = max(min(min(len(each.theta), each.size) for each in training) / 3, 1)
    fits: list[list[Components]] = []
    scores: list[np.ndarray] = []
    tried = (size for size in SIZES if size <= largest)
    sizes = tqdm(tried, "Choosing components", unit=" sizes", disable=None, leave=False, delay=2)
    for size in sizes:
        fits.append([])
        for index, sample in enumerate(training):
            smaller = fits[-2][index] if size > 1 else None
            start = search(sample, size, work / len(masks), rng, smaller)
            if len(sample.theta) > search_rows(size):
                start = polish(sample, start, 0, 0.05, False).components
            fits[-1].append(start)
        scores.append(np.concatenate(list(map(log_densities, tests, fits[-1]))))
        means = np.array(scores) @ shares
        best = scores[means.argmax()]
        sums = np.array([np.bincount(units, shares * (score - best)) for score in scores])
        errors = Sandwich(diagonal=True).add(sums.T, np.bincount(units, shares)).standard_errors()
        chosen = int(np.argmax(means + errors >= means.max()))
        if len(means) - 1 >= min(means.argmax(), chosen + 1) + SIZES_PAST_BEST:
            break
    table = list(map(HeldOut, SIZES, means.tolist(), errors.tolist()))
    return fits[chosen][0], table
