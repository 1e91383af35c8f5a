"""The MvM's score matching system, from a sample or from a wrapped normal.

Parameters are ordered κ₁ … κ_p, then Λ's upper triangle by rows. The score of angle j,
−κ_j s_j + Σ_k λ_jk c_j s_k, is linear in row j of Λ + diag κ, with regressors x_jj = −s_j and
x_jk = c_j s_k. So W is the sum of p blocks E(x_j x_jᵀ).
"""

import numpy as np

from proteinang.stats.angles import weighted_sum
from proteinang.stats.linalg import (
    diagonal,
    outer,
    pairs,
    parameter_index,
    weighted_products,
    with_diagonal,
)
from proteinang.stats.score_matching import solve


def pack(kappa: np.ndarray, lam: np.ndarray) -> np.ndarray:
    first, second = pairs(kappa.shape[-1])
    return np.concatenate([kappa, lam[..., first, second]], axis=-1)


def unpack(natural: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    p = int(np.sqrt(2 * natural.shape[-1]))
    return natural[..., :p], with_diagonal(natural[..., parameter_index(p)], 0)


def assemble(blocks: list[np.ndarray]) -> np.ndarray:
    p = len(blocks)
    m = p * (p + 1) // 2
    w = np.zeros((*blocks[0].shape[:-2], m, m))
    for index, block in zip(parameter_index(p), blocks, strict=True):
        w[..., index[:, None], index] += block
    return w


def regressors(s: np.ndarray, cosine: np.ndarray, j: int) -> np.ndarray:
    """x_j (..., p, n), from all sines (..., p, n) and the cosine (..., n) of angle j."""
    x = s * cosine[..., None, :]
    x[..., j, :] = -s[..., j, :]
    return x


def sample_w(s: np.ndarray, c: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """ΣW over observations, from their sines and cosines (..., n, p) about the mean."""
    s = np.ascontiguousarray(s.mT)
    rows = (regressors(s, c[..., j], j) for j in range(c.shape[-1]))
    return assemble([weighted_products(x, weights) for x in rows])


def sample_d(s: np.ndarray, c: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    sines = weighted_products(np.ascontiguousarray(s.mT), weights)
    return pack(weighted_sum(c, weights), 2 * sines)


def wrapped_normal_moments(cov: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """E cos θ and E sin θ sin θᵀ under WN(0, cov)."""
    half = diagonal(cov) / 2
    return np.exp(-half), damped_sinh(-half[..., :, None] - half[..., None, :], cov)


def wrapped_normal_block(cov: np.ndarray, sines: np.ndarray, j: int) -> np.ndarray:
    """E(x_j x_jᵀ) under WN(0, cov), whose E sin θ sin θᵀ is `sines`."""
    half, twice = diagonal(cov) / 2, 2 * cov[..., j, :]
    shift = -4 * half[..., j, None] - half
    damping = shift[..., :, None] - half[..., None, :]
    rows, columns = twice[..., :, None], twice[..., None, :]
    # E(c_j² s_k s_l) = ½E(s_k s_l) + ½E(s_k s_l cos 2θ_j); the latter corrects equation (18).
    doubled = damped_sinh(damping + rows, cov - columns) + damped_sinh(
        damping - rows, cov + columns
    )
    block = sines / 2 + doubled / 4
    block[..., j, :] = block[..., :, j] = -damped_sinh(shift, twice) / 2
    block[..., j, j] = sines[..., j, j]
    return block


def wrapped_normal_system(cov: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """W and d of one observation from a wrapped normal: the SMA's system, and the SME's prior."""
    cosines, sines = wrapped_normal_moments(cov)
    blocks = [wrapped_normal_block(cov, sines, j) for j in range(cov.shape[-1])]
    return assemble(blocks), pack(cosines, 2 * sines)


def damped_sinh(exponent: np.ndarray, argument: np.ndarray) -> np.ndarray:
    """exp(exponent) sinh(argument), without overflow at large values or cancellation at small."""
    size = np.abs(argument)
    return np.copysign(np.exp(exponent + size) * np.expm1(-2 * size) / 2, argument)


def solve_system(w: np.ndarray, d: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return unpack(solve(w, d))


def largest_coupling(kappa: np.ndarray, lam: np.ndarray) -> np.ndarray:
    """The top eigenvalue of λ_jk/√(κ_j κ_k). Below 1, diag κ − Λ is positive definite."""
    scale = 1 / np.sqrt(np.maximum(kappa, 1e-100))
    scaled = lam * outer(scale, scale)
    return np.abs(scaled[..., 0, 1]) if lam.shape[-1] == 2 else np.linalg.eigvalsh(scaled)[..., -1]


def keep_unimodal(
    kappa: np.ndarray, lam: np.ndarray, limit: float = 0.95, floor: float = 0.01
) -> tuple[np.ndarray, np.ndarray]:
    """Raise κ to `floor`, and shrink Λ until `largest_coupling` is at most `limit`."""
    kappa = np.maximum(kappa, floor)
    return kappa, lam * (limit / np.maximum(largest_coupling(kappa, lam), limit))[..., None, None]


def exponent(s: np.ndarray, c: np.ndarray, kappa: np.ndarray, lam: np.ndarray) -> np.ndarray:
    """κ·c + ½ sᵀΛs for sines and cosines (..., n, p) about the mean: equation (12)."""
    return (c @ kappa[..., None])[..., 0] + np.einsum("...j,...j->...", s @ (lam / 2), s)


def with_positive_kappa(
    mu: np.ndarray, kappa: np.ndarray, lam: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The same density with κ ≥ 0: turning μ_j by π negates κ_j and row j of Λ."""
    signs = np.where(kappa < 0, -1, 1)
    return mu + np.pi * (kappa < 0), np.abs(kappa), lam * outer(signs, signs)


def score(s: np.ndarray, c: np.ndarray, kappa: np.ndarray, lam: np.ndarray) -> np.ndarray:
    """ψ = c∘(Λs) − κ∘s, the gradient of `exponent` in θ, for one model."""
    psi = (lam @ s.T).T if s.flags.f_contiguous else s @ lam  # keeps the layout of s
    psi *= c
    psi -= kappa * s
    return psi


def score_equations(
    s: np.ndarray, c: np.ndarray, psi: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """Each observation's d − Wπ, for all κ and the couplings of angles `first` and `second`."""
    s, c, psi = s.T, c.T, psi.T
    residual = s - c * psi
    couplings = residual[first] * s[second] + residual[second] * s[first]
    return np.concatenate([c + s * psi, couplings]).T
