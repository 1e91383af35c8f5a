"""Exact draws from Bingham distributions, after Kent, Ganeiber and Mardia (2018)."""

import numpy as np


def sample_bingham(scales: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One unit vector for each row of `scales` (n, q), from the density ∝ exp(−Σ scaleᵢ xᵢ²).

    Proposals are angular Gaussians; in four dimensions at least 45% are accepted.
    """
    n, q = scales.shape
    scales = scales - scales.min(axis=1, keepdims=True)
    # Any b in (0, q] bounds the density. The tightest solves Σ 1/(b + 2 scale) = 1.
    b = np.ones((n, 1))
    for _ in range(2):
        terms = 1 / (b + 2 * scales)
        total = terms.sum(axis=1, keepdims=True)
        b = b + total * (total - 1) / (terms**2).sum(axis=1, keepdims=True)
    widths, b = np.sqrt(b / (b + 2 * scales)), b[:, 0]

    draws, wanted = np.full((n, q), np.nan), np.arange(n)
    while len(wanted):
        tried = np.repeat(wanted, 1 if len(wanted) > 50 else 8)  # few rounds for few draws
        x = rng.standard_normal((len(tried), q)) * widths[tried]
        x /= np.linalg.norm(x, axis=1, keepdims=True)
        level = (b[tried] + 2 * np.einsum("nq,nq->n", scales[tried], x * x)) / q
        accepted = rng.standard_exponential(len(tried)) > q / 2 * (level - 1 - np.log(level))
        draws[tried[accepted]] = x[accepted]
        wanted = wanted[np.isnan(draws[wanted, 0])]
    return draws
