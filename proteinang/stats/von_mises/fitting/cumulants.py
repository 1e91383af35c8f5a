"""log Z with its gradient and Hessian in (κ, Λ): the mean and covariance of t = (c_j, s_j s_k)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from proteinang.stats.linalg import diagonal, outer, pairs
from proteinang.stats.newton import Derivatives
from proteinang.stats.von_mises import quadrature
from proteinang.stats.von_mises.importance import Target, importance_sample
from proteinang.stats.von_mises.normalizer import tolerance
from proteinang.stats.von_mises.propagation import propagate
from proteinang.stats.von_mises.system import pack, unpack

STEP = 1e-3  # of finite differences, relative to each parameter's scale
TRIVARIATE_NODES = 64  # per angle; up to this, exact quadrature is cheap enough for every step
MAX_KAPPA = 1e10  # a Newton step beyond this is refused
TRUSTED_SHARE = 0.3  # of the draws' effective number that reweighting must keep


def statistics(s: np.ndarray, c: np.ndarray) -> np.ndarray:
    first, second = pairs(s.shape[1])
    return np.concatenate([c.T, s.T[first] * s.T[second]]).T


def is_exact(model: tuple[np.ndarray, ...]) -> bool:
    p = model[0].shape[1]
    return p <= 2 or (p == 3 and quadrature.nodes_per_angle(*model).max() <= TRIVARIATE_NODES)


def moments(natural: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """log Z, E t and E sin²θ for parameters (..., m); log Z is ∞ where no cheap method holds."""
    kappa, lam = unpack(np.clip(natural, -MAX_KAPPA, MAX_KAPPA).reshape(-1, natural.shape[-1]))
    model = np.abs(kappa), lam, np.zeros_like(kappa)
    if is_exact(model):
        log_z, cosines, sines = quadrature.integrate(*model, moments=True)
    else:
        log_z, cosines, sines, error = propagate(*model, 1e-9)
        log_z[error > tolerance(kappa.shape[1])] = np.inf
    log_z[np.abs(natural).max(axis=-1).ravel() > MAX_KAPPA] = np.inf
    batch = natural.shape[:-1]
    mean = pack(np.copysign(cosines, kappa), sines).reshape(natural.shape)
    return log_z.reshape(batch), mean, diagonal(sines).reshape(*batch, -1)


def deterministic(natural: np.ndarray) -> Derivatives:
    """By quadrature or expectation propagation, and central differences, for a stack (B, m)."""
    log_z, mean, squares = moments(natural)
    m, good = natural.shape[1], np.isfinite(log_z)
    covariance = np.tile(np.eye(m), (len(natural), 1, 1))
    if good.any():
        deviation = np.sqrt(squares[good])
        steps = STEP / pack(squares[good], outer(deviation, deviation))
        shifts = np.multiply.outer([1, -1], steps[..., None] * np.eye(m))
        near_log_z, near_mean, _ = moments(natural[good, None] + shifts)
        slopes = (near_mean[0] - near_mean[1]) / (2 * steps[..., None])
        covariance[good] = (slopes + slopes.mT) / 2
        failed = np.isinf(near_log_z).any(axis=(0, 2))
        log_z[np.flatnonzero(good)[failed]], near_log_z[:, failed] = np.inf, 0
        if m > 3:  # propagation's own moments lack the correction that its log Z has
            mean[good] = (near_log_z[0] - near_log_z[1]) / (2 * steps)
    return log_z, mean, covariance


@dataclass(frozen=True)
class Reweighted:
    """Cumulants near `natural`, from importance draws made there (Geyer and Thompson)."""

    natural: np.ndarray
    centre: np.ndarray
    deviations: np.ndarray  # (draws, m) of t from its mean, `centre`
    log_mass: np.ndarray
    log_z: float

    @classmethod
    def drawn(cls, natural: np.ndarray, rng: np.random.Generator, count: int) -> "Reweighted":
        kappa, lam = unpack(natural)
        target = Target(np.abs(kappa), lam, np.zeros_like(kappa))
        draws = importance_sample(target, rng, 0.02, count)
        t = statistics(draws.s, draws.c * np.where(kappa < 0, -1, 1))
        centre = draws.mass @ t
        return cls(natural, centre, t - centre, np.log(draws.mass + 1e-300), draws.log_z)

    def __call__(self, stack: np.ndarray) -> Derivatives:
        found = []
        for change in stack - self.natural:
            log_mass = self.log_mass + self.deviations @ change
            total = logsumexp(log_mass)
            mass = np.exp(log_mass - total)
            mean = mass @ self.deviations
            covariance = (self.deviations.T * mass) @ self.deviations - np.outer(mean, mean)
            trusted = TRUSTED_SHARE * (mass @ mass) <= np.exp(2 * self.log_mass).sum()
            log_z = self.log_z + total + self.centre @ change if trusted else np.inf
            found.append((log_z, self.centre + mean, covariance))
        log_zs, means, covariances = map(np.array, zip(*found, strict=True))
        return log_zs, means, covariances

    def noise(self) -> np.ndarray:
        """The Monte Carlo covariance of `centre`."""
        weighted = self.deviations * np.exp(self.log_mass)[:, None]
        return weighted.T @ weighted
