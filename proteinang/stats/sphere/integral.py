"""The normaliser of exp(b·x − Σ λ_i x_i²) on the sphere, and exact draws from it.

Integrating over spheres of every radius gives a normal integral, so Z is an inverse Laplace
transform (Kume and Wood): Z = (1/πi) ∫ exp(z) Π √(π/(z + λ_i)) exp(b_i²/4(z + λ_i)) dz.
"""

import numpy as np

from proteinang.stats.sphere.bingham_draws import sample_bingham

STEP = 0.05  # along the contour; the midpoint rule converges geometrically in 1/STEP
NODES = 260  # enough to follow the contour until the integrand has vanished
LEAN = 0.5  # any slope under 1 keeps the integrand falling at every scale


def saddle(b: np.ndarray, scales: np.ndarray) -> float:
    """The z at which the integrand is least on the real axis. The least of `scales` is 0."""
    z = 0.5
    for _ in range(200):
        # Newton's method rises to the root of a convex, falling function without passing it.
        inverse = 1 / (z + scales)
        excess = (inverse / 2 + (b * inverse) ** 2 / 4).sum() - 1
        z += excess / curvature(b, scales, z)
        if excess < 1e-12:
            break
    return z


def curvature(b: np.ndarray, scales: np.ndarray, z: float) -> float:
    return float(((1 + b**2 / (z + scales)) / (z + scales) ** 2).sum() / 2)


def log_normalizer(b: np.ndarray, scales: np.ndarray) -> float:
    """By the trapezoid rule on a hyperbola through the saddle point, good to about 10⁻¹⁰."""
    least = scales.min()
    scales = scales - least
    z = saddle(b, scales)
    poles, width = z + scales, curvature(b, scales, z) ** -0.5
    u = (np.arange(NODES) + 0.5) * STEP
    shift = width * (1j * np.sinh(u) - LEAN * (np.cosh(u) - 1))
    slope = width * (1j * np.cosh(u) - LEAN * np.sinh(u))
    ratio = shift[:, None] / poles
    change = shift - (np.log(1 + ratio) / 2 + b**2 / (4 * poles) * ratio / (1 + ratio)).sum(axis=1)
    peak = z + (np.log(np.pi / poles) / 2 + b**2 / (4 * poles)).sum()
    return float(peak - least + np.log(2 * STEP / np.pi * (np.exp(change) * slope).imag.sum()))


def sample(b: np.ndarray, scales: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Rejection under a Bingham, by b·x ≤ ((b·x)²/t + t)/2 with t the usual value of b·x."""
    scales = scales - scales.min()
    usual = (b**2 / (saddle(b, scales) + scales)).sum() / 2 + 1
    envelope, axes = np.linalg.eigh(np.diag(scales) - np.outer(b, b) / (2 * usual))
    draws = np.empty((0, len(b)))
    while len(draws) < n:
        count = min(2 * (n - len(draws)) + 100, (1 << 20) // len(b))
        x = sample_bingham(np.broadcast_to(envelope, (count, len(b))), rng) @ axes.T
        keep = rng.standard_exponential(count) > (x @ b - usual) ** 2 / (2 * usual)
        draws = np.concatenate([draws, x[keep]])
    return draws[:n]
